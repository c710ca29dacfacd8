"""Runs each trial once, in batches, whichever process gets to it first."""

import functools
import multiprocessing
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from wqjax.engine import cluster
from wqjax.errors import InputError
from wqjax.experiments.meter import Meter
from wqjax.experiments.outcomes import FORECASTS, Answer, Arena, Outcome
from wqjax.experiments.shelf import Shelf, digest, name_of
from wqjax.storage.files import write_table
from wqjax.storage.run_folder import BusyError


class Trial(NamedTuple):
    """`folder` is its name on the shelf.

    Attributes:
        published: A paper's figures by variable, as further scores.
        search: The candidates that its settings were chosen from.
    """

    study: str
    model: str
    settings: str
    seed: int
    folder: str
    outcome: Outcome
    published: pd.DataFrame | None = None
    search: pd.DataFrame | None = None


def grouped(keys: Iterable[Hashable]) -> list[list[int]]:
    """The positions of equal keys."""
    groups: dict[Hashable, list[int]] = {}
    for number, key in enumerate(keys):
        groups.setdefault(key, []).append(number)
    return list(groups.values())


@dataclass
class Bench:
    """With `isolated`, each batch runs in a new process, with nothing compiled or loaded beforehand."""

    shelf: Shelf
    isolated: bool = False
    _waits: bool = False

    def in_turn(self, steps: Sequence[Callable[[], list[Trial]]]) -> list[Trial]:
        """The trials of all steps. What another process is working on is passed over, and waited for at the end."""
        finished: dict[int, list[Trial]] = {}
        for self._waits in (False, True):
            for number in sorted(set(range(len(steps))) - finished.keys()):
                try:
                    finished[number] = steps[number]()
                except BusyError:
                    if self._waits:
                        raise
        return [trial for number in sorted(finished) for trial in finished[number]]

    def run(self, arena: Arena, configs: Sequence[Any]) -> list[tuple[str, Outcome]]:
        """Each config's name on the shelf, and its outcome."""
        names, busy = [name_of(arena.define(config)) for config in configs], None
        for numbers in grouped(map(arena.batch_of, configs)):
            batch = {names[number]: configs[number] for number in numbers}
            try:
                self.once(batch, functools.partial(self._examine, arena))
            except BusyError as error:
                busy = error
        if busy:
            raise busy
        return [(name, self.shelf.get(name)) for name in names]

    def once(self, batch: dict[str, Any], work: Callable[[list[Any], Path | None], None]) -> None:
        """Have `work` shelve those of the batch, by name, that are not on the shelf. It gets a checkpoint folder."""
        with self.shelf.claiming(list(batch), self._waits) as scratch:
            found = cluster.from_leader(np.array([cluster.leads() and self.shelf.has(name) for name in batch]))
            if missing := [name for name, is_there in zip(batch, found, strict=True) if not is_there]:
                work([batch[name] for name in missing], scratch and scratch / digest(missing))

    def _examine(self, arena: Arena, configs: list[Any], checkpoints: Path | None) -> None:
        if not self.isolated:
            _examine(self.shelf, arena, configs, checkpoints)
            return
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_afresh) as process:
            shelf = Shelf(self.shelf.folder, self.shelf.overwrite)
            try:
                process.submit(_examine, shelf, arena, configs, checkpoints).result()
            except BrokenExecutor:
                raise InputError(
                    "A trial's process died, perhaps for lack of memory. The same command resumes."
                ) from None


def _examine(shelf: Shelf, arena: Arena, configs: list[Any], checkpoints: Path | None) -> None:
    with Meter(checkpoints.parent.with_suffix(".seconds") if checkpoints and cluster.leads() else None) as fitting:
        forecasters = arena.fit(configs, checkpoints)
        train_seconds, train_gb, held_gb = fitting.seconds / len(configs), fitting.peak_gb, fitting.held_gb
        judge = arena.judge(configs[0])
        for config, forecaster in zip(configs, forecasters, strict=True):
            if forecaster is None:
                shelf.put(arena.define(config), Outcome())
                continue
            with Meter() as forecasting:
                answer = forecaster()
                seconds, forecast_gb = forecasting.seconds, held_gb + forecasting.peak_gb
            cost = {
                "seconds": train_seconds + seconds,
                "train_seconds": train_seconds,
                "windows_per_second": answer.facts.get("windows", np.nan) / train_seconds or np.nan,
                "forecasts_per_second": len(answer.forecasts) / seconds,
                "peak_gb": max(train_gb, forecast_gb),
            }
            outcome, forecasts = judge(replace(answer, facts=answer.facts | cost))
            write = functools.partial(_write, forecasts, answer)
            shelf.put(arena.define(config), outcome, write, arena.trained_on.to_dict())


def _write(forecasts: pd.DataFrame, answer: Answer, folder: Path) -> None:
    write_table(forecasts, folder / FORECASTS)
    if answer.save:
        answer.save(folder)


def _start_afresh() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    jax.config.update("jax_enable_compilation_cache", False)
    threading.Thread(target=end_with_parent, daemon=True).start()
