"""The report of a forecast, and of the monitor's routine."""

from pathlib import Path

import pandas as pd

from wqjax.data.observations import Observations
from wqjax.data.provenance import Provenance
from wqjax.forecasting.monitoring.results import MonitorResults
from wqjax.forecasting.outlook import Outlook
from wqjax.forecasting.results import Results
from wqjax.report.background import background, model_fact, named_by_step, scored_names, with_units
from wqjax.report.network import places
from wqjax.report.page import Block, Section, bullets, write_page
from wqjax.report.risks import network_of, risk_sections, with_kinds
from wqjax.report.series import charts
from wqjax.report.skill import on_skill, on_warnings, warning_table
from wqjax.report.tables import Table
from wqjax.report.wording import ago, day_or_time, described, percent, span

ISSUED = "These are the scores of forecasts as they were issued, against the readings that have come in since."
UNVALIDATED = (
    "No rows were kept for validation, so the model is untested, and its intervals and chances are uncalibrated."
)


def write_forecast_report(
    results: Results, outlook: Outlook, observations: Observations, trained: Provenance, path: Path
) -> None:
    """`trained` is what the model was fitted to. A monitor's results also give its changes and its track record."""
    forecasts, parts, data = results.forecasts, outlook.parts, Provenance.of(observations)
    results = with_units(results, outlook.targets)
    risks, stations = with_kinds(results.risks), sorted({*outlook.stations, *results.risks.get("station", ())})
    network = network_of(results, risks, places(stations, observations, parts[0].model.static))
    names = scored_names(parts)
    limited = [name for name, variable in names.items() if variable in set(risks.get("variable", ()))]
    series = charts(results, [part.dataset for part in parts], network.detailed)
    validation = on_skill(named_by_step(results.validation), list(names), limited)
    sections = [
        *risk_sections(risks, forecasts, network),
        Section("Likely GB 3838 class", _classes(results.classes), "Classes"),
        Section("Stations", [network.browser(series, "forecasts.csv")], "Find a station"),
        Section("Did the earlier forecasts come true?", _track_record(results, list(names), limited), "Track record"),
        Section(
            "Does the model beat persistence on validation?",
            [_age(trained, outlook.present), *validation] if validation else [UNVALIDATED],
            "Skill",
        ),
        *background(results, parts, data),
    ]
    sample = day_or_time(outlook.present)
    origins = " and ".join(map(day_or_time, sorted(forecasts["origin"].unique()))) or sample
    facts = {
        "Data": described(data),
        "Origin": f"{origins}, the last sample"
        if origins == sample
        else f"{origins}, where the last step ends. The last sample is of {sample}",
        "Model": model_fact(parts, trained, data),
    }
    if outlook.now:
        facts["Origin"] += f". Silence is counted up to {day_or_time(outlook.now)}"
    times = forecasts["time"]
    title = f"Forecast for {span(times.min(), times.max())}" if len(times) else "No forecast: every sensor has failed"
    write_page(title, facts, sections, path, outlook.present)


def _age(trained: Provenance, present: pd.Timestamp) -> str:
    text = f"These scores are from the last part of the training data, which ends on {day_or_time(trained.last)}."
    if since := ago(trained.last, present, "that"):
        text += f" The last sample is of {day_or_time(present)}{since}, and they say nothing of the time between."
    return text


def _classes(classes: pd.DataFrame) -> list[Block]:
    if classes.empty:
        return []
    worst = classes.sort_values(["class", "probability"], ascending=False).drop_duplicates("station")
    shown = worst.assign(chance=worst["probability"].map(percent))
    table = shown[["station", "time", "class", "chance", "deciding", "missing"]]
    return [
        "Where an indicator is missing, the true class may be worse.",
        Table("Each station at its worst step, worst first", table, whole="classes.csv"),
    ]


def _track_record(results: Results, names: list[str], limited: list[str]) -> list[Block]:
    if not isinstance(results, MonitorResults):
        return []
    scores, warnings, fits = named_by_step(results.track_record), results.warning_record, results.fits
    return [
        ISSUED if len(scores) else "No issued forecast has met its reading yet.",
        *on_skill(scores, names, limited),
        *bullets(on_warnings(warnings, results.station_limits)),
        warning_table("Scores of the warnings", warnings, results.station_limits),
        Table("When the model was fitted and why, newest first", fits[::-1]),
    ]
