"""The training steps that are timed, as the settings that a user would give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from wqjax.engine.devices import available_devices
from wqjax.engine.training import Trainer
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.model import Problem
from wqjax.forecasting.training.batching import Batching
from wqjax.forecasting.training.design import design, starts_from_prior
from wqjax.forecasting.training.fitting import engine_arguments
from wqjax.reading import read_observations

MEMBERS = 10
INDICATORS = ["pH", "DO", "CODMn", "NH3-N"]
AS_PUBLISHED = {
    "horizon": 1,
    "inputs": {"scaling": "minmax"},
    "network": {"tied": False},
    "training": {
        "members": MEMBERS,
        "loss": "rmse",
        "learning_rate": 1e-3,
        "weight_decay": 0,
        "dropout": 0,
        "averaging": 0,
        "max_gradient_norm": None,
        "validation": 0,
        "patience": None,
        "epochs": 1_000,
    },
}
MULTI_TASK = {"inputs.window": 10, "network.width": 64, "training.batch": 5, "training.batch_of": "times"}
SETTINGS: dict[str, dict[str, Any]] = {
    "default": {"horizon": 8, "training.steps": 500},
    "gated-hidden:mlp": MULTI_TASK | {"network.towers": {"pH": {"depth": 3}, "DO": {"depth": 3}}},
    **{f"gated-hidden:{tower}": MULTI_TASK for tower in ("lstm", "gru", "cnn", "attention")},
    "paper-lstm": {
        "model": "lstm",
        "targets": "DO",
        "inputs": {"window": 30, "past": "all"},
        "network": {"width": 56, "depth": 4, "tower_dropout": True},
        "training": {"batch": 32, "dropout": 0.2},
    },
}


@dataclass
class StepCase:
    name: str

    @cached_property
    def config(self) -> ForecastConfig:
        if self.name == "default":
            return ForecastConfig.resolve(SETTINGS[self.name])
        return ForecastConfig.resolve(AS_PUBLISHED, {"model": self.name} | SETTINGS[self.name])

    @cached_property
    def problem(self) -> Problem:
        """An epoch, and so a round, is long enough to time and no longer. The values do not affect the time."""
        on_cpu = available_devices()[0].platform == "cpu"
        if self.name == "paper-lstm":
            stations, steps, names = 1, 321 if on_cpu else 1_601, [*INDICATORS, *"abcde"]
        elif self.name == "default":
            stations, steps, names = 30, 300, INDICATORS
        else:
            stations, steps, names = 120, 16 if on_cpu and not self.name.endswith("mlp") else 251, INDICATORS
        index = pd.MultiIndex.from_product(
            [map(str, range(stations)), pd.date_range("2020", periods=steps, freq="7D")], names=["station", "time"]
        )
        table = pd.DataFrame(np.random.default_rng(0).uniform(6, 9, (len(index), len(names))), index, names)
        return Problem.of(read_observations(table).table, pd.DataFrame(), self.config)

    @cached_property
    def architecture(self) -> Any:
        return design(self.config, self.problem.dataset.targets, self.problem.training)

    def trainer(self, **options: Any) -> Trainer:
        pretrained = starts_from_prior(self.config, self.architecture)
        batching = Batching(self.problem.training, self.config.training, pretrained)
        steps_alone = {"validation_rows": None, "patience": None, "devices": available_devices()}
        return Trainer(**engine_arguments([self.config], self.architecture, batching) | steps_alone | options)
