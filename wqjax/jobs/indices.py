"""Scoring samples, and learning to estimate the index.

Scoring needs neither JAX nor Plotly, so what does is imported where it is used.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from wqjax import indices
from wqjax.data.provenance import Provenance
from wqjax.indices.objectives import Objectives, as_objectives
from wqjax.indices.samples import reading_for
from wqjax.indices.scoring import IndexSettings
from wqjax.reading import read_observations
from wqjax.storage.files import write_table
from wqjax.storage.outputs import writing_outputs

if TYPE_CHECKING:
    from wqjax.estimation.study import Study

WRITTEN_DECIMALS = 6


def score(
    source: Any,
    scheme: str = "doe",
    *,
    objectives: Objectives = (),
    out: str | Path | None = None,
    report: str | Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """The index and class of each sample, or for CCME of each station and period.

    Args:
        source: Files, a folder or a DataFrame.
        scheme: `doe`, `gb3838` or `ccme`.
        objectives: For CCME, such as `["DO>=5", "6.5<=pH<=9"]`, or a CSV file of them.
        out: A CSV file for the scores.
        report: An HTML file for the report.
        overwrite: Replace those files if they hold something else.
        settings: `non_detects`, `use`, `pressure`, `rounding`, `water_body`, `with_tn` or `period`.
    """
    observations = read_observations(source, beneath=reading_for(settings.get("use")))
    listed = objectives if isinstance(objectives, list | tuple) else [objectives]
    with writing_outputs([*observations.reading_log.inputs, *listed], overwrite, out=out, report=report) as drafts:
        scores = indices.score(observations, scheme, objectives=objectives, **settings)
        if out:
            write_table(scores.round(dict.fromkeys(scores.select_dtypes(float), WRITTEN_DECIMALS)), drafts["out"])
        if report:
            from wqjax.report.indices import write_index_report

            chosen = IndexSettings.resolve({"scheme": scheme}, settings)
            write_index_report(scores, chosen, as_objectives(objectives), observations, drafts["report"])
    return scores


def estimate(
    source: Any, config: Any = None, *, out: str | Path | None = None, overwrite: bool = False, **settings: Any
) -> "Study":
    """Learn the DOE index and its class from other variables.

    Args:
        source: Files, a folder or a DataFrame.
        config: A YAML file or a mapping of settings, which `settings` go over.
        out: A run folder for the model, the tables and the report. The same call resumes there.
        overwrite: Replace another run in `out`.
    """
    from wqjax.estimation.settings import EstimateSettings
    from wqjax.estimation.study import Study, plan_holdouts, run_study
    from wqjax.jobs.folder import REPORT, Job, Writer, as_started, describe_run

    chosen = EstimateSettings.resolve(config, settings)
    observations = read_observations(source, beneath=reading_for(chosen.use))
    data = Provenance.of(observations)
    wanted = describe_run("estimate", chosen, [observations.table], data)
    job = Job(out, overwrite, wanted, [*observations.reading_log.inputs, config])
    chosen = as_started(chosen, job.started_with())
    holdouts = plan_holdouts(observations, chosen)

    def work(checkpoints: Path | None) -> tuple[Study, Writer]:
        study = run_study(holdouts, checkpoints)
        study = replace(study, model=replace(study.model, reading=observations.reading_log.lasting))

        def write(folder: Path) -> None:
            from wqjax.report.estimates import write_estimate_report

            write_estimate_report(study, chosen, data, folder / REPORT)

        return study, write

    return job.carry_out(Study, work)
