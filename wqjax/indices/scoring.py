"""Monitoring data in, a table of indices and classes out."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import pydantic
from jaxtyping import Bool, Float

from wqjax.data.observations import without_depth
from wqjax.data.vocabulary import DISSOLVED
from wqjax.errors import InputError
from wqjax.indices import ccme, doe, gb3838, oxygen
from wqjax.indices.bands import label, round_half_up
from wqjax.indices.objectives import Objective, Objectives, as_objectives
from wqjax.indices.samples import NonDetects, Reading, Samples, listing, pooled, reading_for
from wqjax.indices.standings import PERIODS
from wqjax.reading import read_observations
from wqjax.settings import Settings

log = logging.getLogger("wqjax")

Flags = dict[str, Bool[np.ndarray, " sample"]]

NOT_MEASURED = "not measured: "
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
    samples = Samples(read_observations(source, beneath=reading_for(settings.use)), settings.use)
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
    readings = {name: both_oxygens.get(name) or _item(samples, name, name in graded) for name in limited}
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

    # A toxicant that was not found is no sign of a worse class, however coarse the laboratory's limit.
    unsure = {name: (readings[name].censored < 0) & (grades[name] > 0) for name in deciders if name in gb3838.TOXICANTS}
    counted = {name: np.where(unsure.get(name, False), -1, grades[name]) for name in deciders}
    worst = np.max(list(counted.values()), axis=0)
    # A pH within range passes every class, so by itself it says nothing about which.
    ungraded = (worst <= 0) & np.all([counted[name] < 0 for name in deciders if name != "pH"], axis=0)
    worst[ungraded] = -1
    gaps = _gaps({name: readings[name] for name in deciders})
    gaps["no DO"] = gaps.get("no DO", False) & (grades["DO"] < 0)
    gaps |= {
        f"{name} below too high a detection limit": flags & (grades[name] > worst) for name, flags in unsure.items()
    }
    if absent := ", ".join(name for name in graded if name not in present):
        log.info("Not in the data, so the true class may be worse: %s.", absent)
        gaps[NOT_MEASURED + absent] = np.ones(len(samples), bool)
    columns: dict[str, Any] = {
        "index": pd.Series(worst + 1, dtype="Int64").mask(ungraded),
        "class": label(worst, gb3838.GRADES),
        "deciding": listing({name: (counted[name] == worst) & (worst > 0) for name in deciders}),
        **{f"class_{name}": label(grades[name], gb3838.GRADES) for name in present},
        "censored": _bounds({name: readings[name] for name in present}),
        "reason": listing(gaps),
    }
    return samples.keys.assign(**columns)


def _item(samples: Samples, name: str, sets_class: bool) -> Reading:
    """One of the standard's items. A toxicant's dissolved part, which the whole cannot be less than, fills its gaps."""
    try:
        reading = samples.measure(name)
    except InputError:
        if sets_class:
            raise
        return Reading.empty(len(samples))
    return reading.otherwise(samples.measure(name + DISSOLVED)) if name in gb3838.TOXICANTS else reading


def score_ccme(samples: Samples, objectives: Sequence[Objective], settings: IndexSettings) -> pd.DataFrame:
    # A station's samples of one day are one visit, and their mean one test.
    by_visit = samples.keys.groupby(["station", samples.keys["time"].dt.normalize()])
    visit, visits = by_visit.ngroup().to_numpy(), by_visit["time"].min().droplevel(1).reset_index()
    stations, times = visits["station"], visits["time"]
    excursions: dict[str, Float[np.ndarray, " visit"]] = {}
    flags: dict[str, Any] = {}
    for objective, applies in zip(objectives, _where_they_apply(objectives, samples, stations), strict=True):
        variable = samples.find(objective.variable)
        name, unit = variable.name, objective.unit or variable.unit
        lower = -np.inf if objective.lower is None else objective.lower
        upper = np.inf if objective.upper is None else objective.upper
        if min(end for end in (objective.lower, objective.upper) if end is not None) < 0:
            raise InputError(f"CCME divides by its objectives, so that of {name!r} cannot be below zero. Leave it out.")
        ends = [f"{word} {end:g}" for word, end in (("at least", lower), ("at most", upper)) if np.isfinite(end)]
        where = f" at {objective.station}" * bool(objective.station)
        log.info("Objective for %s%s: %s.", name, where, f"{' and '.join(ends)} {unit or ''}".strip())
        reading = samples.read(variable, unit)
        too_coarse = (reading.censored < 0) & (reading.values > upper)
        values = np.where(too_coarse, upper, reading.counted(settings.non_detects))
        tests = pooled(pd.DataFrame({"value": values, "sign": reading.censored}), [visit])
        means = tests["value"].to_numpy()
        beyond = np.nextafter(means, means + tests["sign"].clip(0).to_numpy())
        excursion = np.where(applies, ccme.excursions(beyond, lower, upper), np.nan)
        # A minimum and a maximum given apart are still one test.
        excursions[name] = np.fmax(excursion, excursions.get(name, np.nan))
        for text, raised in {
            f"{name} has non-detects": reading.censored < 0,
            f"{name} has a detection limit above its objective": too_coarse,
            f"{name} has > bounds": reading.censored > 0,
            f"{name} has impossible values, left out": reading.impossible,
            f"{name} fails across a zero, so F3 is 100": np.isinf(excursion)[visit],
        }.items():
            flags[text] = ((np.bincount(visit, raised) > 0) & applies) | flags.get(text, False)

    if settings.period == "all":
        groups = [stations, times.groupby(stations).transform("min")]
    else:
        groups = [stations, times.dt.to_period(PERIODS[settings.period].code).dt.start_time]
    tests = pd.DataFrame(excursions)
    table = ccme.summarise(tests, groups)
    notes = pd.DataFrame(flags).groupby(groups).any()
    notes[f"fewer than {ccme.MIN_VARIABLES} variables sampled {ccme.MIN_SAMPLES} times"] = ~table.pop("enough")
    return table.reset_index().assign(failed=listing((tests > 0).groupby(groups).any()), note=listing(notes))


def _where_they_apply(
    objectives: Sequence[Objective], samples: Samples, stations: pd.Series
) -> list[Bool[np.ndarray, " visit"]]:
    """A station's own objectives, which hold at all its depths, take the place of those for every station."""
    codes, labels = pd.factorize(stations)
    places = labels.map(without_depth)
    own = [np.asarray((labels == each.station) | (places == each.station)) for each in objectives]
    names = [samples.find(each.variable).name for each in objectives]
    taken = {name: np.zeros(len(labels), bool) for name in names}
    for each, name, found in zip(objectives, names, own, strict=True):
        taken[name] |= found
        if each.station and not found.any():
            log.warning("The data has no station %r, so its objective for %s tests nothing.", each.station, name)
    return [
        (found if each.station else ~taken[name])[codes]
        for each, name, found in zip(objectives, names, own, strict=True)
    ]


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
