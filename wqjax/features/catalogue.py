"""Every feature, by name. A saved model lists those that it reads, so a name must keep its meaning for good.

A number in a name is a span or a lag in steps. Factors and offsets bring a feature near the range from -1 to 1.
"""

import difflib
import fnmatch
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from wqjax.errors import InputError
from wqjax.features import gappy
from wqjax.features.past import Past
from wqjax.features.seasons import PATH_NAMES

Features = dict[str, Callable[[Past], np.ndarray]]


def _each(name: str, values: Iterable[int], feature: Callable[[int, Past], np.ndarray]) -> Features:
    return {name.format(value): partial(feature, value) for value in values}


def _log_size(size: np.ndarray) -> np.ndarray:
    return np.log(gappy.filled(size, 1.0) + 0.1)


def _tempered(guide: np.ndarray) -> np.ndarray:
    """A guide to a level of long ago, drawn in where it is far: a series that crept away seldom jumps back."""
    return np.asarray(2 * np.arcsinh(guide / 2))


def _unrest(span: int, past: Past) -> np.ndarray:
    return _log_size(past.recent.change_size(span))


def _daily_autocorrelation(span: int, past: Past) -> np.ndarray:
    cycle = past.timeline.cycle
    return 3 * past.recent.autocorrelation(span, round(cycle.steps) if cycle.daily else span)


def _seasonal_path(path: str, leads: int | slice, past: Past) -> np.ndarray:
    changes = past.seasonal[0][:, :, PATH_NAMES.index(path), leads]
    return _tempered(changes) if path.endswith("level") else changes


def _seasonal_guide(path: str, past: Past) -> np.ndarray:
    return _seasonal_path(path, slice(past.timeline.horizon), past)


def _seasonal_summary(path: str, lead: int, past: Past) -> np.ndarray:
    return np.arcsinh(_seasonal_path(path, lead - 1, past))


def _linear_bias(span: int, past: Past) -> np.ndarray:
    return np.arcsinh(past.linear.recent_errors[..., :span].sum(axis=-1) / span**0.5)


def _linear_error_size(span: int, past: Past) -> np.ndarray:
    return _log_size(np.abs(past.linear.recent_errors[..., :span]).clip(max=10).mean(axis=-1))


def _lingering(past: Past) -> np.ndarray:
    levels = past.coming_levels.copy()
    for lead in range(1, levels.shape[-1]):
        levels[..., lead] = (levels[..., lead - 1] + levels[..., lead]) / 2
    return levels


def _covariate_level(past: Past) -> np.ndarray:
    scaling, tasks = past.timeline.scaling, past.timeline.tasks
    return np.arcsinh((past.covariate - scaling.centre[tasks:]) / scaling.spread[tasks:])


