"""From an experiment's settings and data to rankings of like with like, and their trials."""

import functools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from wqjax.data import describe_variables, find_variable
from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.experiments import fairness, search, tuning
from wqjax.experiments.bench import Bench, Trial, grouped
from wqjax.experiments.config import Contestant, Entry, ExperimentConfig, Layer, TrialConfig, setting_of
from wqjax.experiments.fairness import Case
from wqjax.experiments.peers import PEERS
from wqjax.experiments.period import Period
from wqjax.experiments.truth import read_forecasts
from wqjax.forecasting.backtesting import Fold, parse_time, time_before_last
from wqjax.forecasting.static import DOWNSTREAM, read_static
from wqjax.forecasting.training.design import design, starts_from_prior
from wqjax.reading import read_observations
from wqjax.storage.run_folder import fingerprint
from wqjax.text import time_text

log = logging.getLogger("wqjax")

EARLIER_TEST_SHARE = 0.25


class Setting(NamedTuple):
    """What a ranking is on. `reach` is a horizon with its time step."""

    data: Provenance
    test_from: pd.Timestamp | None = None
    reach: tuple[int, str] | None = None


class Terms(NamedTuple):
    """Trials are ranked together only where all of these agree."""

    data: str
    test_from: str
    stride: int
    hold_out: str
    step: str
    horizon: int


@dataclass(frozen=True, eq=False)
class Step:
    """A contestant's `points` in one ranking. `changes` give it the same treatment as the others there."""

    contestant: Contestant
    period: Period
    terms: Terms
    points: list[Layer]
    cases: list[Case]
    changes: Layer

    def config_at(self, point: Layer, seed: int = 0) -> TrialConfig:
        entry = self.contestant.entry
        return entry.config_at(self.changes, {"seed": entry.seed + seed}, point)


