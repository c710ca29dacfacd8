"""The kind of device that a program is being compiled for, which need not be on this machine."""

import jax
from jax.sharding import Mesh


def on_cpu(mesh: Mesh | None = None) -> bool:
    """A CPU pays for arithmetic and memory, and an accelerator for each kernel that it launches.

    Without a `mesh`, it asks the one that the calling code is traced under, or else JAX's default.
    """
    return _device_kind(mesh) == "cpu"


def _device_kind(mesh: Mesh | None) -> str:
    device = (mesh.abstract_mesh if mesh is not None else jax.sharding.get_abstract_mesh()).abstract_device
    return str((device or jax.devices()[0]).device_kind)
