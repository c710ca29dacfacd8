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
    """The last two states of one training, as NumPy arrays, so that they open on any devices."""

    def __init__(self, folder: Path) -> None:
        import orbax.checkpoint as ocp

        logging.getLogger("absl").setLevel(logging.CRITICAL)
        self.folder = folder.resolve()
        self._orbax = ocp.Checkpointer(ocp.StandardCheckpointHandler())
        self._next_save = time.monotonic() + MIN_SECONDS_BETWEEN_SAVES

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self, number: int, state: State) -> None:
        started = time.monotonic()
        path = self.folder / str(number)
        try:
            self._orbax.save(path, {**state, "digest": _digest(state)}, force=True)
        except ValueError as error:  # TensorStore reports a full disk this way
            raise OSError(
                f"Could not save {path}. Free some disk space, then run the same command."
            ) from error
        kept = [saved for saved in self._saved() if int(saved.name) <= number][:KEPT]
        for stale in set(self.folder.iterdir()) - set(kept):
            shutil.rmtree(stale, ignore_errors=True)
        ended = time.monotonic()
        self._next_save = ended + max(MIN_SECONDS_BETWEEN_SAVES, (ended - started) / MAX_SHARE_OF_TIME)

    def restore(self, like: State) -> State | None:
        """The newest state that is whole."""
        for path in self._saved():
            try:
                state = self._orbax.restore(path, {**like, "digest": _digest({})})
                if np.array_equal(state.pop("digest"), _digest(state)):
                    return dict(state)
            except Exception:  # damage surfaces as whatever its parser raises
                log.debug("Could not read %s", path, exc_info=True)
            log.warning("Checkpoint %s is damaged; going back to the state before it.", path)
        return None

    def _saved(self) -> list[Path]:
        paths = [path for path in self.folder.glob("*") if path.name.isdecimal()]
        return sorted(paths, key=lambda path: -int(path.name))


def _digest(state: State) -> np.ndarray:
    digest = hashlib.sha256()
    for name in sorted(state):
        digest.update(np.ascontiguousarray(state[name]))
    return np.frombuffer(digest.digest(), np.uint8)
