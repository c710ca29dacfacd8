"""What an adaptive search takes to reach the best validation loss of a grid, in training steps and in CPU time.

    python benchmarks/search.py FILE [KEY=VALUE]...

The grid is configs/sweep.yaml, with its own early stopping, and the search is configs/search.yaml. Neither refits or
tests. Each is timed with its program already compiled, and the search up to the end of the wave that gets there,
or to as many candidates as the grid has.
"""

import argparse
import time
from pathlib import Path

from reporting import report

from wqjax.experiments import search
from wqjax.experiments.bench import Bench
from wqjax.experiments.config import ExperimentConfig
from wqjax.experiments.plan import Plan
from wqjax.experiments.shelf import Shelf
from wqjax.settings import parse_assignments

CONFIGS = Path(__file__).parents[1] / "configs"


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def compare(file: Path, settings: dict, seed: int) -> dict[str, float]:
    def step_of(name: str):
        return Plan.of(ExperimentConfig.resolve(CONFIGS / name, settings, {"seed": seed}), file).rankings[""][0]

    grid, adaptive = step_of("sweep.yaml"), step_of("search.yaml")
    configs = list(map(grid.config_at, grid.points))

    def whole_grid(review):
        return search.train_candidates(grid.period.fold(configs[0]).problem, configs, review)

    def searched(candidates: int, shelf: Shelf):
        entry = adaptive.contestant.entry.model_copy(update={"search_trials": candidates})
        return search.best_point(Bench(shelf), adaptive.period, entry, adaptive.config_at, {})[1]

    whole_grid(lambda progress, losses: list(losses))  # one round, to compile
    curves, grid_seconds = timed(whole_grid, lambda progress, losses: [])
    best, grid_steps, shelf = curves["loss"].min(), curves.groupby("candidate")["step"].max().sum(), Shelf(None)
    for candidates in range(search.WAVE, len(configs) + 1, search.WAVE):
        if searched(candidates, shelf)["validation_loss"].min() <= best:
            break
    found, seconds = timed(searched, candidates, Shelf(None))
    return {
        "seed": seed,
        "grid_median": curves.groupby("candidate")["loss"].min().median(),
        "grid_best": best,
        "search_best": found["validation_loss"].min(),
        "candidates": candidates,
        "share_of_steps": found["steps"].sum() / grid_steps,
        "share_of_cpu_time": seconds / grid_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    settings = parse_assignments(arguments.settings)
    report((compare(arguments.file, settings, seed) for seed in range(arguments.seeds)), arguments.json)


if __name__ == "__main__":
    main()
