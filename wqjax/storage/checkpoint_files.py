"""Which files under a run's `checkpoints/` are its own. A kill leaves no time to list them, so their paths tell."""

import re
from contextlib import suppress
from pathlib import Path

CHECKPOINTS, STEP_PREFIX = "checkpoints", "wqjax-step-"

_TRAINING = r"([^/]+/)*(train|refit|final|(random|time|station)-(blend|multitask))"
_UNFINISHED = r"(\.orbax-checkpoint-tmp[^/]*)?"
_DESCRIPTION = r"_METADATA|_CHECKPOINT_METADATA|commit_success\.txt"
_ARRAYS = r"(ocdbt\.process_\d+/)?(manifest\.ocdbt|d/[0-9a-f]{32})"
_STEP_FOLDER = rf"{STEP_PREFIX}\d+{_UNFINISHED}"
_STEP = rf"{_STEP_FOLDER}/({_DESCRIPTION}|{_ARRAYS})"
_FORMAT_1_STEP = rf"\d+{_UNFINISHED}/({_DESCRIPTION}|state/(\.zarray|\d+))"
_FINISHED_TRIALS = r"[0-9a-f]{16}/(done|(scores|groups|history|gates|example)\.csv)"
_OWN = re.compile(rf"{_TRAINING}/({_STEP}|{_FORMAT_1_STEP})(\.__lock)?|{_FINISHED_TRIALS}")


def checkpoint_files(parent: Path, name: str = CHECKPOINTS) -> list[str]:
    """Those in the folder `name`, by their paths from `parent`."""
    folder = parent / name
    paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return [f"{name}/{path}" for path in paths if _OWN.fullmatch(path)]


def remove_step(folder: Path) -> None:
    """Remove a checkpoint, whole or half written. Any other file, and any other folder, stays."""
    if not re.fullmatch(_STEP_FOLDER, folder.name):
        return
    for path in [*sorted(folder.rglob("*"), reverse=True), folder]:
        with suppress(OSError):  # a folder that is not empty
            if path.is_dir():
                path.rmdir()
            elif re.fullmatch(rf"{_STEP}(\.__lock)?", path.relative_to(folder.parent).as_posix()):
                path.unlink()
