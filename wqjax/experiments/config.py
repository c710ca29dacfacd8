"""An experiment's settings, and their expansion into one entry for each study and model."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from wqjax.errors import InputError
from wqjax.forecasting.config import Count, ForecastConfig, Names

Layer = dict[str, Any]
MAX_TRIALS = 10_000


class Entry(ForecastConfig):
    """A model and how it is tested.

    Attributes:
        grid: Lists of values by config key; every combination is a point.
        folds: With some, the best point is chosen on that many time-ordered folds of the training rows.
        published: A paper's figures by variable and metric, to show beside ours.
    """

    name: str | None = None
    preset: str | None = None
    data: Names = ()
    reading: str | None = None
    test_from: Annotated[str, BeforeValidator(str)] | None = None
    test_share: float = Field(0.2, gt=0, lt=1)
    stride: Count = 1
    seeds: int = Field(1, ge=1, le=MAX_TRIALS)
    grid: Layer = Field(default_factory=dict)
    folds: int = Field(0, ge=0, le=100)
    published: dict[str, dict[str, float]] = Field(default_factory=dict)

    def points(self) -> list[Layer]:
        axes = dict(_flattened(self.grid))
        if "seed" in axes:
            raise InputError("grid: seed cannot be in a grid. Give their number as `seeds`, and the first as `seed`.")
        points = list(itertools.islice(itertools.product(*axes.values()), MAX_TRIALS + 1))
        if len(points) * self.seeds > MAX_TRIALS:
            raise InputError(f"The grid and seeds make over {MAX_TRIALS:,} trials. Split the experiment.")
        return [dict(zip(axes, values, strict=True)) for values in points]

    def config_at(self, point: Layer, seed: int = 0) -> ForecastConfig:
        own = self.model_dump(include=set(ForecastConfig.model_fields))
        return ForecastConfig.resolve(own, {"seed": self.seed + seed}, point)


class ExperimentConfig(Entry):
    """Its own keys are the defaults. A study goes over them, then a model's preset, then the model's own keys."""

    models: tuple[str | Layer, ...] = ()
    presets: dict[str, Layer] = Field(default_factory=dict)
    studies: dict[str, Layer] = Field(default_factory=dict)

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """Persistence is always among a study's models."""
        for title, layer in (self.studies or {"": {}}).items():
            study = ExperimentConfig.resolve(self, layer)
            shared = study.model_dump(include=set(Entry.model_fields), exclude_unset=True)
            models = [{"model": each} if isinstance(each, str) else each for each in study.models] or [{}]
            entries = [Entry.resolve(shared, study._preset(each), each) for each in models]
            if all(entry.model != "persistence" for entry in entries):
                plain: Layer = {"model": "persistence", "name": None, "seeds": 1, "grid": {}, "published": {}}
                entries.append(Entry.resolve(shared | plain))
            names = [entry.name or entry.model for entry in entries]
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"Two models are called {twice[0]}. Give each a `name`.")
            yield from ((title, entry) for entry in entries)

    def _preset(self, model: Layer) -> Layer:
        name = model.get("preset", self.preset)
        if name is not None and name not in self.presets:
            raise InputError(f"There is no preset {name!r}. Define it under `presets`.")
        return self.presets[name] if name else {}


def _flattened(grid: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, values in grid.items():
        if isinstance(values, Mapping):
            yield from _flattened(values, f"{prefix}{key}.")
        elif isinstance(values, list) and values:
            yield f"{prefix}{key}", values
        else:
            raise InputError(f"grid: {prefix}{key} needs a list of values, such as [0.001, 0.003].")
