"""Several hosts that train one run. All run the same command; the first alone writes files."""

import ipaddress
import os
import socket
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from wqjax.errors import InputError

HEARTBEAT_SECONDS = 20


def join_cluster(cores: int) -> None:
    """Join the hosts that meet at `WQJAX_COORDINATOR`, if it is set. Under SLURM, JAX knows the rest."""
    address = os.environ.get("WQJAX_COORDINATOR")
    if address is None or not alone():
        return
    _require_reachable(address)
    count, number = (os.environ.get(name) for name in ("WQJAX_PROCESSES", "WQJAX_PROCESS"))
    if not cpu_devices_chosen():
        jax.config.update("jax_num_cpu_devices", cores)
    # Otherwise JAX would take SIGTERM for itself, and training could not save and stop.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        address,
        int(count) if count else None,
        int(number) if number else None,
        coordinator_bind_address=address,  # and not every interface, as it would by default
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
    )


def _require_reachable(address: str) -> None:
    """Debian resolves a machine's own name to a loopback address, where the other hosts would wait in vain."""
    host = address.rpartition(":")[0]
    if host == "localhost" or host.startswith("["):
        return
    resolved = socket.gethostbyname(host)
    if resolved != host and ipaddress.ip_address(resolved).is_loopback:
        raise InputError(
            f"WQJAX_COORDINATOR names {host}, which is {resolved} here, where no other host can reach it. "
            "Give its IP address on the cluster's network, or 127.0.0.1 if all processes run on this machine."
        )


def cpu_devices_chosen() -> bool:
    flagged = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    return flagged or jax.config.values["jax_num_cpu_devices"] >= 0


def alone() -> bool:
    return not jax.distributed.is_initialized()


def leads() -> bool:
    return alone() or jax.process_index() == 0


def from_leader(tree: Any) -> Any:
    """The first host's arrays, on every host, to the last bit."""
    if alone():
        return tree
    leaves, structure = jax.tree.flatten(jax.tree.map(np.asarray, tree))
    packed = np.frombuffer(b"".join(leaf.tobytes() for leaf in leaves), np.uint8)
    received = np.asarray(multihost_utils.broadcast_one_to_all(packed), np.uint8)
    parts = np.split(received, np.cumsum([leaf.nbytes for leaf in leaves])[:-1])
    arrays = [part.copy().view(leaf.dtype).reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
    return jax.tree.unflatten(structure, arrays)


def greatest(number: int) -> int:
    """The largest of the hosts' numbers. Each waits here for all the others."""
    return number if alone() else int(multihost_utils.process_allgather(np.int32(number)).max())


def to_host(array: jax.Array) -> np.ndarray:
    return np.asarray(array if array.is_fully_addressable else multihost_utils.process_allgather(array, tiled=True))
