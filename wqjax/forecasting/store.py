"""What a forecaster keeps in the model format of `storage.models`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.errors import InputError
from wqjax.forecasting import plugins
from wqjax.forecasting.calibration.conformal import Calibration
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Encoder
from wqjax.forecasting.model import Model, load_predictor
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.warning.analogues import Past
from wqjax.forecasting.warning.readings import Readings
from wqjax.storage.models import read_model, save_model_alone, write_model

KIND = "forecaster"
LATEST_FIELDS = ("stations", "origin", "station", "reporting", "knots", "doubts")
TABLES = ("static", "validation", "history", "gates", "importance")

# For each time step: its model, and its forecast from the end of the training data, which saves keeping that data.
Fitted = list[tuple[Model, Prediction]]


def save_models(models: Sequence[Model], latest: Sequence[Prediction], reading: dict[str, Any], run: Path) -> None:
    write_model(run, KIND, {"parts": list(map(_to_dict, models, latest)), "reading": reading})


def save_alone(
    models: Sequence[Model], latest: Sequence[Prediction], reading: dict[str, Any], run: Path, overwrite: bool
) -> None:
    save_model_alone(
        run, "forecast", KIND, {"parts": list(map(_to_dict, models, latest)), "reading": reading}, overwrite
    )


def load_models(run: Path, module: Any = None) -> tuple[Fitted, dict[str, Any]]:
    """The models, and the reading file that their data was read with. `module` is the caller's own, or its name."""

    def build(stored: dict[str, Any]) -> tuple[Fitted, dict[str, Any]]:
        return [_from_dict(part, module) for part in stored["parts"]], stored.get("reading", {})

    return read_model(run, KIND, build)


def saved_reading(run: Path) -> dict[str, Any]:
    """The reading file alone, which needs no module of the caller's."""
    return read_model(run, KIND, lambda stored: stored.get("reading", {}))


def _to_dict(model: Model, latest: Prediction) -> dict[str, Any]:
    return {
        "config": model.config.model_dump(mode="json"),
        "encoder": model.encoder.to_dict(),
        "predictor": model.predictor.to_dict(),
        "calibration": vars(model.calibration),
        "tables": {name: _as_json(getattr(model, name)) for name in TABLES},
        "latest": {name: getattr(latest, name) for name in LATEST_FIELDS} | {"recent": latest.recent._asdict()},
        "dependence": model.dependence,
        "past": latest.past and latest.past.needed().to_dict(),
    }


def _config(stored: dict[str, Any], module: Any) -> ForecastConfig:
    """The saved settings, in which no name of code can be imported."""
    saved = ForecastConfig.resolve(stored)
    if plugins.is_plugin(saved.model) and module is None:
        raise InputError(
            f"This run was trained with the module {saved.model}, and wqjax imports no code that a run names. "
            "Give that module yourself: --model FILE:CLASS, or model=CLASS in Python."
        )
    config = ForecastConfig.resolve(plugins.distrusted(saved.model_dump()), {"model": module} if module else None)
    if config.model != saved.model and not (plugins.is_plugin(config.model) and plugins.is_plugin(saved.model)):
        raise InputError(f"The saved model is {saved.model}, and cannot become {config.model}. Leave that out.")
    return config


def _from_dict(stored: dict[str, Any], module: Any) -> tuple[Model, Prediction]:
    config, encoder = _config(stored["config"], module), Encoder.from_dict(stored["encoder"])
    tables: dict[str, Any] = {name: pd.DataFrame(**table).infer_objects() for name, table in stored["tables"].items()}
    predictor = load_predictor(stored["predictor"], config, encoder)
    model = Model(config, encoder, predictor=predictor, calibration=Calibration(**stored["calibration"]), **tables)
    model = replace(model, dependence=stored.get("dependence"))
    latest = stored["latest"] | {
        "dependence": model.dependence,
        "past": stored.get("past") and Past.from_dict(stored["past"]),
    }
    latest |= {"stations": tuple(latest["stations"]), "recent": Readings(**latest["recent"])}
    return model, Prediction(grid=encoder.grid, variables=encoder.targets, **latest)


def _as_json(table: pd.DataFrame) -> dict[str, Any]:
    cells = table.astype(object).where(table.notna(), None)
    return {
        "index": table.index.tolist(),
        "data": {str(name): column.tolist() for name, column in cells.items()},
    }
