"""The sharing structures of Wu et al. (2022): what each task's tower gets to see of the other tasks."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from wqjax.models.dropout import Noise, dropout
from wqjax.models.layers import Draws, TaskDense, TaskMLP, side_by_side, zeros


class Separate(nnx.Module):
    """Each task sees its own inputs alone. The other structures build on its `own` layer."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: Draws) -> None:
        self.own = TaskMLP(tasks, (inputs, width), tied=tied, rng=rng)
        self.outputs = width

    def __call__(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None = None
    ) -> Float[Array, "#task *rows output"]:
        return self.own(inputs)


class Hard(Separate):
    """Every task gets all tasks' own features, concatenated."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: Draws) -> None:
        super().__init__(tasks, inputs, width, tied=tied, rng=rng)
        self.outputs = tasks * width

    def __call__(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None = None
    ) -> Float[Array, "1 *rows output"]:
        return side_by_side(self.own(inputs))


class Soft(Separate):
    """A task's own features, concatenated with those of a two-layer MLP over all inputs."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: Draws) -> None:
        super().__init__(tasks, inputs, width, tied=tied, rng=rng)
        self.shared = TaskMLP(1, (tasks * inputs, width, width), tied=True, rng=rng)
        self.outputs = 2 * width

    def branches(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None
    ) -> tuple[Float[Array, "task *rows width"], Float[Array, "1 *rows width"]]:
        return self.own(inputs), self.shared(dropout(side_by_side(inputs), noise, "shared"))

    def __call__(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None = None
    ) -> Float[Array, "task *rows output"]:
        return jnp.concatenate(jnp.broadcast_arrays(*self.branches(inputs, noise)), axis=-1)


class Gate(Separate):
    """All tasks' own features, mapped by one layer and mixed by a softmax that each task computes."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: Draws) -> None:
        super().__init__(tasks, inputs, width, tied=tied, rng=rng)
        self.hidden = TaskMLP(tasks, (width, width), tied=tied, rng=rng)
        self.gate = TaskDense(1, tasks * width, tasks * tasks, tied=True, rng=rng, gain=0.1)
        # Each task starts out listening mostly to itself.
        self.gate.bias = nnx.Param(np.eye(tasks, dtype=np.float32).reshape(1, -1) * np.float32(np.log(4 * tasks)))

    def __call__(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None = None
    ) -> Float[Array, "task *rows output"]:
        own = self.own(inputs)
        return jnp.einsum("i...j,j...w->i...w", self._mixture(own), self.hidden(own))

    def gate_weights(self, inputs: Float[Array, "task *rows input"]) -> Float[Array, "task *rows task"]:
        return self._mixture(self.own(inputs))

    def _mixture(self, own: Float[Array, "task *rows width"]) -> Float[Array, "task *rows task"]:
        logits = self.gate(side_by_side(own)).reshape(*own.shape[1:-1], len(own), len(own))
        return jnp.moveaxis(jax.nn.softmax(logits), -2, 0)


class GatedHidden(Soft):
    """A task's own features and the shared ones, mixed by a two-way softmax that the task computes from both."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: Draws) -> None:
        super().__init__(tasks, inputs, width, tied=tied, rng=rng)
        self.gate_on_own = zeros(tasks, width)
        self.gate_on_shared = zeros(tasks, width)
        self.gate_bias = nnx.Param(np.full((tasks, 1), 2, np.float32))  # mostly its own, to start with
        self.outputs = width

    def __call__(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None = None
    ) -> Float[Array, "task *rows output"]:
        own, shared = self.branches(inputs, noise)
        return shared + self._share_of_own(own, shared) * (own - shared)

    def gate_weights(self, inputs: Float[Array, "task *rows input"]) -> Float[Array, "task *rows 2"]:
        share = self._share_of_own(*self.branches(inputs, None))
        return jnp.concatenate([share, 1 - share], axis=-1)

    def _share_of_own(
        self, own: Float[Array, "task *rows width"], shared: Float[Array, "1 *rows width"]
    ) -> Float[Array, "task *rows 1"]:
        on_own, on_shared, bias = (
            jnp.expand_dims(weights[...], range(1, own.ndim - 1))
            for weights in (self.gate_on_own, self.gate_on_shared, self.gate_bias)
        )
        # A softmax over two logits is the sigmoid of their difference.
        return jax.nn.sigmoid((own * on_own + shared * on_shared).sum(-1, keepdims=True) + bias)


class Direct(nnx.Module):
    """No layer at all: each tower reads its task's inputs, as a classic single-indicator network does."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: Draws) -> None:
        self.outputs = inputs

    def __call__(
        self, inputs: Float[Array, "task *rows input"], noise: Noise | None = None
    ) -> Float[Array, "task *rows input"]:
        return inputs


SHARING: dict[str, type[Separate | Direct]] = {
    "direct": Direct,
    "none": Separate,
    "hard": Hard,
    "soft": Soft,
    "gate": Gate,
    "gated-hidden": GatedHidden,
}
