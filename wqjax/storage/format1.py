"""The migration from format 1, of releases 0.1 and 0.2. It is applied in memory, to models and to manifests."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from wqjax.storage.files import file_digest, read_json
from wqjax.storage.regressors import regressor_to_dict
from wqjax.storage.skops_files import read_skops

ESTIMATOR_ARRAYS = "network.safetensors"
FORECASTER_FILE = re.compile(r"(arrays|weights)\.safetensors|network\.json|task-\d+\.(ubj|skops)")
ESTIMATOR_FILE = re.compile(r"network\.safetensors|history\.parquet|trees-\d+\.ubj|(regressor|classifier)\.(ubj|skops)")
# Format 1 did not record which settings were given. Those that differ from its defaults must have been.
# The file also names its features, which it knew by position.
DEFAULTS = Path(__file__).with_name("format1_defaults.json")


def forecast_settings(old: dict[str, Any]) -> dict[str, Any]:
    """The settings of a forecast, a backtest or an experiment's model, as today's keys that do the same."""
    added = {
        "inputs": {"features": read_json(DEFAULTS)["features"]},
        "network": {"head": "curves"},
        "training": {"prior_strength": 0},
    }
    return old | {section: old[section] | keys for section, keys in added.items() if section in old}


def manifest(run: Path, old: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Manifest`."""
    kind, settings, defaults = old["kind"], old["settings"], read_json(DEFAULTS)
    if kind == "estimate":
        given = _given(settings, defaults["estimate"])
    elif kind == "experiment":
        usual = forecast_settings(defaults["forecast"] | defaults["experiment"])
        settings = {"models": [{"study": study, **forecast_settings(own)} for study, own in settings["models"]]}
        given = {"models": [_given(own, usual) for own in settings["models"]]}
    else:
        settings = forecast_settings(settings)
        given = _given(settings, forecast_settings(defaults["forecast"]))
    kept = {key: old[key] for key in ("kind", "data_fingerprint", "packages", "finished")}
    return kept | {"settings": settings, "given": given, "files": _results(run, old)}


