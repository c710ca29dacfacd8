"""A folder of tasks, as the studies of an experiment."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pydantic

from wqjax.data.reading_log import ReadingLog
from wqjax.errors import InputError
from wqjax.experiments.config import Layer
from wqjax.forecasting.config import Count, Horizon, Names
from wqjax.reading.containers.sources import list_files
from wqjax.settings import Settings
from wqjax.storage.manifest import MANIFEST


class Task(Settings):
    """Paths are from the task's file. Other keys, such as a description, are the author's own."""

    model_config = pydantic.ConfigDict(extra="ignore")

    data: Names
    horizon: Horizon
    test_from: str
    stride: Count = 1
    step: str | None = None
    targets: Names = ()
    reading: str | None = None
    downstream: dict[str, str] = pydantic.Field(default_factory=dict)


def read_tasks(path: Path, given: Collection[str], downstream: bool) -> tuple[dict[str, Layer], list[Path]]:
    """The studies by name, and the files that define them. Where there is no JSON file, each table is a task.

    Args:
        given: The keys that the user set for all tasks.
        downstream: Tell the models which station follows which, where a task says.
    """
    if not path.exists():
        raise InputError(f"{path}: no such folder of tasks. Check the path.")
    files = (
        sorted(set(path.glob("[!.]*.json")) - {path / MANIFEST}) if path.is_dir() else [path] * (path.suffix == ".json")
    )
    if files:
        return {file.stem: _study(file, given, downstream) for file in files}, files
    tables = list_files(path, ReadingLog())
    if twice := [each for each in tables if [other.stem for other in tables].count(each.stem) > 1]:
        raise InputError(f"{twice[0]} and {twice[1]} would be tasks of one name. Rename one.")
    return {each.stem: {"data": str(each)} for each in tables}, []


def _study(file: Path, given: Collection[str], downstream: bool) -> Layer:
    try:
        content: Any = json.loads(file.read_bytes())
        task = Task.resolve(dict(content))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is not a task ({error}). Give it data, horizon and test_from, or move it.") from None
    study = task.model_dump(exclude_unset=True, exclude=set() if downstream else {"downstream"})
    if clash := study.keys() & set(given):
        raise InputError(f"{file} sets {min(clash)}, so yours would be ignored. Remove it, or edit the task.")
    study["data"] = [str(file.parent / name) for name in task.data]
    if task.reading:
        study["reading"] = str(file.parent / task.reading)
    if task.step:  # pandas names a step's phase too, as in W-MON. That comes from the data.
        study["step"] = task.step.partition("-")[0]
    return study
