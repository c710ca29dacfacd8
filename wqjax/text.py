"""Counts, lists and times as a person would write them."""

import pandas as pd


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: list[str], most: int | None) -> str:
    shown = names[:most]
    return ", ".join(shown) + (f" and {len(names) - len(shown):,} more" if len(shown) < len(names) else "")


def time_text(time: pd.Timestamp) -> str:
    """A time for a person to read, without a clock at midnight or seconds that are zero."""
    return str(time).removesuffix(" 00:00:00").removesuffix(":00")
