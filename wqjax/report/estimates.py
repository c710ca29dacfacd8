"""The report of `wqjax estimate`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.estimation.settings import EstimateSettings
from wqjax.estimation.splits import MEAN_BASELINE
from wqjax.estimation.study import Study
from wqjax.plots import estimates as plots
from wqjax.plots.style import Figure
from wqjax.report.page import Block, Section, bullets, write_page
from wqjax.report.tables import Table
from wqjax.report.wording import described
from wqjax.text import counted

SPLITS = {
    "station": "At stations that it had not seen (every fifth by name)",
    "time": "On samples later than those that it learned from",
    "random": "On a random fifth of the samples, which can flatter it as it saw the same stations at nearby times",
}
FEW_TEST_SAMPLES, NAMED_INPUTS = 50, 3
# An error within this share of the yardstick's is no gain worth the name.
USEFUL_GAIN = 0.05


def write_estimate_report(study: Study, settings: EstimateSettings, data: Provenance, path: Path) -> None:
    inputs = [variable.name for variable in study.model.variables]
    metrics = study.metrics.assign(split=study.metrics["split"].map(plots.SPLIT_NAMES)).drop(columns="MSE")
    scores: list[Block] = [
        f"Every model was tested on the same held-out samples; {MEAN_BASELINE} always answers the training samples' "
        "mean. MAE and RMSE are errors in points of the index.",
        Table("Scores on the test samples", metrics.rename(columns={"split": "tested on"})),
        f"The model reads {counted(len(inputs), 'input')}: {', '.join(inputs)}.",
    ]
    estimates, by_class = study.estimates.dropna(subset="index"), study.classes.filter(regex="^(?!as_)")
    classes: list[Block] = [
        "Shading is the share of each observed class.",
        _panels(plots.confusion, study.classes),
        Table("Scores by class", by_class.assign(split=by_class["split"].map(plots.SPLIT_NAMES)), folded=True),
    ]
    selection: list[Block] = []
    if not study.selection.empty:
        text = "Each step adds the input that most lowers the validation error of small boosted trees."
        selection = [text, plots.selection(study.selection), Table("Inputs in the order added", study.selection)]
    sections = [
        Section("Verdict", bullets(list(_verdict(study, settings)))),
        Section("Scores", scores),
        Section("Estimated against observed", [_panels(plots.against_observed, estimates)], "Estimates"),
        Section("Classes", classes),
        Section("Sensitivity to each input", list(_sensitivity(study)), "Sensitivity"),
        Section("Which few tests?", selection),
        Section("In detail", [_panels(plots.sample_by_sample, estimates), plots.correlation(study.correlation)]),
    ]
    facts = {
        "Data": described(data),
        "Model": f"{settings.model}, fitted after these tests to every sample with an index",
    }
    write_page("Estimating the DOE water quality index", facts, sections, path, data.last)


def _verdict(study: Study, settings: EstimateSettings) -> Iterator[str]:
    for split, rows in study.metrics.groupby("split", sort=False):
        scores = rows.set_index("model")
        ours, plain = scores.loc[settings.model].to_dict(), scores.loc[MEAN_BASELINE].to_dict()
        namer = settings.classifier or settings.model
        source = f" (from {namer})" if settings.classifier else ""
        classes = study.classes[(study.classes["split"] == split) & (study.classes["model"] == namer)]
        gain = 1 - ours["RMSE"] / plain["RMSE"] if plain["RMSE"] else 0
        worth = f"{gain:.0%} less than that of" if gain >= USEFUL_GAIN else "no real gain on"
        text = (
            f"{SPLITS[str(split)]}, the model ({settings.model}) missed the index by {ours['MAE']:.1f} points in 100 "
            f"on average. Its RMSE of {ours['RMSE']:.1f} is {worth} always guessing the mean ({plain['RMSE']:.1f}). "
            f"The class{source} was right for {scores['accuracy'][namer]:.0%} of "
            f"{counted(ours['samples'], 'sample')}, against {plain['accuracy']:.0%} for that guess."
        )
        for row in classes[classes["recall"] < 0.5].to_dict("records"):
            text += (
                f" It recognised only {row['as_' + row['class']]:,} of the {row['samples']:,} in class {row['class']}."
            )
        if pd.notna(ours.get("coverage_80")):
            text += f" The 80% interval held the true index for {ours['coverage_80']:.0%}."
        if (best := str(scores["RMSE"].idxmin())) not in (settings.model, MEAN_BASELINE):
            text += f" Of the others tested, {best} came closer, with an RMSE of {scores['RMSE'][best]:.2f}."
        yield text + " So few test samples make these figures rough." * (ours["samples"] < FEW_TEST_SAMPLES)
    rises = study.permutation.set_index("variable")["rise"]
    if leading := list(rises.index[rises > max(rises.max() / 10, 0)][:NAMED_INPUTS]):
        yield f"The estimates lean most on {'; '.join(leading)}."


def _sensitivity(study: Study) -> Iterator[Block]:
    yield (
        "How much the fitted model's error rises when one input is shuffled among the test samples. This shows what "
        "the model leans on. Inputs that move together share the credit, and a refitted model may do without one."
    )
    yield plots.sensitivity(study.permutation)
    if not study.sensitivity.empty:
        yield "A forest refitted without each input. 'All inputs' adds the six from which the index is computed."
        yield plots.sensitivity(study.sensitivity)
        yield Table("Refits without each input", study.sensitivity, folded=True)


def _panels(draw: Callable[[pd.DataFrame], Figure], table: pd.DataFrame) -> list[Block]:
    """A figure for each split and model, which a narrow page can stack."""
    return [draw(rows) for rows in plots.by_test(table).values()]
