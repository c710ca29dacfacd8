"""From a tidy table to the timeline that models read, by rules that are learned from training rows alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from wqjax.data import Grid, Panel, Variable, build_panel, describe_variables, find_variable, infer_grid
from wqjax.data.grid import DAY
from wqjax.data.quality import unconfirmed_extremes
from wqjax.engine.memory import require_memory
from wqjax.errors import InputError
from wqjax.features import gappy
from wqjax.features.catalogue import known_features, need_autoregression
from wqjax.features.scaling import Scaling
from wqjax.features.seasons import YEAR, Cycle
from wqjax.features.timeline import Timeline
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.lags import Lags
from wqjax.forecasting.selection import rank_inputs
from wqjax.forecasting.static import StaticFeatures, upstream_pairs

BYTES_PER_CELL = 24  # the panel, its masks, and the copies that training reads


@dataclass(frozen=True, eq=False)
class Dataset:
    """Data as one model sees it.

    Attributes:
        panel: The targets, then the covariates, in their own units.
        present: Where a target has a reading, even one that was dropped.
    """

    panel: Panel
    present: Bool[np.ndarray, "time station task"]
    timeline: Timeline

    @property
    def targets(self) -> tuple[Variable, ...]:
        return self.panel.variables[: self.timeline.tasks]

    @property
    def first_index(self) -> int:
        """The number, on the grid, of the panel's first step."""
        return int(self.panel.grid.index_of(self.panel.times[:1])[0])

    @property
    def last_step(self) -> int:
        """The last step with a reading of a target. Covariates that are known in advance may go on."""
        return int(np.flatnonzero(self.present.any(axis=(1, 2)))[-1])


@dataclass(frozen=True, eq=False)
class Encoder:
    """The rules that turn a table into a `Dataset`.

    Attributes:
        variables: `tasks` targets, then past-only covariates, then `known` ones that are known in advance.
        calendar: Whether training saw a whole cycle. If not, the time of year would only be extrapolated.
        usual_range: Each variable's lowest and highest input, where outliers are to be removed.
    """

    grid: Grid
    variables: tuple[Variable, ...]
    tasks: int
    known: int
    horizon: int
    local: bool
    remove_faults: bool
    calendar: bool
    usual_range: list[list[float]] | None
    scaling: Scaling
    static_features: StaticFeatures
    features: tuple[str, ...]
    lags: Lags | None

    @classmethod
    def fit(cls, panel: Panel, static: pd.DataFrame, config: ForecastConfig) -> "Encoder":
        """From the training steps of a `panel_for` these settings."""
        inputs, grid, panel = config.inputs, panel.grid, panel.without_extremes()
        targets, past, future = roles(panel.variables, config)
        usual_range = _usual_range(panel.values, inputs.outlier_deviations)
        values = _within(panel.values, usual_range)
        if inputs.select:
            names = [variable.name for variable in (*targets, *past)]
            flat = pd.DataFrame(values[..., : len(names)].reshape(-1, len(names)), columns=names, dtype=float)
            ranking = rank_inputs(flat, inputs.select.information, inputs.select.threshold)
            chosen = set(ranking["input"][ranking["selected"] & ranking["target"].isin(names[: len(targets)])])
            past = [each for each in past if each.name in chosen]
            selected = ForecastConfig.resolve(
                config, {"inputs.past": [each.name for each in past], "inputs.select": None}
            )
            return cls.fit(panel.of_variables((*targets, *past, *future)), static, selected)
        scaling, lags = Scaling.fit(values, "local" if config.local else inputs.scaling), None
        if need_autoregression(config.features):
            upstream = upstream_pairs(static, panel.stations)
            lags = Lags.fit(scaling.transform(values), len(targets), panel.stations, grid.seconds, upstream)
        return cls(
            grid=grid,
            variables=panel.variables,
            tasks=len(targets),
            known=len(future),
            horizon=config.steps_ahead(grid),
            local=config.local,
            remove_faults=inputs.remove_faults,
            calendar=Cycle.of(grid.seconds).daily or len(panel.times) * grid.seconds >= YEAR,
            usual_range=usual_range,
            scaling=scaling,
            static_features=StaticFeatures.fit(static, panel.stations),
            features=config.features,
            lags=lags,
        )

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def targets(self) -> tuple[Variable, ...]:
        return self.variables[: self.tasks]

    def panel(self, table: pd.DataFrame) -> Panel:
        return _panel(table, self.grid, self.variables, self.remove_faults)

    def encode(self, panel: Panel, static: pd.DataFrame) -> Dataset:
        panel = panel.of_variables(self.variables)
        present = (panel.mask | (panel.flags > 0))[..., : self.tasks]
        if not present.any():
            names = ", ".join(self.names[: self.tasks])
            raise InputError(f"The data has none of the model's variables: {names}. Name its columns alike.")
        cycle = Cycle.of(self.grid.seconds)
        elapsed = (panel.times - pd.Timestamp("1970")).total_seconds().to_numpy() / (DAY if cycle.daily else YEAR)
        believed = panel.without(unconfirmed_extremes(panel.flags)).values
        reported = self.scaling.transform(_within(believed, self.usual_range))
        series = within_bounds(reported, panel.censored)
        timeline = Timeline(
            series=series,
            bounds=reported[..., : self.tasks] if series is not reported else reported[:0, :0, :0],
            censored=np.ascontiguousarray(panel.censored[..., : self.tasks]),
            static=self.static_features.encode(static, panel.stations),
            phase=elapsed % 1 if self.calendar else np.full(len(elapsed), np.nan),
            scaling=self.scaling,
            cycle=cycle,
            horizon=self.horizon,
            features=self.features,
            regressions=self.lags.regressions(panel.stations) if self.lags else (),
            known=self.known,
            local=self.local,
        )
        return Dataset(panel, present, timeline)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"grid": self.grid.to_dict(), "scaling": self.scaling.to_dict()}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Encoder":
        parts: dict[str, Any] = {
            "grid": Grid.from_dict(content["grid"]),
            "variables": tuple(Variable(**variable) for variable in content["variables"]),
            "scaling": Scaling.from_dict(content["scaling"]),
            "static_features": StaticFeatures(**content["static_features"]),
            "features": known_features(content["features"]),
            "lags": content["lags"] and Lags(**content["lags"]),
        }
        return cls(**content | parts)


