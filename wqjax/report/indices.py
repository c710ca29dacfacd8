"""The report of `wqjax estimate`."""

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import plotly.express as px
import plotly.graph_objects as go

from wqjax.indices import doe
from wqjax.report.page import Block, Section, write_page

if TYPE_CHECKING:
    from wqjax.indices.estimation.study import Study

SCATTER_SAMPLES, LINE_SAMPLES = 1500, 20
PANELS_ACROSS, PANEL_HEIGHT = 3, 320
SPLITS = {
    "station": "Every fifth station, by name, was kept from the models: the error to expect at a new site.",
    "time": "The latest samples were kept from the models: the error to expect at the same sites later on.",
    "random": "A random fifth of the samples was kept from the models. They saw those stations in the "
    "neighbouring months, so this split can flatter them.",
}


def write_estimate_report(study: "Study", path: Path) -> None:
    inputs = ", ".join(variable.name for variable in study.model.variables)
    sections = [Section("Inputs", [f"The DOE index and its class are estimated from: {inputs}."])]
    for split in study.metrics["split"].unique():
        metrics, classes, estimates = (
            table[table["split"] == split].drop(columns="split")
            for table in (study.metrics, study.classes, study.estimates)
        )
        classes, estimates = (table[table["model"] != "training-mean"] for table in (classes, estimates))
        regressed = estimates.dropna(subset="index")
        figures = [
            against_observed(regressed),
            sample_by_sample(regressed),
            confusion(classes),
            class_scores(classes),
        ]
        blocks: list[Block] = [SPLITS[split], metrics, *figures, classes]
        sections.append(Section(f"Split by {split}" if split != "random" else "Random split", blocks))
    if not study.selection.empty:
        text = "Each step adds the input that most lowers the validation error of small boosted trees."
        sections.append(Section("Which few tests?", [text, selection(study.selection), study.selection]))
    if not study.sensitivity.empty:
        text = "The forest's misclassification rate without each input, over its rate with them all."
        sections.append(Section("Sensitivity", [text, sensitivity(study.sensitivity), study.sensitivity]))
    sections.append(Section("Pearson correlation", [correlation(study.correlation)]))
    write_page("Estimating the water quality index", sections, path)


def against_observed(estimates: pd.DataFrame) -> go.Figure:
    shown = _some(estimates, SCATTER_SAMPLES)
    figure = px.scatter(shown, x="observed", y="index", labels={"index": "estimated"}, opacity=0.4, **_panels(shown))
    ends = {"x0": 0, "y0": 0, "x1": 100, "y1": 100}
    figure.add_shape(type="line", **ends, line={"color": "grey", "width": 1}, row="all", col="all")
    return _titled(figure.update_traces(marker_size=4), "Estimated against observed index")


def sample_by_sample(estimates: pd.DataFrame) -> go.Figure:
    shown = _some(estimates, LINE_SAMPLES).rename(columns={"index": "estimated"})
    shown["sample"] = shown.groupby("model").cumcount() + 1
    labels = {"value": "index", "variable": ""}
    figure = px.line(shown, x="sample", y=["observed", "estimated"], markers=True, labels=labels, **_panels(shown))
    return _titled(figure, f"{shown['sample'].max()} test samples, drawn at random")


def confusion(classes: pd.DataFrame) -> go.Figure:
    names = {f"as_{name}": name for name in doe.CLASSES}
    cells = classes.rename(columns=names | {"class": "observed"}).melt(
        ["model", "observed"], list(doe.CLASSES), var_name="estimated", value_name="count"
    )
    figure = px.density_heatmap(
        cells,
        x="estimated",
        y="observed",
        z="count",
        text_auto=True,
        color_continuous_scale="Blues",
        **_panels(cells),
    )
    return _titled(figure.update_coloraxes(showscale=False), "Confusion matrices")


def class_scores(classes: pd.DataFrame) -> go.Figure:
    scores = classes.melt(["model", "class"], ["precision", "recall", "F1"], var_name="score")
    figure = px.bar(scores, x="class", y="value", color="model", facet_col="score", barmode="group")
    return _titled(figure, "Precision, recall and F1 by class")


def selection(steps: pd.DataFrame) -> go.Figure:
    added = [escape(f"{count}: {name}") for count, name in zip(steps["inputs"], steps["added"], strict=True)]
    labels = {"value": "RMSE", "variable": "", "added": "input added"}
    figure = px.line(
        steps.assign(added=added), x="added", y=["validation_RMSE", "test_RMSE"], markers=True, labels=labels
    )
    return _titled(figure, "Error against the number of inputs")


def sensitivity(ranking: pd.DataFrame) -> go.Figure:
    shown = ranking.assign(without=ranking["without"].map(escape))
    return _titled(px.bar(shown, x="without", y="ratio", color="among", barmode="group"), "Leaving one input out")


def correlation(table: pd.DataFrame) -> go.Figure:
    names = table["variable"].map(escape).tolist()
    figure = px.imshow(
        table.iloc[:, 1:].to_numpy(),
        x=names,
        y=names,
        zmin=-1,
        zmax=1,
        color_continuous_scale="RdBu_r",
        text_auto=".2f",
    )
    return _titled(figure.update_layout(height=400 + 22 * len(names)), "Inputs and the index")


def _some(estimates: pd.DataFrame, count: int) -> pd.DataFrame:
    """The same random samples for every model."""
    return pd.concat(
        rows.sample(min(count, len(rows)), random_state=0) for _, rows in estimates.groupby("model", sort=False)
    )


def _panels(table: pd.DataFrame) -> dict[str, str | int]:
    rows = -(-table["model"].nunique() // PANELS_ACROSS)
    return {"facet_col": "model", "facet_col_wrap": PANELS_ACROSS, "height": 80 + rows * PANEL_HEIGHT}


def _titled(figure: go.Figure, title: str) -> go.Figure:
    figure.for_each_annotation(lambda heading: heading.update(text=heading.text.partition("=")[2]))
    return figure.update_layout(title=title, template="plotly_white", margin={"t": 80})