@dataclass(frozen=True, eq=False)
class Plan:
    """Each contestant with its period. `tables` is all the data that the experiment reads, from `files`."""

    contestants: list[Contestant]
    periods: list[Period]
    tables: list[pd.DataFrame]
    files: list[Any]

    @classmethod
    def of(cls, config: ExperimentConfig, data: Any = None, benchmark: bool = False) -> "Plan":
        """A benchmark has only the models that it names, and scores them on the readings as they are."""
        plan = cls(list(config.contestants(with_persistence=not benchmark)), [], [], [])
        sources: dict[str, Period] = {}
        for contestant in plan.contestants:
            entry = contestant.entry
            source = str((entry.data, entry.reading, entry.inputs.static, entry.inputs.upstream, entry.downstream))
            if source not in sources:
                sources[source] = plan._read(entry, data)
            period = _tested(replace(sources[source], as_read=benchmark), entry)
            if entry.forecasts:
                plan.files.append(path := _forecasts_file(Path(entry.forecasts), contestant.study))
                plan.tables.append(table := read_forecasts(path, contestant.study))
                period = replace(period, forecasts=(fingerprint(table), table))
            plan.periods.append(period)
        return plan

    @property
    def entries(self) -> list[tuple[str, Entry, str]]:
        """Each study and entry, with a digest of its data."""
        digests = (period.key + (period.forecasts[0] if period.forecasts else "") for period in self.periods)
        return [(each.study, each.entry, digest) for each, digest in zip(self.contestants, digests, strict=True)]

    def with_entries(self, entries: list[Any]) -> "Plan":
        contestants = [replace(each, entry=entry) for each, entry in zip(self.contestants, entries, strict=True)]
        return replace(self, contestants=contestants)

    def check(self) -> None:
        """Refuse what cannot run, or would not do what it says."""
        steps = [step for ranking in self.rankings.values() for step in ranking]
        fairness.refuse_ignored((step.contestant, step.cases) for step in steps if not step.contestant.added)
        for step in steps:
            if step.period.forecasts:
                truth = step.period.truth(step.config_at(step.points[0]))
                truth.beside(step.period.forecasts[1], str(step.contestant.entry.forecasts))

    @functools.cached_property
    def rankings(self) -> dict[str, list[Step]]:
        """By title. A study whose trials differ in their terms becomes several."""
        rankings = {}
        for numbers in grouped(each.study for each in self.contestants):
            entered = [(self.contestants[number], self.periods[number]) for number in numbers]
            folds: dict[str, Fold] = {}
            steps = [step for each in entered if not each[0].added for step in _steps(*each, folds)]
            persistence = [each for each, _ in entered if each.added]
            for alike in grouped(step.terms for step in steps):
                title = _title(entered[0][0].study, steps[alike[0]].terms, [step.terms for step in steps])
                rankings[title] = _levelled([steps[number] for number in alike], persistence)
        return rankings

    @property
    def settings(self) -> dict[str, Setting]:
        return {
            title: Setting(first.period.data, first.period.test_from, (first.terms.horizon, first.terms.step))
            for title, (first, *_) in self.rankings.items()
        }

    def carry_out(self, bench: Bench) -> list[Trial]:
        steps = [(title, step) for title, ranking in self.rankings.items() for step in ranking]

        def take(number: int, title: str, step: Step) -> list[Trial]:
            log.info("[%d/%d] %s", number, len(steps), f"{title}: " * bool(title) + step.contestant.name)
            return list(_trials(bench, title, step))

        return bench.in_turn([functools.partial(take, number, *each) for number, each in enumerate(steps, 1)])

    def _read(self, entry: Entry, data: Any) -> Period:
        if data is None and not entry.data:
            raise InputError("The experiment has no data. Add data=FILE to the command, or `data:` to the config.")
        observations = read_observations(list(entry.data) if data is None else data, reading=entry.reading)
        table, static = observations.table, read_static(entry.inputs.static, entry.inputs.upstream)
        if entry.downstream:
            static = pd.DataFrame({DOWNSTREAM: entry.downstream}).rename_axis("station").combine_first(static)
        self.files.extend([*observations.reading_log.inputs, entry.inputs.static, entry.inputs.upstream])
        self.tables.extend(read := [table, static.reset_index()])
        reading, provenance = observations.reading_log.lasting, Provenance.of(observations)
        return Period(fingerprint(*read), table, static, reading, provenance, provenance.last, 1)


def _tested(period: Period, entry: Entry) -> Period:
    cut = parse_time(entry.test_from) if entry.test_from else time_before_last(period.table, entry.test_share)
    period = replace(period, test_from=cut, stride=entry.stride)
    if entry.earlier and len(past := period.past):
        period = period.ending(cut, time_before_last(past, EARLIER_TEST_SHARE))
    return period.holding_out(entry.hold_out, entry.hold_out_folds) if entry.hold_out else period


def _forecasts_file(path: Path, study: str) -> Path:
    file = path / f"{study}.csv" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file}: no such file of forecasts. Give a CSV file, or a folder with one for each task.")
    return file


def _steps(contestant: Contestant, period: Period, folds: dict[str, Fold]) -> Iterator[Step]:
    """Tries each shape of the contestant's models against the data. `folds` keeps the data as it was last encoded."""
    entry, points = contestant.entry, contestant.entry.points()
    probes = [(point, entry.config_at(point, probe)) for point in points for probe in search.probes(entry, point)]
    terms: dict[int, Terms] = {}
    cases: dict[int, Case] = {}
    for batch in grouped(period.batch_of(config) for _, config in probes):
        config = probes[batch[0]][1]
        shape = config.model_dump(include={"horizon", "step", "targets", "inputs"}), config.training.validation
        key = str(
            (period.key, period.test_from, period.stride, period.hold_out, shape, config.is_ours, config.features)
        )
        if key not in folds:
            folds.clear()
            folds[key] = period.fold(config)
        problem = folds[key].problem
        if config.is_ours:
            problem.check(config, len(batch) * entry.seeds * (1 + len(period.held_out)))
        elif config.model in PEERS:
            PEERS[config.model].check(config.model, config.baseline)
        from_prior = config.is_network and starts_from_prior(
            config, design(config, problem.dataset.targets, problem.training)
        )
        held_out = f"{period.hold_out} in {len(period.held_out)} folds" if period.hold_out else "none"
        reach = problem.encoder.grid.step, problem.encoder.horizon
        terms |= dict.fromkeys(batch, Terms(period.key, time_text(period.test_from), period.stride, held_out, *reach))
        cases |= {number: Case(probes[number][1], from_prior) for number in batch}
    for alike in grouped(terms[number] for number in range(len(probes))):
        own = {_described(point): point for point in (_as_read(*probes[number]) for number in alike)}
        yield Step(contestant, period, terms[alike[0]], list(own.values()), [cases[number] for number in alike], {})


