"""What a trial leaves: its forecasts, its model, and their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.forecasting.backtesting import score_groups
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.forecasting.scoring.metrics import score
from wqjax.models.losses import miss
from wqjax.storage.tables import Tables

CELL = ["station", "origin", "time", "variable"]
QUANTILES = [f"q{level}" for level in USUAL_QUANTILES]
FORECASTS, LOSSES = "forecasts.csv", "losses.parquet"


@dataclass(frozen=True, eq=False)
class Answer:
    """A fitted model's forecasts for the test.

    Attributes:
        facts: Further columns for its scores: values, or Series by variable.
        save: Writes the model into a run folder.
    """

    forecasts: pd.DataFrame
    facts: dict[str, Any] = field(default_factory=dict)
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    gates: pd.DataFrame = field(default_factory=pd.DataFrame)
    save: Callable[[Path], None] | None = None


@dataclass(frozen=True, eq=False)
class Outcome(Tables):
    """A trial that diverged has no rows. `losses` are absolute errors, summed by origin, station and variable."""

    scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    gates: pd.DataFrame = field(default_factory=pd.DataFrame)
    example: pd.DataFrame = field(default_factory=pd.DataFrame)
    losses: pd.Series | None = None

    @classmethod
    def of(cls, cells: pd.DataFrame, answer: Answer, static: pd.DataFrame, overlap: int) -> "Outcome":
        """`cells` are as `metrics.score` takes them, with `lead`, though the quantiles may be absent."""
        cells = cells.reindex(columns=cells.columns.union(QUANTILES, sort=False))
        scores = score(cells, ["variable"], overlap)
        facts = {
            name: scores["variable"].map(each) if isinstance(each, pd.Series) else each
            for name, each in answer.facts.items()
        }
        coverage = scores["coverage_80"].where(scores["pinball"].notna())
        first_lead = cells[cells["lead"] == 1]
        fullest = first_lead[first_lead["station"].isin(first_lead["station"].mode()[:1])]
        errors = miss(cells["forecast"], cells["observed"], cells["censored"]).abs().rename("error")
        return cls(
            scores.assign(coverage_80=coverage, overlap=overlap, **facts),
            score_groups(cells, static, overlap),
            answer.history,
            answer.gates,
            fullest[["station", "time", "variable", "forecast", "observed"]],
            errors.groupby([cells["origin"], cells["station"], cells["variable"]]).sum().astype(np.float32),
        )

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self.losses is not None:
            self.losses.to_frame().to_parquet(folder / LOSSES)

    @classmethod
    def read(cls, folder: Path, **others: Any) -> Self:
        losses = pd.read_parquet(folder / LOSSES)["error"] if (folder / LOSSES).exists() else None
        return super().read(folder, losses=losses)


# From an answer, its outcome and its forecasts beside what was observed.
Judge = Callable[[Answer], tuple[Outcome, pd.DataFrame]]


class Arena(Protocol):
    """Data with a test, in which trials take place."""

    @property
    def trained_on(self) -> Provenance: ...

    def define(self, config: Any) -> dict[str, Any]:
        """All that decides a trial's outcome, as JSON values, with the name of its `model`."""

    def batch_of(self, config: Any) -> str:
        """Trials for which this is equal are fitted together."""

    def fit(self, configs: Sequence[Any], checkpoints: Path | None) -> Sequence[Callable[[], Answer] | None]:
        """For each config, a function that forecasts the test, or None where training diverged."""

    def judge(self, config: Any) -> Judge: ...
