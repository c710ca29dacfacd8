"""The files that a command writes outside a run: all of them or none, and never over an input or a run's file."""

import filecmp
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from wqjax.errors import InputError
from wqjax.storage.files import DRAFT, explaining_failure, file_ids
from wqjax.storage.run_folder import own_files

# Where a report says when it was made, which is all that the same command changes in it.
_WHEN_MADE = re.compile(rb'<time id="made">[^<]*</time>')


class Drafts(dict[str, Path]):
    """The file to write for each output, by its flag."""

    def __init__(self, paths: dict[str, Path], overwrite: bool) -> None:
        self.paths, self.overwrite = paths, overwrite

    def check(self) -> None:
        """Without `overwrite`, refuse an output that already holds something other than its draft."""
        for flag, path in self.paths.items():
            if not self.overwrite and path.exists() and not self.is_there(flag):
                raise InputError(f"{path} exists and holds something else. Choose another name, or add --overwrite.")

    def is_there(self, flag: str) -> bool:
        """Whether an existing output holds its draft, or the same report as made at another time."""
        draft, path = self[flag], self.paths[flag]
        if flag != "report":
            return filecmp.cmp(draft, path, shallow=False)
        return _WHEN_MADE.sub(b"", draft.read_bytes()) == _WHEN_MADE.sub(b"", path.read_bytes())


@contextmanager
def writing_outputs(inputs: Collection[Any], overwrite: bool, **outputs: str | Path | None) -> Iterator[Drafts]:
    """Yield a draft for each output that is given. At the end they all take their places."""
    paths = {flag: Path(path) for flag, path in outputs.items() if path}
    for flag, path in paths.items():
        _require_replaceable(path, flag, inputs)
    places = [path.resolve() for path in paths.values()]
    if any(one.is_relative_to(other) for n, one in enumerate(places) for other in places[:n] + places[n + 1 :]):
        raise InputError(f"--{' and --'.join(paths)} name the same file. Give each its own.")
    with ExitStack() as cleanup:
        drafts = Drafts(paths, overwrite)
        for flag, path in paths.items():
            nearest = next(folder for folder in path.absolute().parents if folder.exists())
            with explaining_failure(path):
                drafts[flag] = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", DRAFT, nearest)), path.name)
        yield drafts
        drafts.check()
        for flag, path in paths.items():
            with explaining_failure(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                if overwrite or not path.exists():
                    shutil.move(drafts[flag], path)


def _require_replaceable(path: Path, flag: str, inputs: Collection[Any]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe. Give the name of a file.")
    if file_ids([path]) & file_ids(inputs):
        raise InputError(f"{path} is an input, and would be lost. Choose another --{flag}.")
    place = path.resolve()
    for folder in dict.fromkeys([*place.parents, *path.absolute().parents]):
        files = [(folder / name).resolve() for name in own_files(folder)]
        if place in files or file_ids([path]) & file_ids(files):
            raise InputError(f"{path} belongs to the run in {folder}, and would be lost. Choose another --{flag}.")
