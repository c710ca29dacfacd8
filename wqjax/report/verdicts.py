"""What a forecast or backtest found, in plain words."""

from collections.abc import Sequence

import pandas as pd

from wqjax.data import Variable
from wqjax.forecasting.results import Results
from wqjax.forecasting.warning.limits import ALARM, Limit, unsettled
from wqjax.report.page import Block, bullets, number, percent
from wqjax.text import counted, some_of, time_text

POSSIBLE = 0.1
MOST_SENTENCES, MOST_NAMES = 5, 12
RISK_HEADINGS = {
    "station": "Station",
    "variable": "Variable",
    "limit": "Breach",
    "p_breach": "Highest chance",
    "time": "On",
    "forecast": "Forecast then",
    "likely_from": "Likely from",
}
PERSISTENCE = 'Persistence is the forecast "same as last time". Ranges are 90% intervals.'


def on_limits(results: Results, targets: Sequence[Variable], limits: dict[int, Limit]) -> list[Block]:
    if not limits:
        return ['No limit was given. Add one, such as --limit "DO>=5", to see which stations may pass it.']
    breaches = {targets[t].name: f"{_breach(limit)} {targets[t].unit or ''}".strip() for t, limit in limits.items()}
    blind_spots = {
        "it has no recent reading": results.left_out[results.left_out["variable"].isin(breaches)],
        "its readings are mostly bounds, such as non-detects, that do not settle the limit": unsettled(
            results.forecasts, targets, limits
        ),
    }
    caveats = [
        f"No chance is given for {name} at {some_of(list(series['station']), MOST_NAMES)}: {reason}."
        for reason, table in blind_spots.items()
        for name, series in table.groupby("variable")
    ]
    return [*_risks(results.risks.assign(limit=results.risks["variable"].map(breaches))), *caveats]


def on_skill(scores: pd.DataFrame, targets: Sequence[Variable]) -> list[Block]:
    """A verdict for each variable, the worst first."""
    if scores.empty:
        return []
    ordered = scores.sort_values("skill", kind="stable")
    verdicts = [f"{row['variable']}: {_verdict(row)}." for _, row in ordered.iterrows()]
    scored, better = set(scores["variable"]), (scores["skill_low"].astype(float) > 0).sum()
    verdicts += [f"{each.name}: there were no observations to score." for each in targets if each.name not in scored]
    return [
        f"It is clearly better for {better} of {counted(len(targets), 'variable')}. {PERSISTENCE}",
        bullets(verdicts),
    ]


def _risks(risks: pd.DataFrame) -> list[Block]:
    """The riskiest series come first."""
    if risks.empty:
        return []
    possible = risks[risks["p_breach"] >= POSSIBLE]
    likely = list(possible.loc[possible["p_breach"] >= ALARM, "station"].unique())
    others = list(possible.loc[~possible["station"].isin(likely), "station"].unique())
    summary = "No station is likely to pass a limit."
    if likely:
        count = f"{len(likely):,} of {counted(risks['station'].nunique(), 'station')}"
        summary = f"{count} will probably pass a limit: {some_of(likely, MOST_NAMES)}."
    if others:
        summary += f" {'Another' if likely else 'But'} {len(others):,} may, with a chance of {POSSIBLE:.0%} or more: "
        summary += f"{some_of(others, MOST_NAMES)}."
    if possible.empty:
        return [f"{summary} The closest is {_warning(risks.iloc[0])}"]
    table = possible.assign(p_breach=possible["p_breach"].map(percent)).rename(columns=RISK_HEADINGS)
    sentences = bullets(_warning(row) for _, row in possible.head(MOST_SENTENCES).iterrows())
    return [summary, sentences, *([table] if len(possible) > MOST_SENTENCES else [])]


def _breach(limit: Limit) -> str:
    sides = zip(("below", "above"), limit.ends, strict=True)
    return " or ".join(f"{side} {end:g}" for side, end in sides if end is not None)


def _warning(risk: pd.Series) -> str:
    chance = f"{percent(risk['p_breach'])} chance of {risk['variable']} {risk['limit']} on {time_text(risk['time'])}"
    sooner = f", and likely from {time_text(risk['likely_from'])}" if risk["likely_from"] < risk["time"] else ""
    return f"{risk['station']}: {chance} (forecast {number(risk['forecast'])}){sooner}."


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
