"""Monitoring data in, a table of indices and classes out."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import pydantic
from jaxtyping import Bool, Float

from wqjax.errors import InputError
from wqjax.indices import ccme, doe, gb3838, oxygen
from wqjax.indices.bands import label, round_half_up
from wqjax.indices.objectives import Objective, Objectives, as_objectives
from wqjax.indices.samples import NonDetects, Reading, Samples, listing
from wqjax.indices.standings import PERIODS
from wqjax.reading import read_observations
from wqjax.settings import Settings

log = logging.getLogger("wqjax")

Flags = dict[str, Bool[np.ndarray, " sample"]]

SCHEME_OF_SETTING = {"rounding": "doe", "water_body": "gb3838", "with_tn": "gb3838", "period": "ccme"}


class IndexSettings(Settings):
    scheme: Literal["doe", "gb3838", "ccme"] = "doe"
    non_detects: NonDetects = "limit"
    use: dict[str, str] = pydantic.Field(default_factory=dict)
    pressure: float = pydantic.Field(default=1.0, ge=oxygen.PRESSURE_RANGE[0], le=oxygen.PRESSURE_RANGE[1])
    rounding: Literal["none", "official"] = "none"
    water_body: gb3838.WaterBody = "river"
    with_tn: bool = False
    period: Literal["year", "quarter", "month", "all"] = "year"


def score(source: Any, scheme: str = "doe", *, objectives: Objectives = (), **options: Any) -> pd.DataFrame:
    """The table of `wqjax.score`. `options` are the other fields of `IndexSettings`."""
    settings = IndexSettings.resolve({"scheme": scheme, **options})
    limits = as_objectives(objectives)
    if scheme == "ccme" and not limits:
        raise InputError('CCME needs your objectives. Add --objective "DO>=5" for each one, or --objectives FILE.')
    if scheme != "ccme" and limits:
        raise InputError("Only CCME takes objectives. Leave them out, or use --scheme ccme.")
    for name in options:
        if (owner := SCHEME_OF_SETTING.get(name, scheme)) != scheme:
            raise InputError(f"--{name.replace('_', '-')} applies to --scheme {owner} only. Leave it out.")
    samples = Samples(read_observations(source), settings.use)
    if scheme == "ccme":
        return score_ccme(samples, limits, settings)
    return score_doe(samples, settings) if scheme == "doe" else score_gb3838(samples, settings)


def doe_readings(samples: Samples, settings: IndexSettings) -> tuple[dict[str, Reading], Flags]:
    """The six inputs of the DOE index, and the reasons why samples lack any."""
    _require_doe_inputs(samples)
    both_oxygens, obstacles = _oxygen(samples, settings)
    readings = {name: both_oxygens.get(name) or samples.measure(name) for name in doe.INPUTS}
    unsolved = {text: flags & readings["DO-sat"].absent for text, flags in obstacles.items()}
    return readings, _gaps(readings) | unsolved


def score_doe(samples: Samples, settings: IndexSettings) -> pd.DataFrame:
    readings, reasons = doe_readings(samples, settings)
    parts = doe.sub_indices(np.column_stack([each.counted(settings.non_detects) for each in readings.values()]))
    official = settings.rounding == "official"
    parts = round_half_up(parts) if official else parts
    index = round_half_up(doe.combine(parts)) if official else doe.combine(parts)
    columns = {
        "index": index,
        "class": label(doe.classify(index), doe.CLASSES),
        "status": label(doe.status(index), doe.STATUSES),
        **dict(zip(doe.SUB_INDICES, parts.T, strict=True)),
        "censored": _bounds(readings),
        "reason": listing(reasons),
    }
    return samples.keys.assign(**columns)


def score_gb3838(samples: Samples, settings: IndexSettings) -> pd.DataFrame:
    graded = gb3838.graded_indicators(settings.water_body, settings.with_tn)
    both_oxygens, _ = _oxygen(samples, settings)
    limited = gb3838.class_limits("I", settings.water_body)
    readings = {name: both_oxygens.get(name) or samples.measure(name) for name in limited}
    grades = {
        name: gb3838.grade(name, _beyond_bounds(reading, settings.non_detects), settings.water_body)
        for name, reading in readings.items()
    }
    saturation = _beyond_bounds(both_oxygens["DO-sat"], settings.non_detects)
    grades["DO"][saturation >= gb3838.CLASS_I_SATURATION] = 0
    present = [name for name in limited if (grades[name] >= 0).any() or readings[name].impossible.any()]
    deciders = [name for name in graded if name in present]
    if not set(deciders) - {"pH"}:
        raise _lacking(samples, f"GB 3838 needs at least one of {', '.join(graded[1:])}")
    log.info("Graded on %s.", ", ".join(deciders))

    worst = np.max([grades[name] for name in deciders], axis=0)
    # A pH within range passes every class, so by itself it says nothing about which.
    ungraded = (worst <= 0) & np.all([grades[name] < 0 for name in graded if name != "pH"], axis=0)
    worst[ungraded] = -1
    gaps = _gaps({name: readings[name] for name in deciders})
    gaps["no DO"] = gaps.get("no DO", False) & (grades["DO"] < 0)
    columns: dict[str, Any] = {
        "index": pd.Series(worst + 1, dtype="Int64").mask(ungraded),
        "class": label(worst, gb3838.GRADES),
        "deciding": listing({name: (grades[name] == worst) & (worst > 0) for name in deciders}),
        **{f"class_{name}": label(grades[name], gb3838.GRADES) for name in present},
        "censored": _bounds({name: readings[name] for name in present}),
        "reason": listing(gaps),
    }
    return samples.keys.assign(**columns)


def score_ccme(samples: Samples, objectives: Sequence[Objective], settings: IndexSettings) -> pd.DataFrame:
    excursions: dict[str, Float[np.ndarray, " sample"]] = {}
    flags: dict[str, Any] = {}
    for objective in objectives:
        variable = samples.find(objective.variable)
        name, unit = variable.name, objective.unit or variable.unit
        reading = samples.read(variable, unit)
        lower = -np.inf if objective.lower is None else objective.lower
        upper = np.inf if objective.upper is None else objective.upper
        if min(end for end in (objective.lower, objective.upper) if end is not None) < 0:
            raise InputError(f"CCME divides by its objectives, so that of {name!r} cannot be below zero. Leave it out.")
        ends = [f"{word} {end:g}" for word, end in (("at least", lower), ("at most", upper)) if np.isfinite(end)]
        log.info("Objective for %s: %s.", name, f"{' and '.join(ends)} {unit or ''}".strip())
        excursion = ccme.excursions(reading.counted(settings.non_detects), lower, upper)
        # A minimum and a maximum given apart are still one test.
        excursions[name] = np.maximum(excursion, excursions.get(name, 0))
        for text, raised in {
            f"{name} has non-detects": reading.censored < 0,
            f"{name} has a detection limit above its objective": (reading.censored < 0) & (reading.values > upper),
            f"{name} has > bounds": reading.censored > 0,
            f"{name} has impossible values, left out": reading.impossible,
            f"{name} fails across a zero, so F3 is 100": np.isinf(excursion),
        }.items():
            flags[text] = raised | flags.get(text, False)

    stations, times = samples.keys["station"], samples.keys["time"]
    if settings.period == "all":
        groups = [stations, times.groupby(stations).transform("min")]
    else:
        groups = [stations, times.dt.to_period(PERIODS[settings.period].code).dt.start_time]
    tests = pd.DataFrame(excursions)
    table = ccme.summarise(tests, groups)
    notes = pd.DataFrame(flags).groupby(groups).any()
    notes[f"fewer than {ccme.MIN_VARIABLES} variables sampled {ccme.MIN_SAMPLES} times"] = ~table.pop("enough")
    return table.reset_index().assign(failed=listing((tests > 0).groupby(groups).any()), note=listing(notes))


def _oxygen(samples: Samples, settings: IndexSettings) -> tuple[dict[str, Reading], Flags]:
    """Oxygen in mg/L and as saturation, each filled in from the other, and what stops that in each sample."""
    amount, saturation = samples.measure("DO"), samples.measure("DO-sat")
    temperature, salinity = samples.measure("temperature"), samples.measure("salinity")
    salt = np.nan_to_num(salinity.counted("zero"))
    full = oxygen.solubility(temperature.values, salt, settings.pressure)
    readings = {
        "DO": amount.otherwise(saturation._replace(values=saturation.values * full / 100)),
        "DO-sat": saturation.otherwise(amount._replace(values=100 * amount.values / full)),
    }
    obstacles = {
        "no temperature to work it out from DO": ~amount.absent & temperature.absent,
        "temperature or salinity outside the range of the solubility formula": ~temperature.absent & np.isnan(full),
    }
    return readings, obstacles


def _require_doe_inputs(samples: Samples) -> None:
    lacking = [name for name in doe.INPUTS if not samples.holding(name)]
    if "DO-sat" in lacking and samples.holding("DO") and samples.holding("temperature"):
        lacking.remove("DO-sat")
    if not lacking:
        return
    hints = {
        "DO-sat": " (oxygen as % saturation, or in mg/L with the temperature)",
        "COD": " (the permanganate index, CODMn, is another test and cannot stand in)" * bool(samples.holding("CODMn")),
    }
    raise _lacking(samples, "The DOE index needs " + ", ".join(name + hints.get(name, "") for name in lacking))


def _lacking(samples: Samples, need: str) -> InputError:
    columns = ", ".join(variable.name for variable in samples.variables)
    return InputError(f"{need}. The data has: {columns}. If one of these is it, add --use INDICATOR=COLUMN.")


def _beyond_bounds(reading: Reading, non_detects: NonDetects) -> Float[np.ndarray, " sample"]:
    """Values with each bound moved a hair's breadth its own way: `>10` does not meet a limit of 10."""
    values = reading.counted(non_detects)
    return np.nextafter(values, values + reading.censored)


def _bounds(readings: Mapping[str, Reading]) -> pd.Series:
    signs = {"<": -1, ">": 1}
    return listing({name + text: each.censored == signs[text] for name, each in readings.items() for text in signs})


def _gaps(readings: Mapping[str, Reading]) -> Flags:
    absent = {f"no {name}": each.absent & ~each.impossible for name, each in readings.items()}
    return absent | {f"impossible {name}": each.impossible for name, each in readings.items()}
