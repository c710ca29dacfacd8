"""Prints a benchmark's rows as they come, and keeps them as JSON."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd


def report(rows: Iterable[dict[str, Any]], path: Path | None) -> None:
    kept = []
    for row in rows:
        kept.append(row)
        print(
            ", ".join(
                f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}" for key, value in row.items()
            ),
            flush=True,
        )
        if path:
            path.write_text(json.dumps(kept, indent=1) + "\n")
    print("\n" + pd.DataFrame(kept).drop(columns="all_peers", errors="ignore").to_markdown(index=False, floatfmt=".4g"))
