"""What an experiment found: means and standard deviations over seeds, ranked and tested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wqjax.errors import InputError
from wqjax.experiments.bench import Trial
from wqjax.experiments.printing import latex, markdown, model_labels
from wqjax.experiments.significance import compare, compare_over_tasks, mean_with_interval
from wqjax.storage.files import write_text
from wqjax.storage.tables import Tables

KEYS = ["study", "model", "settings"]
METRICS = ["rmse", "mae", "mape", "mse", "r2", "nse", "kge", "mae_ratio", "rmse_ratio"]
RATIOS = ["validation_mae_ratio", "mae_ratio", "rmse_ratio", "pinball_ratio"]
SUMMED = ["rmse", "mae", "mape"]
CLASSES = ["accuracy", "macro_F1"]
COSTS = ["seconds", "train_seconds", "windows_per_second", "forecasts_per_second", "peak_gb"]
TREATMENT = ["pretrained", "tied"]
MARKDOWN, LATEX = "ranking.md", "ranking.tex"
MOST_COMPARED, RESAMPLES = 100, 2_000


@dataclass(frozen=True, eq=False)
class Findings(Tables):
    """docs/experiments.md describes each table. The last three are a benchmark's alone."""

    ranking: pd.DataFrame
    pairs: pd.DataFrame
    scores: pd.DataFrame
    scores_by_group: pd.DataFrame
    trials: pd.DataFrame
    history: pd.DataFrame
    gates: pd.DataFrame
    example: pd.DataFrame
    search: pd.DataFrame
    tasks: pd.DataFrame = field(default_factory=pd.DataFrame)
    overall: pd.DataFrame = field(default_factory=pd.DataFrame)
    overall_pairs: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def brief(self) -> pd.DataFrame:
        columns = ["study", "rank", "model", "settings", *RATIOS[:2], "mae_ratio_sd", *RATIOS[2:], "p_against_first"]
        table = self.ranking.filter([*columns, "macro_F1", "seconds", "peak_gb", "diverged"])
        return _without_blanks(table.replace({"diverged": {0: np.nan}}))

    @property
    def brief_overall(self) -> pd.DataFrame:
        return _without_blanks(self.overall.drop(columns=["tasks", "train_seconds", "accuracy"], errors="ignore"))

    @classmethod
    def outputs(cls) -> list[str]:
        return [*super().outputs(), MARKDOWN, LATEX]

    def write(self, folder: Path) -> None:
        super().write(folder)
        tables = [table for table in (self.brief_overall, self.brief) if len(table)]
        for name, printed in ((MARKDOWN, markdown), (LATEX, latex)):
            write_text("\n".join(map(printed, tables)), folder / name)


def summarise(found: Sequence[Trial], benchmark: bool = False) -> Findings:
    """A benchmark is ranked on its tests, and over all of them."""
    trials = _stacked(found, _scores)
    if "mae" not in trials and "macro_F1" not in trials:
        raise InputError("Every trial diverged. Lower training.learning_rate, or use the default scaling.")
    needed = [*METRICS, *RATIOS, *COSTS, *TREATMENT, "coverage_80", "horizon", "inputs", "overlap"]
    trials = trials.reindex(columns=list(dict.fromkeys([*trials.columns, *needed])))
    published = [name for name in trials.columns if name.startswith("published_")]
    by_variable = [*KEYS, "variable"]
    facts = trials.groupby(by_variable, sort=False)[["inputs", "horizon", *published]].first()
    ranking = _ranking(trials, published, on_test=benchmark)
    ranking, pairs = _tested(ranking, found, trials.groupby("study")["overlap"].max())
    shown = set(zip(ranking["study"], ranking["trial"], strict=True))
    firsts = [trial for trial in found if (trial.study, trial.folder) in shown]
    groups = _stacked(found, lambda trial: _with_ratios(trial.outcome.groups))
    findings = Findings(
        ranking=ranking,
        pairs=pairs,
        scores=_over_seeds(trials, by_variable, METRICS).join(facts, on=by_variable),
        scores_by_group=_over_seeds(groups, [*by_variable, "grouping", "group"], METRICS),
        trials=trials.drop(columns=["overlap", "windows"], errors="ignore"),
        history=_stacked(found, lambda trial: trial.outcome.history),
        gates=_over_seeds(_stacked(found, lambda trial: trial.outcome.gates), [*by_variable, "source"], ["weight"]),
        example=_stacked(firsts, lambda trial: trial.outcome.example),
        search=_stacked(firsts, lambda trial: trial.search).drop(columns=["seed", "trial"], errors="ignore"),
    )
    return _over_tasks(findings) if benchmark else findings


