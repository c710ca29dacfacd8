"""The reports of an experiment and of input selection."""

from pathlib import Path

import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.experiments.findings import Findings
from wqjax.experiments.running import Plan
from wqjax.plots import training
from wqjax.plots.scores import model_labels
from wqjax.plots.scores import ranking as ranking_figure
from wqjax.plots.style import BLUE_TO_RED, GREY, figure, heat_map, lines
from wqjax.report.page import Block, Section, write_page
from wqjax.report.tables import Table
from wqjax.report.wording import described, duration, number, span
from wqjax.text import counted, some_of

MOST_CURVES, MOST_PLOTS = 13, 12
USUAL_METRICS = ["rmse", "mae"]
PAPER_METRICS = ["rmse", "mae", "mape", "mse", "r2", "nse"]
RANKING = {
    "validation_mae_ratio": "Validation MAE ratio",
    "mae_ratio": "Test MAE ratio",
    "rmse_ratio": "Test RMSE ratio",
    "sum_rmse": "Sum of RMSE",
    "sum_mae": "Sum of MAE",
    "sum_mape": "Sum of MAPE",
    "train_seconds": "Training, s",
    "windows_per_second": "Windows a second",
}


def write_experiment_report(findings: Findings, plan: Plan, path: Path) -> None:
    sections = [
        Section(str(study) or "Results", [*_setting(plan, str(study)), *_study(findings, str(study), ranking)])
        for study, ranking in findings.ranking.groupby("study", sort=False)
    ]
    facts = {"Data": "; ".join(dict.fromkeys(map(described, plan.sources)))}
    write_page("Experiment", facts, sections, path, max(each.last for each in plan.sources))


def write_selection_report(ranking: pd.DataFrame, wanted: pd.DataFrame, data: Provenance, path: Path) -> None:
    ordered, colours = ranking.sort_values(["target", "input"]), {"colorscale": BLUE_TO_RED, "zmin": -1, "zmax": 1}
    figures = [
        heat_map(ordered, "target", "input", "weight", "Comprehensive weight of each input (columns) for each target"),
        heat_map(ordered, "target", "input", "pearson", "Pearson r", ".2f", **colours),
    ]
    table = Table("Inputs by comprehensive weight", wanted, whole="weights.csv")
    sections = [Section("Ranking", [table]), Section("All variables", figures)]
    write_page("Input selection", {"Data": described(data)}, sections, path, data.last)


def _setting(plan: Plan, study: str) -> list[str]:
    """The data, test period and horizon of a study's models."""
    texts = (
        f"On {described(data)}. Tested on {span(period.test_from, data.last)}, up to {duration(*reach)} ahead."
        for (name, _, period), data, reaches in zip(plan.steps, plan.sources, plan.reaches, strict=True)
        for reach in reaches
        if name == study
    )
    return list(dict.fromkeys(texts))


def _study(findings: Findings, study: str, ranking: pd.DataFrame) -> list[Block]:
    order = {label: place for place, label in enumerate(model_labels(ranking))}

    def part(table: pd.DataFrame, most: int = MOST_CURVES) -> pd.DataFrame:
        """The study's rows for its first models, in their ranks' order, with the settings in `model`."""
        if table.empty or (rows := table[table["study"] == study]).empty:
            return pd.DataFrame()
        rows = rows.assign(model=model_labels(rows))
        places = rows["model"].map(order).sort_values(kind="stable")
        return rows.loc[places.index[places < most]]

    ranked = ranking.assign(model=model_labels(ranking))
    figures = {title: _with_spread(ranked, name) for name, title in RANKING.items()}
    blocks: list[Block] = [
        f"{ranked['model'].iloc[0]} comes first, ranked on {ranking['ranked_on'].iloc[0]}. Ratios are to persistence, "
        "so lower is better. Figures are means ± standard deviations over seeds; a paper's own are in brackets.",
        Table("Ranking", ranked[["model", "rank", "seeds"]].assign(**figures), False, whole="ranking.csv"),
        ranking_figure(ranking),
    ]
    if len(diverged := ranked[ranked["diverged"] > 0]):
        names = [f"{row['model']} ({counted(row['diverged'], 'seed')})" for _, row in diverged.iterrows()]
        blocks.insert(1, f"Training diverged, and does not count, for: {some_of(names, MOST_CURVES)}.")
    if len(scores := part(findings.scores, len(order))):
        tasks = scores.groupby("model").agg({"variable": frozenset, "horizon": "first"})
        if (tasks.nunique() > 1).any():
            blocks.insert(
                1, "These models forecast different variables or horizons, so their ranks are not like for like."
            )
        blocks += _by_variable(scores)
    if len(groups := part(findings.scores_by_group)):
        for grouping, rows in groups.groupby("grouping"):
            title = f"RMSE over persistence's, by {grouping}: the mean over variables"
            colours = {"colorscale": BLUE_TO_RED, "zmin": 0.5, "zmax": 1.5}
            blocks.append(heat_map(rows, "model", "group", "rmse_ratio", title, ".2f", **colours))
    if len(history := part(findings.history)):
        blocks.append(training.loss_curves(history, "model"))
    if len(gates := part(findings.gates)):
        blocks.append(training.gates(gates.assign(variable=gates["model"] + ": " + gates["variable"])))
    if len(example := part(findings.example)):
        blocks += _examples(example)
    return blocks


def _by_variable(scores: pd.DataFrame) -> list[Block]:
    """A table of models by variables for each metric, as papers print them."""
    blocks: list[Block] = []
    for metric in PAPER_METRICS:
        cells = scores.assign(cell=_with_spread(scores, metric))
        table = cells.pivot_table("cell", "model", "variable", "first", sort=False).rename_axis(columns=None)
        table, heading = table.reset_index(names="Model", allow_duplicates=True), f"{metric.upper()} by variable"
        blocks.append(Table(heading, table, metric not in USUAL_METRICS or None, "scores.csv", verbatim=True))
    return [*blocks, Table("Inputs", scores[["model", "inputs"]].drop_duplicates(), folded=True)]


def _examples(example: pd.DataFrame) -> list[Block]:
    figures: list[Block] = []
    for (station, variable), rows in list(example.groupby(["station", "variable"]))[:MOST_PLOTS]:
        observed = rows.drop_duplicates("time").sort_values("time")
        truth = {
            "x": observed["time"],
            "y": observed["observed"],
            "name": "Observed",
            "line": {"color": GREY, "width": 3},
        }
        forecasts = lines(rows, "time", "forecast", "model", mode="lines", line={"width": 1})
        figures.append(figure([truth, *forecasts], f"{variable} at {station}, one step ahead"))
    return figures


def _with_spread(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as text, with its standard deviation and its published figure where it has them."""
    published = name.replace("sum_", "sum_published_") if name.startswith("sum_") else f"published_{name}"
    forms = (number, " ± {:.2g}".format, " [{:g}]".format)
    rows = table.reindex(columns=[name, f"{name}_sd", published]).to_numpy()
    cells = ["".join(form(value) for form, value in zip(forms, row, strict=True) if pd.notna(value)) for row in rows]
    return pd.Series(cells, table.index)
