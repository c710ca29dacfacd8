"""The one format of every model: a description in JSON, named arrays in safetensors, and digests of both.

A model is nested dicts and lists of JSON values and NumPy arrays. An array is named by its path among them.
"""

import hashlib
import json
from collections.abc import Callable
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy

from wqjax.errors import InputError
from wqjax.storage import format1
from wqjax.storage.files import atomic, file_digest, write_json
from wqjax.storage.manifest import Manifest
from wqjax.storage.run_folder import open_run
from wqjax.storage.versions import FORMAT_VERSION, read_versioned

MODEL_FOLDER = "model"
DESCRIPTION, ARRAYS = MODEL_FILES = f"{MODEL_FOLDER}/model.json", f"{MODEL_FOLDER}/arrays.safetensors"

T = TypeVar("T")
Place = tuple[str | int, ...]


def write_model(run: Path, kind: str, model: dict[str, Any]) -> None:
    description, content = _encoded(kind, model)
    with atomic(run / ARRAYS) as draft:
        draft.write_bytes(content)
    write_json(description, run / DESCRIPTION)


def save_model_alone(run: Path, run_kind: str, kind: str, model: dict[str, Any], overwrite: bool) -> None:
    """Make `run` a run folder that holds nothing but this model."""
    wanted = Manifest(run_kind, {}, {}, _encoded(kind, model)[0]["digest"])
    with open_run(run, wanted, MODEL_FILES, overwrite=overwrite) as opened:
        if not opened.finished:
            with opened.finishing() as folder:
                write_model(folder, kind, model)


def read_model(run: Path, kind: str, build: Callable[[dict[str, Any]], T]) -> T:
    """What `build` makes of the model in a run folder. A model of format 1 is migrated first, in memory."""
    if not (run / DESCRIPTION).is_file() and not (run / format1.ESTIMATOR_ARRAYS).is_file():
        raise InputError(f"{run} holds no finished model. Give the --out folder of a run, or finish this one.")
    try:
        found, model = _read(run)
        if found != kind:
            raise InputError(f"{run} holds a saved {found}, and this takes a saved {kind}. Check the folder.")
        return build(model)
    except (InputError, ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:  # each parser has its own exceptions for damage
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The model in {run / MODEL_FOLDER} is damaged ({cause}). Restore it from a copy, "
            "or run the command that made it again with --overwrite."
        ) from error


def _read(run: Path) -> tuple[str, dict[str, Any]]:
    if not (run / DESCRIPTION).is_file():
        return "index-estimator", format1.index_estimator(run)
    description = read_versioned(run / DESCRIPTION)
    if description["format"] == 1:
        return format1.model(run / MODEL_FOLDER, description)
    if description.pop("digest") != _digest(description):
        raise ValueError(f"{DESCRIPTION} has changed since it was saved")
    if file_digest(run / ARRAYS) != description["arrays_digest"]:
        raise ValueError(f"{ARRAYS} has changed since it was saved")
    model, arrays = description["model"], safetensors.numpy.load_file(run / ARRAYS)
    for name, (*parents, key) in description["arrays"].items():
        reduce(getitem, parents, model)[key] = arrays[name]
    return description["kind"], model


def _encoded(kind: str, model: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    arrays: dict[Place, np.ndarray] = {}
    plain = _without_arrays(model, (), arrays)
    places = {"/".join(map(str, place)): place for place in arrays}
    content = safetensors.numpy.save({name: arrays[place] for name, place in places.items()})
    description = {
        "format": FORMAT_VERSION,
        "kind": kind,
        "model": plain,
        "arrays": places,
        "arrays_digest": hashlib.sha256(content).hexdigest(),
    }
    return description | {"digest": _digest(description)}, content


def _without_arrays(value: Any, place: Place, arrays: dict[Place, np.ndarray]) -> Any:
    """Each array is moved to `arrays`, and leaves a null in its place."""
    if isinstance(value, dict):
        return {str(key): _without_arrays(each, (*place, str(key)), arrays) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(each, (*place, number), arrays) for number, each in enumerate(value)]
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__array__"):
        arrays[place] = np.asarray(value, order="C")
        return None
    return value


def _digest(description: dict[str, Any]) -> str:
    """Of the content, so that the line ends and the indentation may change."""
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()
