"""Refuses a job that cannot fit, before it starts."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from wqjax.errors import InputError

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(needed: float, what: str, cure: str, limit: float | None = None) -> None:
    """`limit` is in bytes, and by default the memory that this process may use."""
    limit, source = (limit, "on a device") if limit else memory_limit()
    if needed > limit:
        there = f"there is {limit / 1e9:,.1f} GB {source}"
        raise InputError(f"{what} would take about {needed / 1e9:,.1f} GB, and {there}. {cure}")


def memory_limit() -> tuple[float, str]:
    """The lowest cap on this process's memory, in bytes, and what sets it."""
    return min(
        [
            (psutil.virtual_memory().total, "on this machine"),
            *((cap, "in this container or job") for cap in _cgroup_caps()),
            *((cap, "in this SLURM job") for cap in _slurm_caps() if cap),  # 0 asks for all of a node
            *((cap, "left under ulimit") for cap in _ulimit_caps()),
        ]
    )


def _cgroup_caps() -> Iterator[int]:
    """Of this process's group and all above it. A container sees its own group as the root."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1 or 2
        for level in (PurePosixPath(group), *PurePosixPath(group).parents):
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int((CGROUPS / controllers / level.relative_to("/") / name).read_text())


def _slurm_caps() -> Iterator[int]:
    def number(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdecimal() else 0

    yield number("MEM_PER_NODE") * 2**20
    yield number("MEM_PER_CPU") * (number("CPUS_ON_NODE") or number("CPUS_PER_TASK")) * 2**20


def _ulimit_caps() -> Iterator[int]:
    """These count address space, of which libraries and threads have taken much already."""
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield max(cap - taken, 0)
