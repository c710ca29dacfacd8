"""Accuracy and time of wqjax and its peers on a folder of tasks (see tasks.py). Errors are ratios to persistence."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from commands import DEFAULT, backtest
from peers import installed
from reporting import report
from tasks import Task, read_tasks

import wqjax

ABLATIONS: dict[str, dict[str, Any]] = {
    "default": {},
    **{f"sharing: {name}": {"model": f"{name}:mlp"} for name in ("none", "hard", "soft", "gate")},
    "untied weights": {"network.tied": False},
    "no pre-training": {"network.pretrained": False},
    "no local scaling, summaries or guides": {"inputs.scaling": "standard"},
    "no refit": {"training.refit": False},
    "no shrinking": {"shrink": False},
    "one member": {"training.members": 1},
    "bfloat16": {"training.precision": "bfloat16"},
}
ABLATION_MEMBERS = 4


def ablation(tasks: list[Task]) -> Iterator[dict[str, Any]]:
    """On earlier cuts, so that what it supports owes nothing to the test periods."""
    for task in map(Task.earlier, tasks):
        protocol = {"horizon": task.horizon, "stride": task.stride, "test_from": task.test_from}
        for name, change in ABLATIONS.items():
            results = wqjax.backtest(task.table, {"training.members": ABLATION_MEMBERS}, **protocol, **change)
            yield {"task": task.name, "change": name, **task.score(results.forecasts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", help="by default, wqjax's default and every peer that is installed")
    parser.add_argument("--seeds", type=int, default=3, help="of wqjax's default")
    parser.add_argument("--ablation", action="store_true", help="instead, change one part of the default at a time")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    tasks = read_tasks(arguments.folder)
    comparison = (
        backtest(task, model, seed)
        for model in arguments.models or [DEFAULT, *installed()]
        for task in tasks
        for seed in range(arguments.seeds if model == DEFAULT else 1)
    )
    report(ablation(tasks) if arguments.ablation else comparison, arguments.json)


if __name__ == "__main__":
    main()
