"""Keeps a job on the CPU where it would be over before an accelerator had compiled it."""

from collections.abc import Callable
from typing import Any

import jax

from wqjax.engine.cluster import alone
from wqjax.engine.devices import Layout, available_devices, core_devices

# Roughly what a core sustains on small matmuls, and what a GPU takes to compile and tune a program.
OPERATIONS_PER_CORE_SECOND = 6e10
SECONDS_TO_START = 6.0


def devices_for(work: Callable[..., Any], arguments: Any, calls: float, members: int, rows: int) -> list[jax.Device]:
    """For a job in which each member does the arithmetic of `calls` of `work(*arguments)`, `rows` at a time.

    A platform or a default device that the user has named stands, as do the devices of a cluster.
    """
    devices = available_devices()
    chosen = jax.config.values["jax_platforms"] or jax.config.values["jax_default_device"]
    if devices[0].platform == "cpu" or chosen or not alone():
        return devices
    cores = core_devices()
    mesh = Layout.choose(1, 1, cores).mesh
    shapes = jax.eval_shape(lambda given: given, arguments)
    with jax.set_mesh(mesh):
        costs = jax.jit(work).lower(*shapes).cost_analysis() or {}
    operations = costs.get("flops", 0) * calls * members
    at_work = Layout.choose(members, rows, cores).mesh.size
    return cores if operations < SECONDS_TO_START * OPERATIONS_PER_CORE_SECOND * at_work else devices
