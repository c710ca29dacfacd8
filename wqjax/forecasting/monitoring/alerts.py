"""What has changed since the last check, for `alerts.json` and the exit code."""

import json
from typing import Any

import numpy as np
import pandas as pd

from wqjax.forecasting.warning.verdict import AT_RISK, CLEAR, UNKNOWN, headline

NEW, CLEARED, NEWLY_UNKNOWN = "new", "cleared", "newly unknown"
AT_RISK_CODE, NEWLY_UNKNOWN_CODE = 3, 4
REMEMBERED = ["station", "variable", "tier", "limit", "status", "since"]

Records = list[dict[str, Any]]


def with_changes(risks: pd.DataFrame, earlier: Records, present: pd.Timestamp) -> pd.DataFrame:
    """`earlier` has the last check's `REMEMBERED` columns. A limit that is new takes over from that of its tier."""
    table = pd.DataFrame(earlier, columns=REMEMBERED).astype({"tier": int})
    same_limit, same_tier = (
        risks[keys].merge(table, "left", keys)[["status", "since"]]
        for keys in (["station", "variable", "limit"], ["station", "variable", "tier"])
    )
    found = same_limit.where(same_limit["status"].notna(), same_tier)
    status, previous = risks["status"], found["status"].fillna("").astype("str")
    changes = {
        NEW: (status == AT_RISK) & (previous != AT_RISK),
        CLEARED: (status == CLEAR) & previous.isin([AT_RISK, UNKNOWN]),
        NEWLY_UNKNOWN: (status == UNKNOWN) & previous.isin([AT_RISK, CLEAR]),
    }
    since = pd.to_datetime(found["since"], format="ISO8601").dt.as_unit("us").where(status == previous, present)
    return risks.assign(previous=previous, change=np.select(list(changes.values()), list(changes), ""), since=since)


def exit_code(risks: pd.DataFrame) -> int:
    if (risks["status"] == AT_RISK).any():
        return AT_RISK_CODE
    return NEWLY_UNKNOWN_CODE if (risks["change"] == NEWLY_UNKNOWN).any() else 0


def alerts_of(risks: pd.DataFrame) -> dict[str, Any]:
    return {
        "alerts": as_records(risks[risks["status"] != CLEAR]),
        "cleared": as_records(risks[risks["change"] == CLEARED]),
        "summary": headline(risks),
        "exit_code": exit_code(risks),
    }


def as_records(table: pd.DataFrame) -> Records:
    """As JSON values, with ISO 8601 times and null for what is not known."""
    return list(json.loads(table.to_json(orient="records", date_format="iso", date_unit="s")))
