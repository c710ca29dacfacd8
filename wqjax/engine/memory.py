"""Refuses a job that cannot fit, before it starts."""

import psutil

from wqjax.errors import InputError


def require_memory(needed: float, what: str, cure: str, limit: float | None = None) -> None:
    """`limit` is in bytes, and by default the machine's memory."""
    limit = limit or psutil.virtual_memory().total
    if needed > limit:
        raise InputError(f"{what} would take about {needed / 1e9:,.1f} GB, and there is {limit / 1e9:,.1f} GB. {cure}")
