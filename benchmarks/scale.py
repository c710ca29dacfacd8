"""Time and peak memory of `wqjax forecast`, from a Parquet file to its report, as the data grows."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
from commands import WQJAX, measure
from reporting import report

# Stations, steps, variables and window.
SIZES = {
    "wide": (1_500, 400, 4, 12),
    "long-window": (10, 100_000, 14, 720),
    "thirty": (50, 400, 30, 12),
    "tenth": (1_000, 2_000, 9, 12),
    "largest": (10_000, 2_000, 9, 12),
}
STATIONS_AT_A_TIME = 250


def write_network(path: Path, stations: int, steps: int, variables: int) -> None:
    """Hourly random walks with a daily cycle and gaps."""
    random, times = np.random.default_rng(0), pd.date_range("2010", periods=steps, freq="h")

    def block(first: int) -> pa.Table:
        names = [f"simulated-{number}" for number in range(first, min(first + STATIONS_AT_A_TIME, stations))]
        shocks = random.standard_normal((2, len(names), steps, variables), np.float32)
        values = 100 + 0.1 * shocks[0].cumsum(axis=1) + 0.2 * shocks[1] + np.sin(np.arange(steps) * np.pi / 12)[:, None]
        values[random.random(values.shape) < 0.05] = np.nan
        index = pd.MultiIndex.from_product([names, times], names=["station", "time"])
        table = pd.DataFrame(values.reshape(-1, variables).round(2), index).add_prefix("x")
        return pa.Table.from_pandas(table.reset_index())

    first = block(0)
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for start in range(STATIONS_AT_A_TIME, stations, STATIONS_AT_A_TIME):
            writer.write_table(block(start))


def rows(names: list[str], epochs: int | None) -> Iterator[dict[str, Any]]:
    for name in names:
        stations, steps, variables, window = SIZES[name]
        with tempfile.TemporaryDirectory() as scratch:
            data, config = Path(scratch, "network.parquet"), Path(scratch, "config.yaml")
            write_network(data, stations, steps, variables)
            config.write_text(json.dumps({"inputs.window": window, "training.epochs": epochs}))
            command = [*WQJAX, "forecast", data, "--horizon", 4, "--config", config, "--out", Path(scratch, "run")]
            size = {"stations": stations, "steps": steps, "variables": variables, "window": window}
            yield size | measure(command, Path(scratch, "cache"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--epochs", type=int, help="the most passes over every origin; by default, the usual training")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    report(rows(arguments.sizes, arguments.epochs), arguments.json)


if __name__ == "__main__":
    main()