def _stacked(trials: Sequence[Trial], table_of: Callable[[Trial], pd.DataFrame | None]) -> pd.DataFrame:
    names, tables = [*KEYS, "seed", "trial"], []
    for trial in trials:
        if (table := table_of(trial)) is not None and len(table):
            labels: dict[str, Any] = dict(zip(names, trial, strict=False))
            tables.append(table.assign(**labels)[[*names, *table.columns]])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _scores(trial: Trial) -> pd.DataFrame:
    """A trial that diverged gets a row without scores."""
    if trial.outcome.scores.empty:
        return pd.DataFrame({"variable": pd.array([None], dtype="str")})
    scores = _with_ratios(trial.outcome.scores)
    return scores if trial.published is None else scores.join(trial.published, on="variable")


def _with_ratios(scores: pd.DataFrame) -> pd.DataFrame:
    if "mae" not in scores:
        return scores
    naive_mae, naive_rmse = (scores[name].replace(0, np.nan) for name in ("persistence_mae", "persistence_rmse"))
    return scores.assign(
        mae_ratio=scores["mae"] / naive_mae,
        rmse_ratio=scores["rmse"] / naive_rmse,
        pinball_ratio=2 * scores["pinball"] / naive_mae,
    )


def _over_seeds(table: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    if table.empty:
        return table
    groups = table.groupby(keys, sort=False)
    figures = {name + end: (name, how) for name in columns for end, how in (("", "mean"), ("_sd", "std"))}
    return groups.agg(**figures).reset_index()


def _ranking(trials: pd.DataFrame, published: list[str], on_test: bool) -> pd.DataFrame:
    """Ranked on validation where a study has it, so that picking the top row learns nothing from the test."""
    each_trial = [*KEYS, "seed"]
    groups = trials.groupby(each_trial, sort=False)
    logs = trials.set_index(each_trial)[RATIOS].astype(float).clip(1e-30).apply(np.log)
    summed = [*SUMMED, *(name for name in published if name.removeprefix("published_") in SUMMED)]
    per_trial = pd.concat(
        [
            logs.groupby(each_trial, sort=False).mean().apply(np.exp),
            groups[summed].sum(min_count=1).add_prefix("sum_"),
            groups[["coverage_80", *trials.columns.intersection(CLASSES), *COSTS]].mean(),
        ],
        axis="columns",
    )
    table = _over_seeds(per_trial.reset_index(), KEYS, list(per_trial.columns))
    table = table.drop(columns=table.filter(regex="(published.*|seconds?|gb)_sd").columns)
    is_sound = (groups["variable"].count() > 0).groupby(KEYS, sort=False)
    table.insert(len(KEYS), "seeds", is_sound.sum().to_numpy())
    table.insert(len(KEYS) + 1, "diverged", is_sound.size().to_numpy() - table["seeds"])
    table = table.join(trials.dropna(subset="variable").groupby(KEYS)[[*TREATMENT, "trial"]].first(), on=KEYS)

    studies = table["study"]
    validated = (table["validation_mae_ratio"].notna() | (table["seeds"] == 0)).groupby(studies).transform("all")
    validated &= not on_test
    deciding = table["validation_mae_ratio"].where(validated, table["mae_ratio"])
    table.insert(1, "rank", deciding.groupby(studies).rank(method="first", na_option="bottom").astype(int))
    table["ranked_on"] = np.where(validated, "validation", "test")
    return table.iloc[np.lexsort((table["rank"], pd.factorize(studies)[0]))].reset_index(drop=True)


def _tested(ranking: pd.DataFrame, found: Sequence[Trial], overlaps: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ranking with each row's test against the first, and the tests of all pairs."""
    seeds: dict[tuple[str, ...], list[pd.Series]] = {}
    for trial in found:
        if trial.outcome.losses is not None:
            seeds.setdefault((trial.study, trial.model, trial.settings), []).append(trial.outcome.losses)
    rankings, tests = [], []
    for study, rows in ranking.groupby("study", sort=False):
        keys = dict(zip(model_labels(rows), rows[KEYS].itertuples(index=False, name=None), strict=True))
        losses = {label: seeds[key] for label, key in list(keys.items())[:MOST_COMPARED] if key in seeds}
        if len(losses) > 1:
            pairs = compare(losses, int(overlaps[study]))
            tests.append(pairs.assign(study=study)[["study", *pairs.columns]])
            rows = rows.assign(p_against_first=model_labels(rows).map(_against_first(pairs)["p_holm"]))
        rankings.append(rows)
    return pd.concat(rankings), pd.concat(tests, ignore_index=True) if tests else pd.DataFrame()


def _against_first(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs["model"] == pairs["model"].iloc[0]].set_index("against")


def _over_tasks(findings: Findings) -> Findings:
    """A model that has no error for some task, as when it diverged, is not ranked."""
    ranking = findings.ranking.assign(model=model_labels(findings.ranking)).rename(columns={"study": "task"})
    figures = [*RATIOS[1:], "coverage_80", *COSTS[:1], *ranking.columns.intersection(CLASSES), *COSTS[1:]]
    tasks = ranking[["task", "model", *figures, "mae_ratio_sd", "seeds", "rank", "trial"]]
    by_model = tasks.groupby("model", sort=False)
    logs = tasks.pivot(index="task", columns="model", values="mae_ratio").dropna(how="all").dropna(axis="columns")
    logs = logs.apply(np.log)[logs.apply(np.log).mean().sort_values(kind="stable").index]
    means = {name: mean_with_interval(column)[:3] for name, column in logs.items()}
    overall = pd.DataFrame.from_dict(means, "index", columns=["mae_ratio", "low", "high"])
    overall.insert(0, "rank", np.arange(1, len(overall) + 1))
    pairs = findings.pairs.drop(columns="study", errors="ignore")
    if len(logs) > 1:
        pairs, drawn = compare_over_tasks(logs), np.random.default_rng(0).choice(len(logs), (RESAMPLES, len(logs)))
        ranks = pd.DataFrame(logs.to_numpy()[drawn].mean(axis=1)).rank(axis="columns", method="min")
        overall[["best_rank", "worst_rank"]] = ranks.quantile([0.025, 0.975], interpolation="nearest").T.to_numpy()
    if len(pairs):
        overall["p_against_first"] = _against_first(pairs)["p_holm"]
    others = {
        "tasks": by_model["mae_ratio"].count(),
        "wins": by_model["rank"].agg(lambda ranks: (ranks == 1).sum()),
        **{name: by_model[name].agg(_geometric_mean) for name in (*RATIOS[2:], "forecasts_per_second")},
        **{name: by_model[name].mean() for name in ["coverage_80", *tasks.columns.intersection(CLASSES)]},
        **{name: by_model[name].sum(min_count=1) for name in COSTS[:2]},
        "peak_gb": by_model["peak_gb"].max(),
    }
    overall = overall.join(pd.DataFrame(others), how="right").sort_values("rank").reset_index(names="model")
    overall = overall.astype(dict.fromkeys(overall.filter(like="rank"), "Int64"))
    return replace(findings, tasks=tasks, overall=overall, overall_pairs=pairs)


def _geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.to_numpy(float)).mean()))


def _without_blanks(table: pd.DataFrame) -> pd.DataFrame:
    return table.replace("", np.nan).dropna(axis="columns", how="all")