def model(folder: Path, old: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The kind and the content of the model in `folder`, whose description is `old`."""
    if "encoder" in old:
        return "forecaster", {"parts": [_forecaster(folder, old)]}
    return "index-model", {
        "variables": old["variables"],
        "estimator": index_estimator(folder) if old["network"] else None,
        "regressor": None if old["network"] else _regressor(folder, "regressor"),
        "classifier": _regressor(folder, "classifier") if old["classifier"] else None,
        "history": _history(pd.read_parquet(folder / "history.parquet")) if old["history"] else None,
    }


def index_estimator(folder: Path) -> dict[str, Any]:
    with safetensors.safe_open(folder / ESTIMATOR_ARRAYS, "numpy") as file:
        facts = json.loads(file.metadata()["facts"])
    arrays = safetensors.numpy.load_file(folder / ESTIMATOR_ARRAYS)
    parameters, trees = facts["parameters"], None
    if parameters["trees"]:
        models = [_regressor(folder, f"trees-{number}") for number in range(parameters["folds"])]
        trees = {"models": models, "paired": arrays["paired"]}
    weights = _named_weights(arrays["weights"], len(arrays["floor"]), parameters["width"], parameters["depth"])
    return facts | {
        "scaling": {name: arrays[name] for name in ("lowest", "highest", "floor", "centre", "spread")},
        "networks": {"weights": weights, "centres": arrays["centres"], "edges": arrays["edges"]},
        "trees": trees,
        **{name: arrays[name] for name in ("known_gaps", "class_weights", "calibrations")},
    }


def _named_weights(flat: np.ndarray, inputs: int, width: int, depth: int) -> dict[str, np.ndarray]:
    """Each member of an estimator had its weights in one vector, in this order."""
    layers = {f"blocks/{number}": (width, width) for number in range(depth - 1)}
    layers |= {"entry": (13 * inputs, width), "exit": (width, 55)}
    shapes: dict[str, tuple[int, ...]] = {}
    for name, (rows, columns) in layers.items():
        shapes |= {f"{name}/bias": (1, columns), f"{name}/kernel": (1, rows, columns)}
    shapes["speeds"] = (4, inputs)
    pieces = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes.values()])[:-1], axis=1)
    return {name: piece.reshape(len(flat), *shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}


def _forecaster(folder: Path, old: dict[str, Any]) -> dict[str, Any]:
    files = _forecaster_files(old)
    for name, digest in files.items():
        if file_digest(folder / name) != digest:
            raise ValueError(f"{name} has changed since it was saved")
    arrays = safetensors.numpy.load_file(folder / "arrays.safetensors")
    predictor: dict[str, Any] = {}
    if any(name.startswith("task-") for name in files):
        predictor = {"regressors": [_regressor(folder, f"task-{task}") for task in range(old["encoder"]["tasks"])]}
    elif "network.json" in files:
        weights = safetensors.numpy.load_file(folder / "weights.safetensors")
        predictor = {"architecture": read_json(folder / "network.json") | {"head": "curves"}, "weights": weights}
    gaps = np.full((*arrays["reporting"].shape, 1), np.nan, np.float32)  # release 0.1 kept no readings
    values, censored = arrays.get("recent_values", gaps), arrays.get("recent_censored", np.zeros(gaps.shape, np.int8))
    return {
        "config": forecast_settings(old["config"]),
        "encoder": old["encoder"]
        | {"features": read_json(DEFAULTS)["features"] * old["encoder"]["local"], "lags": None},
        "predictor": predictor,
        "calibration": {name: arrays[name] for name in ("trust", "stretch")},
        "tables": {name: old.get(name, {}) for name in ("static", "validation", "history", "gates", "importance")},
        "latest": {
            "stations": old["stations"],
            **{name: arrays[name] for name in ("origin", "station", "reporting", "knots")},
            "recent": {"values": values, "censored": censored, "lowest": values, "highest": values},
            "doubts": np.zeros(arrays["reporting"].shape, np.uint16),
        },
    }


def _forecaster_files(old: dict[str, Any]) -> dict[str, str]:
    """Its digests also cover whatever the user had put in the model's folder."""
    return {name: digest for name, digest in old["digests"].items() if FORECASTER_FILE.fullmatch(name)}


def _regressor(folder: Path, stem: str) -> dict[str, Any]:
    if (boosted := folder / f"{stem}.ubj").exists():
        return {"xgboost": np.fromfile(boosted, np.uint8)}
    return regressor_to_dict(read_skops(folder / f"{stem}.skops"))


def _history(visits: pd.DataFrame) -> dict[str, Any]:
    return {
        "stations": visits.index.get_level_values("station").tolist(),
        "microseconds": visits.index.get_level_values("time").to_numpy("datetime64[us]").view(np.int64),
        "inputs": visits.columns.tolist(),
        "values": visits.to_numpy(),
    }


def _given(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    changed = {key: value for key, value in settings.items() if key not in defaults or value != defaults[key]}
    nested = [key for key in changed if isinstance(defaults.get(key), dict)]
    return changed | {key: _given(changed[key], defaults[key]) for key in nested}


def _results(run: Path, old: dict[str, Any]) -> dict[str, str | None]:
    """Format 1 listed `model` as a folder, and an unfinished run listed every table that it might write."""
    names = [name for name in old["outputs"] if name not in ("model", "checkpoints")]
    if not old["finished"]:  # the tables came after the report
        names = [name for name in names if (run / name).is_file() and (run / "report.html").exists()]
    files: dict[str, str | None] = dict.fromkeys(names)
    if "model" in old["outputs"]:
        model_files = _model_files(run / "model", old["kind"], old["finished"])
        files |= {f"model/{name}": digest for name, digest in model_files.items()}
    return files


def _model_files(folder: Path, kind: str, finished: bool) -> dict[str, str | None]:
    """Only a forecaster's description lists its files, and it was written last."""
    pattern = ESTIMATOR_FILE if kind == "estimate" else FORECASTER_FILE
    by_name: dict[str, str | None] = {path.name: None for path in folder.glob("*") if pattern.fullmatch(path.name)}
    if not (folder / "model.json").is_file():
        return (by_name | {"model.json": None}) if finished else by_name
    try:
        description = read_json(folder / "model.json")
        return {"model.json": None, **(by_name if kind == "estimate" else _forecaster_files(description))}
    except (ValueError, KeyError, TypeError):
        return by_name | {"model.json": "a digest that no file has"}