def _as_read(point: Layer, config: TrialConfig) -> Layer:
    """A point without the keys that its model ignores, as in a grid that several models share."""
    unread = fairness.ignored(config)
    return {key: value for key, value in point.items() if setting_of(key) not in unread}


def _title(study: str, own: Terms, every: list[Terms]) -> str:
    differing = [
        name for name, values in zip(Terms._fields, zip(*every, strict=True), strict=True) if len({*values}) > 1
    ]
    shown = own._replace(data=str(list(dict.fromkeys(each.data for each in every)).index(own.data) + 1))._asdict()
    return ", ".join([study] * bool(study) + [f"{name} {shown[name]}" for name in differing])


def _levelled(steps: list[Step], persistence: list[Contestant]) -> list[Step]:
    """One ranking. If a model's protocol keeps the faults, all are scored with them."""
    first, configs = steps[0], [case.config for step in steps for case in step.cases]
    as_read = first.period.as_read or not all(each.inputs.remove_faults for each in configs)
    changes = fairness.level({step.contestant.name: (step.contestant, step.cases) for step in steps})
    for added in persistence:
        changes[added.name] = {"horizon": first.terms.horizon, "step": configs[0].step}
        steps = [*steps, Step(added, replace(first.period, forecasts=None), first.terms, [{}], [], {})]
    levelled = []
    for step in steps:
        own = changes[step.contestant.name]
        if step.contestant.entry.model == "persistence" and as_read:  # it is then the reference of every ratio
            own |= {"inputs.remove_faults": False}
        cases = [Case(config, prior and fairness.PRIOR not in own) for config, prior in step.cases]
        levelled.append(replace(step, period=replace(step.period, as_read=as_read), cases=cases, changes=own))
    return levelled


def _trials(bench: Bench, title: str, step: Step) -> Iterator[Trial]:
    entry, name, points = step.contestant.entry, step.contestant.name, step.points
    searched = [search.best_point(bench, step.period, entry, step.config_at, point) for point in points]
    points = [point for point, _ in searched]
    candidates = {_described(point): table for point, table in searched}
    if entry.folds and len(points) > 1:
        points = [points[tuning.best_on_folds(bench, step.period, list(map(step.config_at, points)), entry.folds)]]
    seeds = [1 if "seed" in fairness.ignored(step.config_at(point)) else entry.seeds for point in points]
    trials = [(point, step.config_at(point, seed)) for point, n in zip(points, seeds, strict=True) for seed in range(n)]
    variables = describe_variables(step.period.table) if entry.published else ()
    figures = {variables[find_variable(variables, key)].name: each for key, each in entry.published.items()}
    published = pd.DataFrame(figures).T.add_prefix("published_") if figures else None
    for (point, config), found in zip(trials, bench.run(step.period, [each for _, each in trials]), strict=True):
        settings = _described(point)
        yield Trial(title, name, settings, config.seed, *found, published, candidates[settings])


def _described(point: Layer) -> str:
    return " ".join(f"{key}={value}" for key, value in point.items())
