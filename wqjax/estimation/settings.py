"""The settings of `wqjax estimate`."""

from datetime import datetime
from typing import Literal

import pydantic

from wqjax.estimation.splits import SplitName
from wqjax.indices.samples import NonDetects
from wqjax.settings import Settings

RegressorName = Literal["blend", "multitask", "xgboost", "random-forest", "adaboost", "decision-tree", "svr", "mlp"]
ClassifierName = Literal["plain-forest", "smote-forest", "kmeans-smote-forest"]


class NetworkSettings(Settings):
    """Parameters of `IndexEstimator`."""

    folds: int | None = pydantic.Field(default=None, ge=2, le=20)
    width: pydantic.PositiveInt = 128
    depth: pydantic.PositiveInt = 3
    steps: pydantic.PositiveInt = 2000


class EstimateSettings(Settings):
    """docs/indices.md explains each key."""

    inputs: tuple[str, ...] = ()
    probe: tuple[str, ...] = ()
    history: bool = True
    skip_absent_inputs: bool = False
    use: dict[str, str] = pydantic.Field(default_factory=dict)
    non_detects: NonDetects = "limit"
    split: tuple[SplitName, ...] = ()
    test_from: datetime | None = None
    model: RegressorName = "blend"
    classifier: ClassifierName | None = None
    compare: tuple[Literal[RegressorName, ClassifierName], ...] = ("xgboost",)
    select: pydantic.NonNegativeInt = 5
    sensitivity: bool = False
    network: NetworkSettings = NetworkSettings()
    seed: int = pydantic.Field(default=0, ge=0, lt=2**24)

    @pydantic.field_validator("inputs", "probe", "split", "compare", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @pydantic.field_validator("test_from")
    @classmethod
    def _on_the_data_clock(cls, value: datetime | None) -> datetime | None:
        if value and value.tzinfo:
            raise ValueError("give the time without a zone, as `wqjax inspect` shows the data's times")
        return value

    @pydantic.model_validator(mode="after")
    def _test_from_needs_time(self) -> "EstimateSettings":
        if self.test_from and self.split and "time" not in self.split:
            raise ValueError("--test-from applies to --split time only")
        return self
