"""Examples, and the gathering of their windows and targets inside a compiled step."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from wqjax.hardware import on_cpu
from wqjax.hashing import scramble
from wqjax.models.inputs import Inputs
from wqjax.models.layers import squashed

TRAINED_LEADS = 4
# Steps ahead, from 1. None is the whole horizon.
Leads = Int[Array, "lead batch"] | None


class Examples(NamedTuple):
    """An example is a station at an origin. The arrays are NumPy's on the host and JAX's in a step.

    Attributes:
        series: (time, station, series): the tasks, then the covariates; transformed, and NaN at gaps.
        bounds: (time, station, task): the tasks as reported, where `series` differs from that; else empty.
        censored: (time, station, task): -1 where the value is a `<` bound, 1 for `>`.
        time, station: (example,): positions in `series`.
        anchor, scale: (example, series): a value enters and leaves a model as `(value - anchor) / scale`.
        weight: (example, task): its share of the loss; 0 where the series is not reporting.
        context, network, levels: (example, task, feature). `catalogue` names the features of these and the next.
        common: (example, feature), with the stations' facts last.
        paths, cues: (example, task, feature, lead).
        coming: (example, feature, lead).
        split: The first step of validation. Examples that train never see a target from there on.
    """

    series: Any
    bounds: Any
    censored: Any
    time: Any
    station: Any
    anchor: Any
    scale: Any
    weight: Any
    context: Any
    network: Any
    common: Any
    levels: Any
    paths: Any
    cues: Any
    coming: Any
    split: Any

    @property
    def tasks(self) -> int:
        return int(self.weight.shape[1])

    @property
    def reported(self) -> Any:
        """(time, station, task), with maybe more series after the tasks: what forecasts are judged against."""
        return self.bounds if self.bounds.size else self.series

    @property
    def horizon(self) -> int:
        return int(self.paths.shape[-1])

    @property
    def guides(self) -> int:
        return int(self.levels.shape[2] + self.paths.shape[2] + self.coming.shape[1])

    @property
    def summaries(self) -> int:
        return int(self.context.shape[2] + self.network.shape[2] + self.common.shape[1])

    def changes(self, rows: Any) -> Float[Any, "row task lead"]:
        """What models should forecast; NaN at gaps and for series that are not reporting."""
        tasks = self.tasks
        values = ahead(self.reported, self.time[rows], self.station[rows], self.horizon, np.nan)[:, :tasks]
        changes = (values - self.anchor[rows, :tasks, None]) / self.scale[rows, :tasks, None]
        return changes.__array_namespace__().where(self.weight[rows, :, None] > 0, changes, np.nan)

    def censoring(self, rows: Any) -> Int[Any, "row task lead"]:
        return ahead(self.censored, self.time[rows], self.station[rows], self.horizon, 0)

    def cut_out(self, rows: Int[np.ndarray, " row"], window: int) -> "Examples":
        """Some rows with their own windows and no targets. The shapes no longer depend on the data's size."""
        steps = self.time[rows] + np.arange(1 - window, 1)[:, None]
        series = _at_steps(self.series, steps, self.station[rows], np.nan)
        by_row = jax.tree.map(
            lambda array: array[rows], self._replace(series=None, bounds=None, censored=None, split=None)
        )
        time, station = np.full(len(rows), window - 1, np.int32), np.arange(len(rows), dtype=np.int32)
        return Examples(*by_row)._replace(series=series, time=time, station=station)


class Targets(NamedTuple):
    """`weight` is 0 at gaps, where `value` means nothing."""

    value: Float[Array, "lead task batch"]
    censored: Int[Array, "lead task batch"]
    weight: Float[Array, "lead task batch"]


