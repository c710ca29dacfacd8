"""Decides whether each station is at risk of breaking each limit, clear, or unknown. An all-clear needs evidence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wqjax.data import Variable, quality
from wqjax.forecasting.prediction import Prediction, rounded
from wqjax.forecasting.warning.doubts import ALARM, BLINDING, MISDATED, SILENT
from wqjax.forecasting.warning.limits import Limit, by_task
from wqjax.text import counted, some_of, time_text

AT_RISK, UNKNOWN, CLEAR = STATUSES = "at risk", "unknown", "clear"
POSSIBLE = 0.1
MOST_NAMES = 12
COLUMNS = ["station", "variable", "limit", "status", "reason", "p_breach", "time", "forecast", "likely_from"]
EVIDENCE = dict.fromkeys(["p_breach", "forecast", "doubts", "latest", "breaking"], "float64")
EVIDENCE |= dict.fromkeys(["time", "likely_from"], "datetime64[us]")


def risk_table(
    predictions: Sequence[Prediction],
    limits: Mapping[Variable, Limit],
    stations: Sequence[str],
    coverage: pd.DataFrame,
) -> pd.DataFrame:
    """A row for every station and limit, the gravest first. `coverage` has each series' `last_reading`."""
    if not limits:
        return pd.DataFrame()
    tables = [verdicts(predictions, variable, limit, stations, coverage) for variable, limit in limits.items()]
    table = pd.concat(tables, ignore_index=True).sort_values("p_breach", ascending=False, kind="stable")
    return table.sort_values("status", key=lambda each: each.map(STATUSES.index), kind="stable", ignore_index=True)


def verdicts(
    predictions: Sequence[Prediction], variable: Variable, limit: Limit, stations: Sequence[str], coverage: pd.DataFrame
) -> pd.DataFrame:
    """One limit's status at each of `stations`, and the reason wherever the chance alone does not explain it."""
    found = [
        _evidence(each, task, limit) for each in predictions for task in by_task({variable: limit}, each.variables)
    ]
    table = pd.concat(found or [pd.DataFrame(columns=list(EVIDENCE)).astype(EVIDENCE)])
    table = table.reindex(pd.Index(list(stations), dtype="str", name="station"))
    last = coverage[coverage["variable"] == variable.name].set_index("station")["last_reading"].reindex(table.index)
    doubts = table["doubts"].fillna(SILENT).to_numpy(int)
    breaking, chance = table["breaking"].eq(True), table["p_breach"]

    at_risk = (chance >= ALARM) | (breaking & (doubts & BLINDING == 0))
    status = np.select([at_risk, chance.isna()], [AT_RISK, UNKNOWN], CLEAR)

    latest = table["latest"].map("{:g}".format).astype("str")
    reasons: list[tuple[Any, Any]] = [
        (doubts & MISDATED > 0, "its latest readings are dated long after all others"),
        (last.isna(), "the data has no usable reading of it" + " at this station" * bool(last.notna().any())),
        (doubts & SILENT > 0, "no usable reading since " + last.map(time_text).astype("str")),
        (doubts & quality.DROPPED > 0, "its latest reading was dropped: " + quality.reasons(doubts)),
        (doubts > 0, "its latest reading, " + latest + ", is doubtful: " + quality.reasons(doubts)),
        (chance.isna() & ~breaking, "its readings are mostly < or > bounds that do not settle the limit"),
    ]
    doubt = pd.Series("", table.index, "str").case_when(reasons)
    breach = pd.Series("", table.index, "str").case_when(
        [
            (breaking & (doubt != ""), "; when last read, it broke the limit"),
            (breaking & ~(chance >= ALARM), "its latest reading, " + latest + ", breaks the limit"),
        ]
    )
    table = table.assign(variable=variable.name, limit=str(limit), status=status, reason=doubt + breach)
    return table.reset_index()[COLUMNS]


def headline(risks: pd.DataFrame) -> str:
    """Counts stations by their gravest status, and names the unknown before it calls any clear."""
    gravest = risks.drop_duplicates("station")
    at_risk, unknown, clear = (list(gravest["station"][gravest["status"] == each]) for each in STATUSES)
    total, sentences = counted(len(gravest), "station"), []
    if at_risk:
        sentences.append(f"At risk of breaking a limit: {len(at_risk):,} of {total} ({some_of(at_risk, MOST_NAMES)}).")
    if unknown:
        sentences.append(f"Unknown, so not clear: {len(unknown):,} of {total} ({some_of(unknown, MOST_NAMES)}).")
    if partly := risks["station"][(risks["status"] == UNKNOWN) & risks["station"].isin(at_risk)].nunique():
        sentences.append(f"Another limit is unknown at {partly:,} of those at risk.")
    possible = list(gravest["station"][(gravest["status"] == CLEAR) & (gravest["p_breach"] >= POSSIBLE)])
    though = f", though {len(possible):,} may break one, with a chance of {POSSIBLE:.0%} or more"
    though = f"{though} ({some_of(possible, MOST_NAMES)})" if possible else ""
    return " ".join([*sentences, f"Clear of every limit: {len(clear):,} of {total}{though}."])


def _evidence(prediction: Prediction, task: int, limit: Limit) -> pd.DataFrame:
    """By station: the riskiest lead, the first that is likely to break the limit, and the latest reading."""
    chances, latest = limit.chances(prediction, task), prediction.recent.of_task(task).latest()
    worst, likely, known = np.nan_to_num(chances).argmax(axis=1), chances >= ALARM, ~np.isnan(chances[:, 0])
    rows, breach = np.arange(len(worst)), limit.breaches(latest)[:, 0] == 1
    shown = np.where(limit.broken_by(latest.lowest), latest.lowest, latest.highest)
    columns = {
        "p_breach": chances[rows, worst],
        "time": prediction.grid.times_at(prediction.origin + worst + 1).where(known),
        "forecast": np.where(known, prediction.quantile(0.5)[rows, task, worst], np.nan),
        "likely_from": prediction.grid.times_at(prediction.origin + likely.argmax(axis=1) + 1).where(
            likely.sum(axis=1) > 0
        ),
        "doubts": prediction.doubts[:, task],
        "latest": rounded(np.where(breach, shown[:, 0], latest.values[:, 0])),
        "breaking": breach,
    }
    return pd.DataFrame(columns, np.array(prediction.stations)[prediction.station])[prediction.reporting[:, task]]
