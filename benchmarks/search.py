"""What an adaptive search takes to reach the best validation loss of a grid, in training steps and in CPU time.

    python benchmarks/search.py FILE horizon=3 test_from=1991-06-19

The grid is configs/sweep.yaml, with its own early stopping, and the search is configs/search.yaml. Neither refits or
tests. Each is timed with its program already compiled, and the search up to the end of the wave that gets there.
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
MOST_CANDIDATES = 32


def timed(work, *arguments):
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def compare(file: Path, settings: dict, seed: int, warm: bool) -> dict[str, float]:
    def step_of(name: str):
        return Plan.of(ExperimentConfig.resolve(CONFIGS / name, settings, {"seed": seed}), file).rankings[""][0]

    grid, adaptive = step_of("sweep.yaml"), step_of("search.yaml")
    configs = list(map(grid.config_at, grid.points))

    def whole_grid():
        return search.train_candidates(grid.period.fold(configs[0]).problem, configs, lambda progress, losses: [])

    def searched(candidates: int):
        entry = adaptive.contestant.entry.model_copy(update={"search_trials": candidates})
        return search.best_point(Bench(Shelf(None)), adaptive.period, entry, adaptive.config_at, {})[1]

    if not warm:
        whole_grid()
    curves, grid_seconds = timed(whole_grid)
    best, grid_steps = curves["loss"].min(), curves.groupby("candidate")["step"].max().sum()
    found = searched(MOST_CANDIDATES)
    reached = found["validation_loss"] <= best
    candidates = (reached.argmax() // search.WAVE + 1) * search.WAVE if reached.any() else MOST_CANDIDATES
    found, seconds = timed(searched, candidates)
    return {
        "seed": seed,
        "grid_loss": best,
        "search_loss": found["validation_loss"].min(),
        "reached": reached.any(),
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
    report((compare(arguments.file, settings, seed, seed > 0) for seed in range(arguments.seeds)), arguments.json)


if __name__ == "__main__":
    main()
