"""Which devices do the work, and how members and batches are laid over them."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import joblib
import numpy as np
import platformdirs
from jax.sharding import Mesh, NamedSharding, PartitionSpec

MEMBER, BATCH = "member", "batch"
MAX_CPU_DEVICES = 32
# Below this, summing gradients across devices costs more than the split saves.
MIN_ROWS_PER_DEVICE = 128


@functools.cache
def available_devices() -> list[jax.Device]:
    """Every accelerator or, without one, a device for each core. A user's own JAX settings stand."""
    if jax.config.values["jax_num_cpu_devices"] < 0:
        with contextlib.suppress(RuntimeError):  # the caller has already started JAX
            jax.config.update("jax_num_cpu_devices", min(joblib.cpu_count(), MAX_CPU_DEVICES))
    use_compilation_cache()
    return jax.devices()


def use_compilation_cache() -> None:
    """Keep compiled programs in a folder that only this user can open: whoever writes there can run code."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = platformdirs.user_cache_path("wqjax")
    with contextlib.suppress(OSError):  # a read-only home only costs time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@dataclass(frozen=True)
class Layout:
    """A mesh of devices, member by batch. Members that do not fill it evenly are padded."""

    mesh: Mesh
    members: int

    @classmethod
    def choose(cls, members: int, batch_rows: int) -> "Layout":
        devices = available_devices()
        across = math.ceil(members / math.ceil(members / len(devices)))
        most = max(1, min(len(devices) // across, batch_rows // MIN_ROWS_PER_DEVICE))
        split = max(count for count in range(1, most + 1) if batch_rows % count == 0)
        return cls(Mesh(np.array(devices[: across * split]).reshape(across, split), (MEMBER, BATCH)), members)

    def spread(self, tree: Any, spec: PartitionSpec | None = None) -> Any:
        """Put arrays with a leading member axis on the devices."""
        padding = -self.members % self.mesh.shape[MEMBER]
        padded = jax.tree.map(lambda leaf: np.concatenate([leaf, np.repeat(leaf[-1:], padding, 0)]), tree)
        return jax.device_put(padded, NamedSharding(self.mesh, spec or PartitionSpec(MEMBER)))

    def replicate(self, tree: Any) -> Any:
        return jax.device_put(tree, NamedSharding(self.mesh, PartitionSpec()))

    def collect(self, tree: Any) -> Any:
        """Bring arrays with a leading member axis back to NumPy."""
        return jax.tree.map(lambda leaf: np.array(leaf)[: self.members], tree)

    def over_members(self, function: Callable[..., Any], *trees: Any) -> Any:
        """Apply `function` to each member that a device holds."""
        if self.mesh.devices.flat[0].platform == "cpu":
            # A core gains nothing from batching, and in turn it can skip the members that have stopped.
            return jax.lax.map(lambda arguments: function(*arguments), trees)
        return jax.vmap(function)(*trees)
