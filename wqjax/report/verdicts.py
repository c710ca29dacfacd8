"""What a forecast or backtest found, in plain words."""

from collections.abc import Sequence

import pandas as pd

from wqjax.forecasting.warning.limits import Limit
from wqjax.forecasting.warning.verdict import AT_RISK, CLEAR, MOST_NAMES, UNKNOWN, headline
from wqjax.report.page import Block, bullets, folded, number, percent
from wqjax.text import counted, some_of, time_text

MOST_SENTENCES = 5
RISK_HEADINGS = {
    "station": "Station",
    "variable": "Variable",
    "limit": "Breach",
    "status": "Status",
    "reason": "Reason",
    "p_breach": "Highest chance",
    "time": "On",
    "forecast": "Forecast then",
    "likely_from": "Likely from",
}
PERSISTENCE = 'Persistence is the forecast "same as last time". Ranges are 90% intervals.'


def on_limits(risks: pd.DataFrame, limits: Sequence[Limit]) -> list[Block]:
    if not limits:
        return ['No limit was given. Add one, such as --limit "DO>=5", to see which stations may break it.']
    breaches = {each.variable.name: f"{_breach(each)} {each.variable.unit or ''}".strip() for each in limits[::-1]}
    risks = risks.assign(limit=risks["variable"].map(breaches))
    at_risk, unknown, clear = (risks[risks["status"] == status] for status in (AT_RISK, UNKNOWN, CLEAR))
    table = risks.assign(p_breach=risks["p_breach"].map(percent, na_action="ignore")).rename(columns=RISK_HEADINGS)
    blind_spots = [
        f"{variable} is unknown at {some_of(list(rows['station']), MOST_NAMES)}: {reason}."
        for (variable, reason), rows in unknown.groupby(["variable", "reason"], sort=False)
    ]
    sentences = [*(_warning(row) for _, row in at_risk.head(MOST_SENTENCES).iterrows()), *blind_spots[:MOST_SENTENCES]]
    if at_risk.empty and len(clear):
        sentences.append(f"The closest of the clear is {_warning(clear.iloc[0])}")
    blocks: list[Block] = [headline(risks), bullets(sentences)]
    for rows in (at_risk, unknown, clear):
        if len(rows):
            blocks += folded(f"{rows['status'].iloc[0].capitalize()}: {len(rows):,} series", table.loc[rows.index])
    return blocks


def on_skill(scores: pd.DataFrame, names: Sequence[str]) -> list[Block]:
    """A verdict for each of the variables `names`, the worst first."""
    if scores.empty:
        return []
    ordered = scores.sort_values("skill", kind="stable")
    verdicts = [f"{row['variable']}: {_verdict(row)}." for _, row in ordered.iterrows()]
    scored, better = set(scores["variable"]), (scores["skill_low"].astype(float) > 0).sum()
    verdicts += [f"{name}: there were no observations to score." for name in names if name not in scored]
    return [
        f"It is clearly better for {better} of {counted(len(names), 'variable')}. {PERSISTENCE}",
        bullets(verdicts),
    ]


def _breach(limit: Limit) -> str:
    sides = zip(("below", "above"), limit.usual[:2], strict=True)
    return " or ".join(f"{side} {end:g}" for side, end in sides if end is not None)


def _warning(risk: pd.Series) -> str:
    if pd.isna(risk["p_breach"]):
        return f"{risk['station']}, {risk['variable']}: {risk['reason']}."
    chance = f"{percent(risk['p_breach'])} chance of {risk['variable']} {risk['limit']} on {time_text(risk['time'])}"
    sooner = f", and likely from {time_text(risk['likely_from'])}" if risk["likely_from"] < risk["time"] else ""
    reason = f"; {risk['reason']}" if risk["reason"] else ""
    return f"{risk['station']}: {chance} (forecast {number(risk['forecast'])}){sooner}{reason}."


def _verdict(score: pd.Series) -> str:
    skill, low, high = score[["skill", "skill_low", "skill_high"]].astype(float)
    if pd.isna(skill):
        return "it never changed, so persistence cannot be beaten"
    if abs(skill) < 0.0005:
        return "the same error as persistence"
    amount = f"{abs(skill):.1%} {'less' if skill > 0 else 'more'} error"
    if pd.isna(low):
        return f"{amount} than persistence, but over too few forecasts to be sure"
    if low > 0:
        return f"better than persistence, with {amount} ({low:.0%} to {high:.0%})"
    if high < 0:
        return f"WORSE than persistence, with {amount} ({-high:.0%} to {-low:.0%})"
    return f"not clearly different from persistence, with {amount}"
