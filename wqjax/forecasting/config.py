"""Every setting of a forecast. docs/settings.md says what each does."""

import difflib
import functools
import math
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wqjax.baselines import BASELINES, NAIVE
from wqjax.data.grid import DAY, MONTH, WEEK, Grid, parse_step
from wqjax.errors import InputError
from wqjax.features.catalogue import ALL, LEVELS, PATHS, among, known_features
from wqjax.features.scaling import Method
from wqjax.features.windows import TRAINED_LEADS, Window
from wqjax.forecasting import plugins
from wqjax.forecasting.training.optimizers import OPTIMIZERS, SCHEDULES
from wqjax.indices.objectives import Objective, names_a_file, read_objectives
from wqjax.models.losses import LOSSES
from wqjax.models.sharing import SHARING
from wqjax.models.towers import TOWERS
from wqjax.settings import Settings

MAX_HORIZON, MAX_WINDOW, MAX_MEMBERS = 2_000, 10_000, 4_096
USUAL_MEMBERS = 4
USUAL_QUANTILES = (0.1, 0.5, 0.9)
# A window's methods are part of what the engine remembers a program by, and only one object's methods are equal.
_window = functools.cache(Window)


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | float) else given


def _with_files_read(given: Any) -> Any:
    """A file's limits become settings, so that a run and its model keep them whatever happens to the file."""
    items = given if isinstance(given, list | tuple) else [given]
    return [limit for each in items for limit in (read_objectives(Path(each)) if names_a_file(each) else [each])]


def _known_model(name: str) -> str:
    if plugins.is_plugin(name.strip()):
        return name.strip()
    name = name.strip().lower()
    names = [*BASELINES, *TOWERS, *(f"{sharing}:{tower}" for sharing in SHARING for tower in TOWERS)]
    if name not in names:
        guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, names, 1))
        raise ValueError(
            f"there is no model {name!r}.{guess} Use one of {', '.join([*BASELINES, *TOWERS])}, or SHARING:TOWER "
            f"with SHARING one of {', '.join(SHARING)} and TOWER one of {', '.join(TOWERS)}, "
            "or your own module, as in mine:Net"
        )
    return name


def _known_tower(name: str) -> str:
    if name not in TOWERS:
        raise ValueError(f"there is no tower {name!r}. Use one of {', '.join(TOWERS)}")
    return name


def _steps_or_duration(given: Any) -> Any:
    if isinstance(given, str) and not given.strip().isdecimal():
        with suppress(InputError):
            parse_step(given)
            return given.strip()
    elif isinstance(given, str | int | float) and float(given) % 1 == 0 and 1 <= float(given) <= MAX_HORIZON:
        return int(given)
    raise ValueError(f"give a whole number of steps from 1 to {MAX_HORIZON:,}, or a duration such as 12h, 7D or 3M")


