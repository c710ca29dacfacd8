"""Runs whole commands, from their start to their files, and measures them."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
from peers import PEERS
from tasks import Task

DEFAULT = "gated-hidden:mlp"
WQJAX = [sys.executable, "-m", "wqjax"]


def measure(command: list[Any], cache: Path) -> dict[str, float]:
    """Wall time and peak memory. An empty `cache` folder makes wqjax compile everything, as on its first run."""
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)} if command[:3] == WQJAX else None
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()[-2_000:]}")
    return {"seconds": seconds, "peak_gb": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9}


def backtest(task: Task, model: str = DEFAULT, seed: int = 0) -> dict[str, Any]:
    """One of `PEERS`, or a model of wqjax's with nothing compiled beforehand."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "forecasts.csv")
        if model in PEERS:
            script = Path(__file__).with_name("peers.py")
            command = [sys.executable, script, model, task.data.with_name(f"{task.name}.json"), out]
        else:
            command = [*WQJAX, "backtest", task.data, "--model", model, "--seed", seed, "--out", scratch]
            command += ["--horizon", task.horizon, "--test-from", task.test_from, "--stride", task.stride]
        cost = measure(command, Path(scratch, "cache"))
        forecasts = pd.read_csv(out, parse_dates=["origin", "time"], dtype={"station": str})
    return {"task": task.name, "model": model, "seed": seed, **task.score(forecasts), **cost}
