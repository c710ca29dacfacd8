"""Training state on disk. The only module that knows Orbax."""

import hashlib
import logging
import shutil
import time
from pathlib import Path

import numpy as np

log = logging.getLogger("wqjax")

MIN_SECONDS_BETWEEN_SAVES = 3.0
MAX_SHARE_OF_TIME = 0.03
KEPT = 2

State = dict[str, np.ndarray]


class Checkpoints:
    """The last two states of one training, from the host, so that they open on any devices.

    A state is packed into one array with its digest. With a write for each array, a full disk would leave
    Orbax's other writes running after the first had failed.
    """

    def __init__(self, folder: Path) -> None:
        import orbax.checkpoint as ocp

        logging.getLogger("absl").setLevel(logging.CRITICAL)
        self.folder = folder.resolve()
        first_host = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
        handler = ocp.PyTreeCheckpointHandler(
            use_ocdbt=False, use_compression=False, multiprocessing_options=first_host
        )
        self._orbax = ocp.Checkpointer(handler, multiprocessing_options=first_host)
        self._next_save = time.monotonic() + MIN_SECONDS_BETWEEN_SAVES

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self, number: int, state: State) -> None:
        started, path = time.monotonic(), self.folder / str(number)
        parts = [np.ascontiguousarray(state[name]).reshape(-1).view(np.uint8) for name in sorted(state)]
        try:
            self._orbax.save(path, {"state": np.concatenate([*parts, _digest(parts)])}, force=True)
        except (ValueError, OSError) as error:  # TensorStore reports a full disk as a ValueError
            raise OSError(f"Could not save {path}. Free some disk space, then run the same command.") from error
        kept = [saved for saved in self._saved() if int(saved.name) <= number][:KEPT]
        for stale in set(self.folder.iterdir()) - set(kept):
            shutil.rmtree(stale, ignore_errors=True)
        ended = time.monotonic()
        self._next_save = ended + max(MIN_SECONDS_BETWEEN_SAVES, (ended - started) / MAX_SHARE_OF_TIME)

    def restore(self, like: State) -> State | None:
        """The newest state that is whole and has the shapes of `like`."""
        names = sorted(like)
        ends = np.cumsum([like[name].nbytes for name in names])
        for path in self._saved():
            try:
                *parts, digest = np.split(self._orbax.restore(path)["state"], ends)
                if np.array_equal(digest, _digest(parts)):
                    pairs = zip(names, parts, strict=True)
                    return {name: part.copy().view(like[name].dtype).reshape(like[name].shape) for name, part in pairs}
            except Exception:  # damage surfaces as whatever its parser raises
                log.debug("Could not read %s", path, exc_info=True)
            log.warning("Checkpoint %s is damaged; going back to the state before it.", path)
        return None

    def _saved(self) -> list[Path]:
        paths = [path for path in self.folder.glob("*") if path.name.isdecimal()]
        return sorted(paths, key=lambda path: -int(path.name))


def _digest(parts: list[np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.data)
    return np.frombuffer(digest.digest(), np.uint8)