def _known_or_own(known: Collection[str], example: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known and not plugins.is_plugin(name):
            raise ValueError(f"there is no {name!r}. Use one of {', '.join(known)}, or your own, as in {example}")
        return name

    return AfterValidator(check)


# A name, which Python callers may give as the class or function itself.
Code = Annotated[str, BeforeValidator(plugins.name_of)]
Horizon = Annotated[int | str, BeforeValidator(_steps_or_duration)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Count = Annotated[int, Field(ge=1)]
Depth = Annotated[int, Field(ge=1, le=32)]
Share = Annotated[float, Field(ge=0, lt=1)]
Levels = Annotated[
    tuple[Annotated[float, Field(gt=0, lt=1)], ...],
    BeforeValidator(_as_list),
    AfterValidator(lambda levels: tuple(sorted({*levels, *USUAL_QUANTILES}))),
]


class SelectionSettings(Settings):
    information: Literal["cv", "entropy"] = "cv"
    threshold: Share = 0.01


class InputSettings(Settings):
    window: int = Field(12, ge=1, le=MAX_WINDOW)
    scaling: Method = "local"
    past: Literal["all"] | Names = ()
    future: Names = ()
    static: str | None = None
    upstream: str | None = None
    features: Annotated[Names, AfterValidator(known_features)] | None = None
    select: SelectionSettings | None = None
    remove_faults: bool = True
    outlier_deviations: float | None = Field(None, gt=0)
    interpolate: bool = False

    @property
    def files(self) -> tuple[str | None, ...]:
        return self.static, self.upstream

    @model_validator(mode="after")
    def _future_needs_guides(self) -> Self:
        if self.future and self.scaling != "local":
            raise ValueError("covariates that are known in advance need `scaling: local`")
        return self


class TowerSettings(Settings):
    kind: Annotated[str, AfterValidator(_known_tower)] | None = None
    depth: Depth | None = None


class NetworkSettings(Settings):
    width: int | None = Field(None, ge=1, le=8_192)
    depth: Depth = 2
    towers: dict[str, TowerSettings] = Field(default_factory=dict)
    head: Literal["leads", "curves"] = "leads"
    tied: bool = True
    pretrained: bool = True
    final_relu: bool = False
    tower_dropout: bool = False


class TrainingSettings(Settings):
    effort: float = Field(1, ge=0.01, le=10_000)
    members: int | None = Field(None, ge=1, le=MAX_MEMBERS)
    steps: Count | None = None
    epochs: Count | None = None
    batch: Count = 128
    batch_of: Literal["windows", "times"] = "windows"
    loss: Annotated[Code, _known_or_own(LOSSES, "mine:huber")] = "pinball"
    optimizer: Annotated[Code, _known_or_own(OPTIMIZERS, "optax:adafactor")] = "adamw"
    schedule: Annotated[Code, _known_or_own(SCHEDULES, "mine:schedule")] = "constant"
    learning_rate: float = Field(3e-3, gt=0)
    weight_decay: float = Field(0.3, ge=0)
    prior_strength: float = Field(400_000, ge=0)
    dropout: Share = 0.2
    averaging: Share = 0.99
    max_gradient_norm: float | None = Field(1.0, gt=0)
    validation: Share = 0.15
    patience: Count | None = 4
    refit: bool = True
    precision: Literal["float32", "bfloat16"] = "float32"

    @property
    def ensemble_size(self) -> int:
        """An even number by default, which two cores share evenly."""
        return self.members or 2 * max(1, round(USUAL_MEMBERS / 2 * self.effort**0.5))


class ForecastConfig(Settings):
    model: Annotated[Code, AfterValidator(_known_model)] = "gated-hidden:mlp"
    horizon: Horizon | None = None
    step: str | None = None
    targets: Names = ()
    seed: int = Field(0, ge=0)
    quantiles: Levels = USUAL_QUANTILES
    limits: Annotated[tuple[str | Objective, ...], BeforeValidator(_with_files_read)] = ()
    limits_on: Literal["readings", "means"] = "readings"
    water_body: Literal["river", "lake"] = "river"
    shrink: bool = True
    inputs: InputSettings = InputSettings()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    baseline: dict[str, Any] = Field(default_factory=dict)

    def steps_ahead(self, grid: Grid) -> int:
        """The horizon on a grid. By default it is a day of sub-daily steps, a week of days, four weeks or 3 months."""
        if isinstance(self.horizon, int):
            return self.horizon
        if self.horizon is None:
            if grid.seconds < DAY:
                return min(DAY // grid.seconds, 48)
            return max(1, (WEEK if grid.seconds < WEEK else 3 * MONTH if grid.months else 4 * WEEK) // grid.seconds)
        exact = parse_step(self.horizon) / grid.seconds
        steps = max(1, math.ceil(exact - 0.05 * bool(grid.months)))  # 31 days are one month
        if steps > MAX_HORIZON:
            raise InputError(
                f"{self.horizon} is {steps:,} steps of {grid.step}, and the most is {MAX_HORIZON:,}. "
                "Give a shorter --horizon or a longer --step."
            )
        return steps

    @property
    def local(self) -> bool:
        """Naive forecasts start from the last value, so they take local scaling whatever the settings say."""
        return self.inputs.scaling == "local" or self.model in NAIVE

    @property
    def features(self) -> tuple[str, ...]:
        if self.model in NAIVE:
            return tuple(LEVELS)
        return () if not self.local else ALL if self.inputs.features is None else self.inputs.features

    @property
    def window(self) -> Window:
        if self.local:
            has_guides = among(LEVELS | PATHS, self.features)
            any_leads = self.network.head == "leads" and not plugins.is_plugin(self.model) and has_guides
            return _window(self.inputs.window, leads=TRAINED_LEADS if any_leads else None)
        return _window(self.inputs.window, squash=False, gaps="interpolate" if self.inputs.interpolate else "hold")

    @property
    def learns_quantiles(self) -> bool:
        """Whether the model is known to learn its intervals' widths, which calibration then only corrects."""
        ours = self.model not in BASELINES and not plugins.is_plugin(self.model)
        return ours and self.local and self.training.loss == "pinball"