def panel_for(table: pd.DataFrame, config: ForecastConfig, past: pd.DataFrame) -> Panel:
    """The table with the variables of its `past`, the rows to train on, at the step of the targets there."""
    targets, *covariates = roles(variables := describe_variables(past), config)
    if len(targets) < len(variables):
        past = past[past["variable"].isin([each.name for each in targets])]
    grid = infer_grid(past, config.step)
    return _panel(table, grid, [*targets, *covariates[0], *covariates[1]], config.inputs.remove_faults)


def roles(variables: Sequence[Variable], config: ForecastConfig) -> list[list[Variable]]:
    """The targets, the past-only covariates and the covariates known in advance."""

    def named(names: tuple[str, ...]) -> list[Variable]:
        return list(dict.fromkeys(variables[find_variable(variables, name)] for name in names))

    inputs = config.inputs
    past, future = named(() if inputs.past == "all" else inputs.past), named(inputs.future)
    targets = named(config.targets) or [each for each in variables if each not in past + future]
    if twice := [each.name for each in variables if (targets + past + future).count(each) > 1]:
        raise InputError(f"{twice[0]} has two roles. Name it in only one of --targets, --past and --future.")
    if not targets:
        raise InputError("Every variable is named as a covariate. Leave at least one to forecast.")
    if inputs.past == "all" or (inputs.select and not past):
        past = [each for each in variables if each not in targets + future]
    return [targets, past, future]


def _panel(table: pd.DataFrame, grid: Grid, variables: Sequence[Variable], remove_faults: bool) -> Panel:
    panel = build_panel(table, grid, variables, check=remove_faults)
    size = " × ".join(f"{length:,}" for length in panel.values.shape)
    cure = "Give a longer --step, or fewer stations or --targets."
    require_memory(BYTES_PER_CELL * panel.values.size, f"A grid of {size} steps, stations and variables", cure)
    return panel


def _usual_range(values: Float[np.ndarray, "*cell series"], deviations: float | None) -> list[list[float]] | None:
    if deviations is None:
        return None
    columns = values.reshape(-1, values.shape[-1]).T.astype(np.float64)
    mean = gappy.filled(gappy.mean(columns))
    reach = deviations * np.sqrt(gappy.filled(gappy.mean((columns - mean[:, None]) ** 2)))
    return [(mean - reach).tolist(), (mean + reach).tolist()]


def _within(values: np.ndarray, usual_range: list[list[float]] | None) -> np.ndarray:
    if usual_range is None:
        return values
    lowest, highest = np.array(usual_range, np.float32)
    return np.where((values >= lowest) & (values <= highest), values, np.nan)


def within_bounds(values: Float[np.ndarray, "time *series"], censored: np.ndarray) -> Float[np.ndarray, "time *series"]:
    """As an input, a bound gives way to the last measured value that it allows: `<2` after 0.3 is no jump to 2."""
    if not censored.any():
        return values
    measured = gappy.held(np.where(censored == 0, values, np.nan))
    return np.where((measured - values) * censored > 0, measured, values)
