"""Named arrays on disk. The only module that knows Orbax; a job that saves nothing never imports it."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import orbax.checkpoint as ocp
from flax import traverse_util

from wqjax.engine.stack import Arrays

log = logging.getLogger("wqjax")


class _PatientHandler(ocp.type_handlers.NumpyHandler):
    """Leaves no read or write running when one fails. Each of those would later print a traceback."""

    def __init__(self) -> None:
        super().__init__()
        self.failures: list[Exception] = []

    async def _open_and_write(self, *arguments: Any) -> None:
        try:
            await super()._open_and_write(*arguments)
        except (ValueError, OSError) as error:
            self.failures.append(error)

    async def deserialize(self, infos: Any, args: Any = None) -> list[np.ndarray]:
        arrays = []
        for number, info in enumerate(infos):
            arrays += await super().deserialize([info], args and [args[number]])
        return arrays


def write(path: Path, arrays: Arrays, facts: dict[str, Any]) -> None:
    handler = _PatientHandler()
    try:
        _checkpointer(handler).save(path, traverse_util.unflatten_dict(arrays, "/"), force=True, custom_metadata=facts)
    except (ValueError, OSError) as error:  # TensorStore reports a full disk as a ValueError
        handler.failures.append(error)
    if handler.failures:
        cure = "Free some disk space, then run the same command."
        raise OSError(f"Could not save {path}. {cure}") from handler.failures[0]


def read(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the facts; both are empty if the files cannot be read."""
    try:
        orbax = _checkpointer(_PatientHandler())
        arrays = traverse_util.flatten_dict(orbax.restore(path), sep="/")
        return dict(arrays), orbax.metadata(path).custom_metadata or {}
    except Exception:  # damage surfaces as whatever its parser raises
        log.debug("Could not read %s", path, exc_info=True)
        return {}, {}


def _checkpointer(handler: _PatientHandler) -> Any:
    first_host = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    registry = ocp.type_handlers.create_type_handler_registry((np.ndarray, handler))
    trees = ocp.PyTreeCheckpointHandler(
        use_compression=False, multiprocessing_options=first_host, type_handler_registry=registry
    )
    return ocp.Checkpointer(trees, multiprocessing_options=first_host)
