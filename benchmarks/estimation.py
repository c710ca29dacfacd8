"""Accuracy and throughput of the index estimators against a random forest and XGBoost.

    python benchmarks/estimation.py FOLDER [--test-from 2014-01-01] [--only accuracy|throughput]

FOLDER holds monitoring files with the six inputs of the DOE index and any of `PREDICTORS`.
Every model gets the same samples and all the cores that this process may use.
"""

import argparse
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wqjax.indices.estimation.published import make_regressor
from wqjax.indices.estimation.settings import EstimateSettings
from wqjax.indices.estimation.study import Examples, Trial, summarise

PREDICTORS = (
    *("conductivity", "salinity", "turbidity", "total-solids", "NO3-N", "chloride", "PO4-P"),
    *("As", "Cr", "Zn", "Fe", "E.coli", "faecal-coliforms"),
)
PROBE = ("DO", "DO-sat", "pH", "temperature", "month")
OURS, PEERS = ("blend", "multitask"), ("random-forest", "xgboost")
# Lower in error than the published forest, which tries every input at each fork, and faster.
FOREST_SETTINGS = {"n_estimators": 200, "max_features": 0.4, "min_samples_leaf": 2}
PREDICTED_SAMPLES = 100_000
PREDICTION_REPEATS = 3


class TunedTrial(Trial):
    def fit_regressor(self, name: str, rows: np.ndarray, checkpoints: Path | None = None) -> Any:
        if name != "random-forest":
            return super().fit_regressor(name, rows, checkpoints)
        pipeline = make_regressor(name, self.settings.seed)
        pipeline[-1].set_params(**FOREST_SETTINGS)
        return pipeline.fit(self.inputs.to_numpy()[rows], self.examples.index[rows])


def accuracy(folder: Path, test_from: str | None = None, **options: Any) -> list[dict[str, Any]]:
    """Each model's scores on each split, without and with a field probe."""
    settings = _settings(test_from=test_from, **options)
    examples, rows = Examples.read(folder, settings), []
    for case, probe in {"laboratory": (), "with probe": PROBE}.items():
        for split in ("random", "time", "station"):
            trial = TunedTrial.of(examples, settings.model_copy(update={"probe": probe}), split)
            for model in ("blend", *PEERS, "smote-forest"):
                rows.append(
                    {"case": case, "split": split, "model": model, **summarise(trial.test(model, None))}
                )
    return rows


def throughput(folder: Path, **options: Any) -> list[dict[str, Any]]:
    """Seconds to fit, compilation included, and to predict. `ratio` is the peer's time over ours."""
    settings = _settings(**options)
    trial = TunedTrial.of(Examples.read(folder, settings), settings, "random")
    train, test = trial.split
    many = trial.inputs.to_numpy()[np.resize(test, PREDICTED_SAMPLES)]
    seconds, errors = {}, {}
    for name in (*OURS, *PEERS):
        _forget_compiled_programs()
        seconds["fit", name], model = _timed(functools.partial(trial.fit_regressor, name, train))
        predictions = [_timed(functools.partial(model.predict, many)) for _ in range(PREDICTION_REPEATS)]
        seconds["predict", name] = min(taken for taken, _ in predictions)
        errors[name] = np.sqrt(
            np.mean((model.predict(trial.inputs.to_numpy()[test]) - trial.examples.index[test]) ** 2)
        )
    return [
        {
            "case": f"{step} {count:,} samples, {ours}",
            "peer": peer,
            "ratio": seconds[step, peer] / seconds[step, ours],
            "seconds": seconds[step, ours],
            "peer_seconds": seconds[step, peer],
            "RMSE": errors[ours],
            "peer_RMSE": errors[peer],
        }
        for step, count in (("fit", len(train)), ("predict", len(many)))
        for ours in OURS
        for peer in PEERS
    ]


def _settings(**options: Any) -> EstimateSettings:
    return EstimateSettings.resolve({"inputs": PREDICTORS, "skip_absent_inputs": True, **options})


def _forget_compiled_programs() -> None:
    import jax

    jax.clear_caches()


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--test-from", help="where the split by time falls; by default, the last fifth")
    parser.add_argument("--only", choices=["accuracy", "throughput"])
    arguments = parser.parse_args()
    parts = {
        "accuracy": functools.partial(accuracy, arguments.folder, arguments.test_from),
        "throughput": functools.partial(throughput, arguments.folder),
    }
    for name in [arguments.only] if arguments.only else parts:
        print(pd.DataFrame(parts[name]()).to_string(index=False, na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
