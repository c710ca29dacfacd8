"""An experiment's settings, and their expansion into one contestant for each study and model."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from wqjax.baselines import BASELINES
from wqjax.errors import InputError
from wqjax.experiments.peers import PEERS
from wqjax.experiments.shelf import digest
from wqjax.forecasting import plugins
from wqjax.forecasting.config import Count, ForecastConfig, Names
from wqjax.settings import Settings

Layer = dict[str, Any]
MAX_TRIALS = 10_000
# The `model` of forecasts that are read from a file.
ELSEWHERE = "elsewhere"
SECTIONS = ("inputs", "network", "training")


def _as_layers(models: Any) -> Any:
    """A model may be given by its name or class alone."""
    listed = models if isinstance(models, list | tuple) else [models]
    return [each if isinstance(each, Mapping) else {"model": each} for each in listed]


class TrialConfig(ForecastConfig):
    """A forecast's settings, whose model may also be a peer."""

    @field_validator("model", mode="wrap")
    @classmethod
    def _or_a_peer(cls, name: Any, check: Any) -> Any:
        return name if name in (*PEERS, ELSEWHERE) else check(name)

    @property
    def is_ours(self) -> bool:
        return self.model not in (*PEERS, ELSEWHERE)

    @property
    def is_network(self) -> bool:
        return self.is_ours and self.model not in BASELINES


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("a range to search needs `low` below `high`, and above 0 with `log`")
        return self


class Entry(TrialConfig):
    """A model and how it is tested. docs/experiments.md says what each key does."""

    name: str | None = None
    preset: str | None = None
    forecasts: str | None = None
    data: Names = ()
    reading: str | None = None
    downstream: dict[str, str] = Field(default_factory=dict)
    test_from: Annotated[str, BeforeValidator(str)] | None = None
    test_share: float = Field(0.2, gt=0, lt=1)
    stride: Count = 1
    earlier: bool = False
    hold_out: str | None = None
    hold_out_folds: int = Field(5, ge=2, le=100)
    seeds: int = Field(1, ge=1, le=MAX_TRIALS)
    grid: Layer = Field(default_factory=dict)
    folds: int = Field(0, ge=0, le=100)
    search: Layer = Field(default_factory=dict)
    search_trials: int = Field(24, ge=2, le=MAX_TRIALS)
    published: dict[str, dict[str, float]] = Field(default_factory=dict)

    def points(self) -> list[Layer]:
        axes = axes_of(self.grid)
        if "seed" in axes:
            raise InputError("grid: seed cannot be in a grid. Give their number as `seeds`, and the first as `seed`.")
        points = list(itertools.islice(itertools.product(*axes.values()), MAX_TRIALS + 1))
        if len(points) * self.seeds > MAX_TRIALS:
            raise InputError(f"The grid and seeds make over {MAX_TRIALS:,} trials. Split the experiment.")
        return [dict(zip(axes, values, strict=True)) for values in points]

    def space(self) -> dict[str, list[Any] | Range]:
        """What `search` may choose for each key."""
        space = dict(_leaves(self.search))
        for key, values in space.items():
            if not (isinstance(values, Mapping) or (isinstance(values, list) and values)):
                raise InputError(f"search: {key} needs a list of values, or a range such as {{low: 0.1, high: 1}}.")
        return {key: each if isinstance(each, list) else Range.resolve(each) for key, each in space.items()}

    def config_at(self, *layers: Layer) -> TrialConfig:
        return TrialConfig.resolve(self.model_dump(include=set(TrialConfig.model_fields)), *layers)


@dataclass(frozen=True)
class Contestant:
    """An entry in a study.

    Attributes:
        given: The keys that the user set, at any level.
        own: Those of them that were set for this model alone.
        added: Whether it is the persistence that a study gets unasked.
    """

    study: str
    entry: Entry
    given: frozenset[str] = frozenset()
    own: frozenset[str] = frozenset()
    added: bool = False

    @property
    def name(self) -> str:
        return self.entry.name or self.entry.model


class ExperimentConfig(Entry):
    """Its own keys are the defaults. A study goes over them, then a model's preset, then the model's own keys."""

    models: Annotated[tuple[Layer, ...], BeforeValidator(_as_layers)] = ()
    presets: dict[str, Layer] = Field(default_factory=dict)
    studies: dict[str, Layer] = Field(default_factory=dict)

    def contestants(self, with_persistence: bool = True) -> Iterator[Contestant]:
        for title, layer in (self.studies or {"": {}}).items():
            study = ExperimentConfig.resolve(self, layer)
            shared = study.model_dump(include=set(Entry.model_fields), exclude_unset=True)
            found = [study._contestant(title, shared, each) for each in study.models or [{}]]
            if with_persistence and all(each.entry.model != "persistence" for each in found):
                plain: Layer = {"model": "persistence", "name": None, "seeds": 1, "grid": {}, "published": {}}
                found.append(Contestant(title, Entry.resolve(shared | plain), added=True))
            names = [each.name for each in found]
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"Two models are called {twice[0]}. Give each a `name`.")
            yield from found

    def _contestant(self, title: str, shared: Layer, own: Layer) -> Contestant:
        preset = own.get("preset", self.preset)
        if preset is not None and preset not in self.presets:
            raise InputError(f"There is no preset {preset!r}. Define it under `presets`.")
        from_file = {"model": ELSEWHERE} if "forecasts" in own else {}
        entry = Entry.resolve(shared, self.presets[preset] if preset else {}, own, from_file)
        if (entry.model == ELSEWHERE) != bool(entry.forecasts):
            raise InputError("Give forecasts from a file as one of `models`: {name: theirs, forecasts: FILE}.")
        return Contestant(title, entry, _keys(entry.model_dump(exclude_unset=True)), _keys(own))


def flat(config: TrialConfig) -> Layer:
    """Every setting by its dotted key."""
    settings = config.model_dump(mode="json")
    nested = {f"{section}.{key}": value for section in SECTIONS for key, value in settings.pop(section).items()}
    return settings | nested


def setting_of(key: str) -> str:
    """The key of `flat` that a dotted key falls under."""
    first, *rest = key.split(".")
    return ".".join([first, *rest[: first in SECTIONS]])


def axes_of(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    axes = dict(_leaves(grid))
    for key, values in axes.items():
        if not (isinstance(values, list) and values):
            raise InputError(f"grid: {key} needs a list of values, such as [0.001, 0.003].")
    return axes


def code_digests(settings: Layer) -> list[str]:
    """Of the source of each class or function of the user's that is named, so that editing it makes a new trial."""
    named = (value for key, value in _leaves(settings) if key.rpartition(".")[2] in plugins.KEYS)
    names = itertools.chain.from_iterable(each if isinstance(each, list) else [each] for each in named)
    digests = []
    for code in map(plugins.find, filter(plugins.is_plugin, map(plugins.name_of, names))):
        with suppress(OSError, TypeError):  # it was typed into a console, and has no file
            digests.append(digest(inspect.getsource(getattr(code, "func", code))))
    return digests


def _keys(layer: Layer) -> frozenset[str]:
    """The settings that a layer sets, or varies in its grid or search."""
    dotted = (key.removeprefix("grid.").removeprefix("search.") for key, _ in _leaves(layer))
    return frozenset(map(setting_of, dotted))


def _leaves(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in layer.items():
        if isinstance(value, Mapping) and not {"low", "high"} & value.keys():
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
