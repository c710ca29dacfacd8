"""Reading five million values, against `pandas.read_csv` and a pivot.

    python benchmarks/reading.py [--values N]

`ratio` is the peer's time over ours, so 0.5 means that wqjax takes twice as long.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import wqjax

KEYS = ["station", "time"]
STEPS, VARIABLES, REPEATS = 2_000, 6, 3
PEER = "pandas.read_csv + pivot"


def run(values: int = 5_000_000) -> list[dict[str, Any]]:
    """A row for each layout of one simulated table, with the best of a few runs on each side."""
    # About a tenth of a simulated network's cells are gaps.
    wide = wqjax.simulate(stations=max(1, round(values / (0.9 * STEPS * VARIABLES))), steps=STEPS, step="1h")
    plain = wide.assign(**{"NH3-N": wide["NH3-N"].str.lstrip("<").astype(float)})
    long = plain.melt(KEYS).dropna()
    cases = {
        "wide": plain,
        "wide, with non-detects": wide,
        "wide, shuffled": plain.sample(frac=1, random_state=0),
        "long": long,
        "long, shuffled": long.sample(frac=1, random_state=0),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        for case, table in cases.items():
            table.to_csv(path, index=False)
            ours, theirs = (_best_seconds(partial(read, path)) for read in (wqjax.read, _read_with_pandas))
            rows.append(
                {
                    "case": f"reading {len(long):,} values, {case}",
                    "peer": PEER,
                    "seconds": ours,
                    "peer_seconds": theirs,
                    "ratio": theirs / ours,
                }
            )
    return rows


def _read_with_pandas(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, parse_dates=["time"], dtype={"station": str})
    if "variable" in table:
        return table.pivot(index="time", columns=["variable", "station"], values="value")
    return table.pivot(index="time", columns="station")


def _best_seconds(job: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--values", type=int, default=5_000_000)
    print(pd.DataFrame(run(parser.parse_args().values)).round(2).to_string(index=False))
