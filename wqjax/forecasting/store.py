"""A model's files: JSON and safetensors, or the formats of `storage.estimators`. None of them holds code."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from wqjax.errors import InputError
from wqjax.forecasting.calibration.conformal import Calibration
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Encoder
from wqjax.forecasting.model import Model, load_predictor
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.warning.recent import Recent
from wqjax.storage.files import atomic, file_digest, write_json
from wqjax.storage.run_folder import FORMAT_VERSION, MODEL_FOLDER, read_versioned

DESCRIPTION, ARRAYS = "model.json", "arrays.safetensors"
LATEST_ARRAYS = ("origin", "station", "reporting", "knots")
TABLES = ("static", "validation", "history", "gates", "importance")


def save_model(model: Model, latest: Prediction, run: Path) -> None:
    """`latest` is the forecast from the end of the training data, which saves keeping that data."""
    folder = run / MODEL_FOLDER
    model.predictor.save(folder)
    arrays = vars(model.calibration) | {name: getattr(latest, name) for name in LATEST_ARRAYS}
    arrays |= {f"recent_{name}": array for name, array in latest.recent._asdict().items()}
    with atomic(folder / ARRAYS) as draft:
        draft.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))
    files = [path for path in sorted(folder.glob("[!.]*")) if path.name != DESCRIPTION]
    description = {
        "format": FORMAT_VERSION,
        "config": model.config.model_dump(mode="json"),
        "encoder": model.encoder.to_dict(),
        "stations": latest.stations,
        "digests": {path.name: file_digest(path) for path in files},
        **{name: _as_json(getattr(model, name)) for name in TABLES},
    }
    write_json(description, folder / DESCRIPTION)


def load_model(run: Path) -> tuple[Model, Prediction]:
    folder = run / MODEL_FOLDER
    if not (folder / DESCRIPTION).is_file():
        raise InputError(f"{run} holds no finished model. Give the --out folder of a finished forecast or backtest.")
    stored = read_versioned(folder / DESCRIPTION)
    try:
        for name, digest in stored["digests"].items():
            if file_digest(folder / Path(name).name) != digest:
                raise ValueError(f"{name} has changed since it was saved")
        config, encoder = ForecastConfig.resolve(stored["config"]), Encoder.from_dict(stored["encoder"])
        arrays = load_file(folder / ARRAYS)
        tables: dict[str, Any] = {name: pd.DataFrame(**stored.get(name, {})).infer_objects() for name in TABLES}
        calibration = Calibration(arrays["trust"], arrays["stretch"])
        model = Model(
            config, encoder, predictor=load_predictor(folder, config, encoder), calibration=calibration, **tables
        )
        none = np.empty((*arrays["reporting"].shape, 0))  # the readings are optional in format 1
        recent = Recent(*(arrays.get(f"recent_{name}", none) for name in Recent._fields))
        latest: list[Any] = [*(arrays[name] for name in LATEST_ARRAYS), recent]
        return model, Prediction(encoder.grid, tuple(stored["stations"]), encoder.variables[: encoder.tasks], *latest)
    except (InputError, ImportError):
        raise
    except Exception as error:  # damage surfaces as whatever its parser raises
        raise InputError(f"The model in {folder} is damaged ({error}). Restore it or fit it again.") from error


def _as_json(table: pd.DataFrame) -> dict[str, Any]:
    cells = table.astype(object).where(table.notna(), None)
    return {
        "index": table.index.tolist(),
        "data": {str(name): column.tolist() for name, column in cells.items()},
    }