# (example, task): how a series has been behaving.
CONTEXT: Features = {
    **_each("median_{}", (3, 6, 12, 30, 120), lambda span, past: np.arcsinh(past.recent.quantile(span))),
    **_each("low_{}", (30, 120), lambda span, past: np.arcsinh(past.recent.quantile(span, 0.1))),
    **_each("high_{}", (30, 120), lambda span, past: np.arcsinh(past.recent.quantile(span, 0.9))),
    **_each("change_size_{}", (1, 3, 6, 24), _unrest),
    **_each("median_change_size_{}", (6, 12, 30, 120), lambda n, past: _log_size(past.recent.median_change_size(n))),
    **_each("scatter_{}", (6, 12, 30), lambda span, past: _log_size(past.recent.scatter(span))),
    **_each("autocorrelation_{}", (24, 120), lambda span, past: 3 * past.recent.autocorrelation(span, 1)),
    "second_autocorrelation_120": lambda past: 3 * past.recent.autocorrelation(120, 2),
    **_each("daily_autocorrelation_{}", (24, 120), _daily_autocorrelation),
    "drift_3_in_30": lambda past: 3 * past.recent.drift(30, 3),
    **_each("drift_{}_in_120", (2, 6), lambda lag, past: 3 * past.recent.drift(120, lag)),
    "age": lambda past: np.log1p(past.recent.age),
    "scarcity": lambda past: 1 / np.sqrt(past.recent.readings(120) + 1),
    "repeats_24": lambda past: 2 * past.recent.share_repeated(24),
    **_each("gaps_{}", (12, 30, 120), lambda span, past: 2 - 2 * past.recent.readings(span) / span),
    **_each("share_above_{}", (12, 120), lambda span, past: 1.5 * past.recent.share_above(span)),
    **_each("share_rising_{}", (4, 12), lambda span, past: 1.5 * past.recent.share_rising(span)),
    **{f"{path}_at_{lead}": partial(_seasonal_summary, path, lead) for path in PATH_NAMES for lead in (1, 3)},
    "earlier_cycles": lambda past: np.sqrt(past.seasonal[1]) / 3,
    "is_sub_daily": lambda past: np.full_like(past.recent.scale, past.timeline.cycle.daily),
    "step_length": lambda past: np.full_like(past.recent.scale, np.log(past.timeline.cycle.step_days) / 3),
    "history_length": lambda past: np.log1p(past.block.readings[past.time, past.within]) / 2 - 2.5,
    **_each("linear_error_{}", (1, 2, 3), lambda lag, past: np.arcsinh(past.linear.recent_errors[..., lag - 1])),
    **_each("linear_bias_{}", (8, 32), _linear_bias),
    **_each("linear_error_size_{}", (3, 8, 32), _linear_error_size),
}
# (example, task): where it stands among the other stations and variables.
NETWORK: Features = {
    "level": lambda past: np.arcsinh((past.recent.anchor - past.centre) / past.spread),
    "scale": lambda past: np.log(past.recent.scale / past.usual_change),
    "distance_from_zero": lambda past: np.arcsinh(np.abs(past.recent.anchor) / past.recent.scale) / 2 - 1,
    **_each("network_change_{}", (1, 4), lambda steps, past: np.arcsinh(2 * past.network_change(steps))),
    "network_season_at_1": lambda past: np.arcsinh(past.network_season[..., 0]),
    **_each(
        "station_change_size_{}",
        (1, 3, 6, 24),
        lambda span, past: np.broadcast_to(_unrest(span, past).mean(axis=1, keepdims=True), past.recent.scale.shape),
    ),
}
# (example, column): the same for every task. Those of covariates have a column for each.
CALENDAR: Features = {
    "calendar_sine": lambda past: np.sin(2 * np.pi * past.timeline.phase[past.time, None]),
    "calendar_cosine": lambda past: np.cos(2 * np.pi * past.timeline.phase[past.time, None]),
}
COVARIATES: Features = {
    "covariate_level": _covariate_level,
    "covariate_is_stale": lambda past: np.isnan(past.covariate),
}
COMING: Features = {
    "coming_move_at_1": lambda past: np.arcsinh(past.coming_moves[..., 0]),
    "coming_mean_level": lambda past: np.arcsinh(past.coming_levels.mean(axis=-1)),
    "coming_gaps": lambda past: np.isnan(past.coming).mean(axis=-1),
}

# Guides are simple forecasts, which a network weighs. (example, task): a level to return to, at any lead.
LEVELS: Features = {
    **_each("to_median_{}", (3, 6), lambda span, past: past.recent.quantile(span)),
    **_each("to_median_{}", (12, 30, 120), lambda span, past: _tempered(past.recent.quantile(span))),
    "to_fast_average": lambda past: past.recent.smoothed(0.5),
    "to_slow_average": lambda past: past.recent.smoothed(0.8),
    **_each("to_lag_{}", (1, 2), lambda lag, past: past.recent.offsets[..., lag]),
    "linear_bias": lambda past: past.linear.recent_errors[..., :8].mean(axis=-1),
}
# (example, task, lead)
PATHS: Features = {
    "linear_forecast": lambda past: past.linear.changes,
    **{path: partial(_seasonal_guide, path) for path in PATH_NAMES},
    "network_season": lambda past: past.network_season,
}
# (example, known covariate, lead)
COMING_PATHS: Features = {
    "coming_move": lambda past: past.coming_moves,
    "coming_level": lambda past: past.coming_levels,
    "coming_lingering_level": _lingering,
}
# (example, task, lead): how far to trust the guides at each lead.
CUES: Features = {
    "linear_usual_error": lambda past: np.log(past.linear.usual_error + 0.03),
    "linear_skill": lambda past: 3 * np.log(past.linear.persistence_error / past.linear.usual_error),
}

# The groups that make each field of `Examples`.
FIELDS = {
    "context": CONTEXT,
    "network": NETWORK,
    "common": CALENDAR | COVARIATES | COMING,
    "levels": LEVELS,
    "paths": PATHS,
    "coming": COMING_PATHS,
    "cues": CUES,
}
ALL = tuple(name for features in FIELDS.values() for name in features)


def among(features: Features, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in features]


def need_autoregression(names: Iterable[str]) -> bool:
    return any(name.startswith("linear_") for name in names)


def known_features(names: Sequence[str]) -> tuple[str, ...]:
    """A name may hold `*`. One that starts with `-` is left out: of those before it or, if it is the first, of all."""
    chosen = list(ALL) if names and names[0].startswith("-") else []
    for name in names:
        if not (matches := fnmatch.filter(ALL, name.removeprefix("-"))):
            guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, ALL, 1))
            raise InputError(f"there is no feature {name!r} in this version of wqjax.{guess}")
        chosen = [each for each in chosen if each not in matches] + matches * (not name.startswith("-"))
    return tuple(chosen)
