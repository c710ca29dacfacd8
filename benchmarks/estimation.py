"""Accuracy and throughput of the index estimators against a random forest and XGBoost.

    python benchmarks/estimation.py FOLDER [--test-from 2014-01-01] [--only accuracy|throughput]

FOLDER holds monitoring files with the six inputs of the DOE index and any of `PREDICTORS`.
Every model gets the same samples, the same features and all the cores that this process may use.
"""

import argparse
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from wqjax.estimation.holdout import Holdout, ScoredSamples
from wqjax.estimation.metrics import index_errors, summarise
from wqjax.estimation.model import side_by_side
from wqjax.estimation.published import make_regressor
from wqjax.estimation.settings import EstimateSettings

PREDICTORS = (
    *("conductivity", "salinity", "turbidity", "total-solids", "NO3-N", "chloride", "PO4-P"),
    *("As", "Cr", "Zn", "Fe", "E.coli", "faecal-coliforms"),
)
CASES: dict[str, dict[str, Any]] = {
    "laboratory": {},
    "with probe": {"probe": ("DO", "DO-sat", "pH", "temperature", "month")},
    "each sample alone": {"history": False},
}
OURS, PEERS = ("blend", "multitask"), ("random-forest", "xgboost")
# Lower in error than the published forest, which tries every input at each fork, and faster.
FOREST_SETTINGS = {"n_estimators": 200, "max_features": 0.33, "min_samples_leaf": 2}
REPEATS = 3


class TunedHoldout(Holdout):
    def fit_regressor(self, name: str, checkpoints: Path | None = None) -> Any:
        if name != "random-forest":
            return super().fit_regressor(name, checkpoints)
        pipeline, rows = make_regressor(name, self.settings.seed), self.split.train
        pipeline[-1].set_params(**FOREST_SETTINGS)
        return pipeline.fit(side_by_side(*self.features(rows)), self.scored.index[rows])


def accuracy(folder: Path, cases: Sequence[str] = tuple(CASES), **options: Any) -> list[dict[str, Any]]:
    """Each model's scores on each split. `options` are settings of `wqjax estimate`."""
    scored, rows = ScoredSamples.read(folder, _settings(**options)), []
    for case in cases:
        for split in ("random", "time", "station"):
            holdout = TunedHoldout.of(scored, _settings(**options, **CASES[case]), split)
            for model in ("blend", *PEERS, "smote-forest"):
                rows.append({"case": case, "split": split, "model": model, **summarise(holdout.test(model).estimates)})
    return rows


def throughput(folder: Path, predicted: int = 100_000, **options: Any) -> list[dict[str, Any]]:
    """Seconds to fit, compilation included, and to predict. `ratio` is the peer's time over ours."""
    settings = _settings(**options)
    holdout = TunedHoldout.of(ScoredSamples.read(folder, settings), settings, "random")
    train, test = holdout.split
    repeated = np.arange(predicted) % len(test)
    inputs, usual = holdout.features(test)
    inputs, usual = inputs[repeated], None if usual is None else usual[repeated]
    seconds, errors = {}, {}
    for name in (*OURS, *PEERS):
        jax.clear_caches()
        seconds["fit", name], model = _timed(holdout.fit_regressor, name)
        arguments = (inputs, usual) if name in OURS else (side_by_side(inputs, usual),)
        times, estimates = zip(*(_timed(model.predict, *arguments) for _ in range(REPEATS)), strict=True)
        seconds["predict", name] = min(times)
        errors[name] = index_errors(holdout.scored.index[test][repeated], estimates[0])["RMSE"]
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
        for step, count in (("fit", len(train)), ("predict", predicted))
        for ours in OURS
        for peer in PEERS
    ]


def _settings(**options: Any) -> EstimateSettings:
    return EstimateSettings.resolve({"inputs": PREDICTORS, "skip_absent_inputs": True, **options})


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--test-from", help="where the split by time falls; by default, the last fifth")
    parser.add_argument("--only", choices=["accuracy", "throughput"])
    arguments = parser.parse_args()
    parts = {
        "accuracy": functools.partial(accuracy, arguments.folder, test_from=arguments.test_from),
        "throughput": functools.partial(throughput, arguments.folder),
    }
    for name in [arguments.only] if arguments.only else parts:
        print(pd.DataFrame(parts[name]()).to_string(index=False, na_rep="", float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
