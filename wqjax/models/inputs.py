"""What a forecasting network reads."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int


class Inputs(NamedTuple):
    """A batch of origins.

    Attributes:
        context: How each series has been behaving.
        extra: Where it stands in its network, the calendar and the covariates.
        guides: Simple forecasts, in the units of the output.
        cues: How far the guides can be trusted at each lead.
        leads: The steps ahead of the lead axis, from 1, if it is not the whole horizon.
    """

    window: Float[Array, "task time batch channel"]
    context: Float[Array, "task batch context"]
    extra: Float[Array, "task batch extra"]
    guides: Float[Array, "guide lead task batch"]
    cues: Float[Array, "cue lead task batch"] | None = None
    leads: Int[Array, "lead batch"] | None = None

    def flat(self) -> Float[Array, "task batch feature"]:
        """The context, the window a channel at a time, then the extra features."""
        tasks, _, batch, _ = self.window.shape
        window = self.window.transpose(0, 2, 3, 1).reshape(tasks, batch, -1)
        return jnp.concatenate([self.context, window, self.extra], axis=-1)
