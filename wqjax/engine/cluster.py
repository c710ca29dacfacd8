"""Several hosts that train one run. All run the same command; the first alone writes files."""

import functools
import os
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

HEARTBEAT_SECONDS = 20


@functools.cache
def join_cluster() -> None:
    """Join the hosts that meet at `WQJAX_COORDINATOR`, if it is set. Under SLURM, JAX knows the rest."""
    address = os.environ.get("WQJAX_COORDINATOR")
    if address is None or jax.distributed.is_initialized():
        return
    count, number = (os.environ.get(name) for name in ("WQJAX_PROCESSES", "WQJAX_PROCESS"))
    # Otherwise JAX would take SIGTERM for itself, and training could not save and stop.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        address,
        int(count) if count else None,
        int(number) if number else None,
        coordinator_bind_address=address,  # and not every interface, as it would by default
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
    )


def alone() -> bool:
    return not jax.distributed.is_initialized()


def leads() -> bool:
    return alone() or jax.process_index() == 0


def from_leader(tree: Any) -> Any:
    """The first host's arrays, on every host, to the last bit."""
    if alone():
        return tree

    def broadcast(leaf: Any) -> np.ndarray:
        array = np.asarray(leaf)
        raw = multihost_utils.broadcast_one_to_all(np.frombuffer(array.tobytes(), np.uint8))
        return np.frombuffer(np.asarray(raw, np.uint8).tobytes(), array.dtype).reshape(array.shape)

    return jax.tree.map(broadcast, tree)


def greatest(number: int) -> int:
    """The largest of the hosts' numbers."""
    return number if alone() else int(multihost_utils.process_allgather(np.int32(number)).max())


def to_host(array: jax.Array) -> np.ndarray:
    return np.asarray(array if array.is_fully_addressable else multihost_utils.process_allgather(array, tiled=True))
