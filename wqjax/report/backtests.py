"""The report of a backtest."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from wqjax.data.observations import Observations
from wqjax.data.provenance import Provenance
from wqjax.forecasting.outlook import Part
from wqjax.forecasting.results import Results
from wqjax.plots import scores as plots
from wqjax.plots.places import Kind
from wqjax.report.background import background, model_fact, named_by_step, scored_names, with_units
from wqjax.report.network import MOST_DETAILED, Network, places
from wqjax.report.page import Block, Section, bullets, write_page
from wqjax.report.series import charts, some_leads
from wqjax.report.skill import MOST_SENTENCES, SCORES, on_skill, on_warnings, verdict, warning_table, with_limit_names
from wqjax.report.tables import Table
from wqjax.report.wording import described, duration, span
from wqjax.text import counted

KINDS = [
    Kind("Clearly worse than persistence for some variable", "#c62828", "▼", "triangle-down"),
    Kind("No clear difference from persistence", "#5f6b76", "□", "square-open"),
    Kind("Clearly better for some variable, and worse for none", "#1565c0", "●", "circle"),
    Kind("Not tested", "#5f6b76", "✕", "x"),
]
WORSE, UNCLEAR, BETTER, UNTESTED = range(len(KINDS))
MOST_NOTES = 10_000
CALIBRATION = (
    "An 80% interval should hold 80% of the observations. Below the diagonal, intervals are too narrow. "
    "Non-detects and coarse rounding lift a line above it."
)
ONSETS = "A standing breach is easy to foresee. Of the forecasts made while the water still met the limit:"
WARNINGS = (
    "A warning is a chance of 50% or more, and where the model's chance is unknown it gives none. A lower Brier score "
    "is better. Climatology is each station's rate of breaches before the test period."
)


def write_backtest_report(
    results: Results, parts: Sequence[Part], observations: Observations, trained: Provenance, path: Path
) -> None:
    results = with_units(results, [each for part in parts for each in part.dataset.targets])
    forecasts, data, names = results.forecasts, Provenance.of(observations), scored_names(parts)
    metrics, by_lead, by_station, by_group, intervals = (
        named_by_step(getattr(results, name))
        for name in ("metrics", "metrics_by_lead", "metrics_by_station", "metrics_by_group", "intervals")
    )
    limited = [name for name, variable in names.items() if variable in set(results.station_limits.get("variable", ()))]
    drawn = list(dict.fromkeys([*limited, *names]))[:MOST_SENTENCES]
    horizon = max(part.model.encoder.horizon for part in parts)
    stations = sorted(observations.table["station"].unique())
    network = _network(by_station, drawn, places(stations, observations, parts[0].model.static))
    series = charts(results, [part.dataset for part in parts], network.detailed, some_leads(horizon))

    def some(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["variable"].isin(drawn)] if len(table) else table

    detail: list[Block] = []
    if len(some(metrics)):
        fewer = [f"The figures below show {len(drawn)} of the {len(names)} variables; the tables have all."]
        detail = [
            plots.skill(metrics),
            *fewer * (len(drawn) < len(names)),
            *([plots.skill_by_lead(some(by_lead))] if horizon > 1 else []),
            *([plots.skill_by_station(some(by_station))] if len(stations) > 1 else []),
            CALIBRATION,
            plots.calibration(some(intervals)),
            _scores("Scores by steps ahead", by_lead, ["variable", "lead"], "metrics-by-lead.csv"),
            _scores("Scores by station, worst first", by_station.sort_values("skill"), ["station", "variable"]),
            _scores("Scores by group", by_group, ["grouping", "group", "variable"], "metrics-by-group.csv"),
        ]
    verdicts = on_skill(metrics, list(names), limited, by_lead if horizon > 1 else None)
    sections = [
        Section("Does the model beat persistence?", verdicts or ["There were no observations to score."], "Verdict"),
        Section("Did it warn of breaches?", _warnings(results), "Warnings"),
        Section("Where does it do well?", network.overview() if len(stations) > 1 else [], "Overview"),
        Section("Stations", [network.browser(series, "forecasts.csv", some_leads(horizon))], "Find a station"),
        Section("Skill in detail", detail, "Skill"),
        *background(results, parts, data),
    ]
    origins = f"{counted(forecasts['origin'].nunique(), 'origin')}, {span(*forecasts['origin'].agg(['min', 'max']))}"
    reach = " or ".join(duration(each.encoder.horizon, each.encoder.grid.step) for each, _ in parts)
    refits = ", and again during the test" * ("fold" in results.history)
    facts = {
        "Data": described(data),
        "Test": f"Up to {reach} ahead, from {origins}",
        "Model": model_fact(parts, trained, data) + refits,
    }
    write_page(
        f"Backtest of {span(forecasts['time'].min(), forecasts['time'].max())}", facts, sections, path, data.last
    )


def _scores(title: str, scores: pd.DataFrame, keys: list[str], whole: str = "metrics-by-station.csv") -> Table:
    return Table(title, scores.filter([*keys, *SCORES]), folded=True, whole=whole)


def _network(scores: pd.DataFrame, noted: list[str], stations: pd.DataFrame) -> Network:
    """The stations where the model does worst come first. Each has a note on the variables `noted`."""
    numbers = scores.set_index("station")[["skill", "skill_low", "skill_high"]].astype(float).groupby("station")
    worse, better = numbers["skill_high"].min() < 0, numbers["skill_low"].max() > 0
    kinds = pd.Series(UNCLEAR, worse.index).mask(better, BETTER).mask(worse, WORSE)
    table = stations.assign(kind=kinds.reindex(stations.index, fill_value=UNTESTED), skill=numbers["skill"].mean())
    table = table.sort_values(["kind", "skill"], kind="stable")
    notes: dict[str, list[str]] = {name: [] for name in table.index[: min(MOST_DETAILED, MOST_NOTES // len(noted))]}
    telling = scores["variable"].isin(noted) | (scores["skill_high"].astype(float) < 0)
    for score in scores[telling & scores["station"].isin(notes)].to_dict("records"):
        notes[score["station"]].append(f"{score['variable']}: {verdict(score)}.")
    return Network(table, KINDS, notes)


def _warnings(results: Results) -> list[Block]:
    limits = results.station_limits
    if results.horizon_scores.empty:
        return ["No reading could settle a limit."] if len(limits) else []
    onsets = on_warnings(results.onset_scores, limits, "new breaches") or ["There were none."]
    reliability = with_limit_names(results.reliability, limits)
    reliability = reliability[reliability["span"] == "horizon"] if len(reliability) else reliability
    return [
        "Each forecast is one case: did the limit break at any time within its horizon?",
        *bullets(on_warnings(results.horizon_scores, limits)),
        *([ONSETS, *bullets(onsets)] if results.horizon_scores["breaches"].any() else []),
        WARNINGS,
        warning_table("Scores for a breach at any time", results.horizon_scores, limits),
        warning_table("Scores for new breaches", results.onset_scores, limits),
        warning_table("Scores for each step by itself", results.warning_scores, limits),
        Table("Did the chances come true?", reliability.filter(["limit", "n", "stated", "seen"]), folded=True),
    ]