@dataclass(frozen=True)
class Window:
    """How the last `steps` of each series become a model's inputs.

    Attributes:
        squash: Compress large values.
        gaps: Set them to zero and `mark` them in a second channel; or, as in the papers, `hold` the last value or
            `interpolate`.
        leads: Train on this many leads of each example, spread over the horizon. Neighbouring leads teach much the
            same, and each example has other ones.
    """

    steps: int
    squash: bool = True
    gaps: Literal["mark", "hold", "interpolate"] = "mark"
    leads: int | None = None

    def channels(self, examples: Examples) -> int:
        return int(1 + (self.gaps == "mark") + examples.series.shape[2] - examples.tasks)

    def cut_out(self, examples: Examples, rows: Int[np.ndarray, " row"]) -> Examples:
        return examples.cut_out(rows, self.steps)

    def batch(self, examples: Examples, rows: Int[Array, " batch"]) -> tuple[Inputs, Targets]:
        leads = None
        if self.leads and self.leads < examples.horizon:
            origin = (examples.time[rows] * examples.series.shape[1] + examples.station[rows]).astype(jnp.uint32)
            start = (scramble(origin) % examples.horizon).astype(jnp.int32)
            leads = (jnp.arange(self.leads)[:, None] * examples.horizon + start) // self.leads + 1
        return self.inputs(examples, rows, leads), targets(examples, rows, leads)

    def inputs(self, examples: Examples, rows: Int[Array, " batch"], leads: Leads = None) -> Inputs:
        tasks, marked = examples.tasks, self.gaps == "mark"
        steps = examples.time[rows] + jnp.arange(1 - self.steps, 1)[:, None]
        values = _at_steps(examples.series, steps, examples.station[rows], np.nan)
        values = jnp.moveaxis((values - examples.anchor[rows]) / examples.scale[rows], -1, 0)
        gaps, values = jnp.isnan(values), squashed(values) if self.squash else values
        values = jnp.where(gaps, 0, values) if marked else _fill(values, self.gaps == "interpolate")
        covariates = jnp.moveaxis(values[tasks:], 0, -1)
        channels = [
            values[:tasks, ..., None],
            *[gaps[:tasks, ..., None]] * marked,
            jnp.broadcast_to(covariates, (tasks, *covariates.shape)),
        ]
        common = examples.common[rows]
        extra = [examples.network[rows].swapaxes(0, 1), jnp.broadcast_to(common, (tasks, *common.shape))]
        paths, cues = (_at_leads(each, rows, leads).transpose(3, 0, 2, 1) for each in (examples.paths, examples.cues))
        coming = _at_leads(examples.coming, rows, leads).transpose(2, 0, 1)[:, :, None]
        guides = [examples.levels[rows].T[:, None], paths, coming]
        return Inputs(
            window=jnp.concatenate(channels, axis=-1),
            context=examples.context[rows].swapaxes(0, 1),
            extra=jnp.concatenate(extra, axis=-1),
            guides=jnp.concatenate([jnp.broadcast_to(each, (len(each), *paths.shape[1:])) for each in guides]),
            cues=cues,
            leads=leads,
        )


def targets(examples: Examples, rows: Int[Array, " batch"], leads: Leads = None) -> Targets:
    origin, station, tasks = examples.time[rows], examples.station[rows], examples.tasks
    steps = origin + (jnp.arange(1, examples.horizon + 1)[:, None] if leads is None else leads)
    values = _at_steps(examples.reported, steps, station, np.nan)[..., :tasks]
    changes = ((values - examples.anchor[rows, :tasks]) / examples.scale[rows, :tasks]).swapaxes(1, 2)
    held_out = (origin + 1 < examples.split) & (steps >= examples.split)
    weight = jnp.where(jnp.isnan(changes) | held_out[:, None], 0, examples.weight[rows].T)
    censored = _at_steps(examples.censored, steps, station, 0).swapaxes(1, 2)
    return Targets(jnp.where(weight > 0, changes, 0), censored, weight)


def _at_leads(
    array: Float[Array, "example *feature all"], rows: Array, leads: Leads
) -> Float[Array, "lead batch *feature"]:
    return jnp.moveaxis(array[rows], -1, 0) if leads is None else array[rows, ..., leads - 1]


def ahead(array: Any, time: Any, station: Any, horizon: int, beyond: float) -> Any:
    """A (time, station, task) array of NumPy or JAX at each example's leads, as (example, task, lead)."""
    steps = time + np.arange(1, horizon + 1, dtype=np.int32)[:, None]
    return _at_steps(array, steps, station, beyond).transpose(1, 2, 0)


def _at_steps(array: Any, steps: Int[Any, "step row"], station: Int[Any, " row"], beyond: float) -> Any:
    within = steps.clip(0, len(array) - 1)
    values = array[within, station]
    return values.__array_namespace__().where((within == steps)[..., None], values, beyond)


def _fill(values: Float[Array, "series time batch"], interpolate: bool) -> Float[Array, "series time batch"]:
    """Fill gaps from inside the window, so never from after the origin: hold the last value, or draw a line."""
    steps = jnp.arange(values.shape[1])[:, None]

    def nearest(reverse: bool) -> tuple[Array, Array]:
        """The value and step of the last reading, or of the next. The value is NaN where there is none."""
        if not on_cpu():  # where a loop would launch a kernel for each step
            known = jnp.where(jnp.isnan(values), (len(steps) - 1) * reverse, steps)
            place = (jax.lax.cummin if reverse else jax.lax.cummax)(known, axis=1, reverse=reverse)
            return jnp.take_along_axis(values, place, axis=1), place

        def carry(held: tuple[Array, Array], now: tuple[Array, Array]) -> tuple[Any, Any]:
            gap = jnp.isnan(now[0])
            held = jnp.where(gap, held[0], now[0]), jnp.where(gap, held[1], now[1])
            return held, held

        nothing = jnp.full_like(values[:, 0], jnp.nan), jnp.zeros_like(values[:, 0], steps.dtype)
        _, found = jax.lax.scan(carry, nothing, (values.swapaxes(0, 1), steps), reverse=reverse)
        return found[0].swapaxes(0, 1), found[1].swapaxes(0, 1)

    (before, left), (after, right) = nearest(False), nearest(True)
    filled = before
    if interpolate:
        line = before + (after - before) * (steps - left) / jnp.maximum(right - left, 1)
        filled = jnp.where(jnp.isnan(line), before, line)
    return jnp.nan_to_num(jnp.where(jnp.isnan(filled), after, filled))
