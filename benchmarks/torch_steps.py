"""Times a twin's training steps in each way that PyTorch offers, in processes of their own."""

import copy
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

SECONDS_PER_REPEAT = 0.5


@dataclass(frozen=True)
class Job:
    """`windows` is (task, time, example, channel), cut out beforehand. `rows` is (step, batch)."""

    weights: dict[str, np.ndarray]
    kind: str
    groups: tuple[tuple[int, ...], ...]
    dropout: float
    windows: np.ndarray
    targets: np.ndarray
    rows: np.ndarray
    members: int
    device: str


@dataclass(frozen=True)
class Way:
    processes: int
    threads: int
    compiled: bool = False
    vmapped: bool = False

    def __str__(self) -> str:
        style = ("compiled" if self.compiled else "eager") + (", vmap" if self.vmapped else "")
        return f"PyTorch {style}, {self.processes} × {self.threads} threads"


@dataclass(frozen=True)
class Timing:
    """`seconds` is for one step of one member, at each repeat. `loss` is the first batch's, without dropout."""

    seconds: list[float]
    compile_seconds: float
    loss: float


def ways(job: Job, cores: int) -> list[Way]:
    # Neither torch.compile nor vmap can enter the native recurrent kernels.
    both = (False,) if job.kind in ("lstm", "gru") else (False, True)
    if job.device == "cuda":
        return [Way(1, cores, compiled, vmapped) for compiled in both for vmapped in both]
    return [Way(1, cores), *(Way(cores, 1, compiled) for compiled in both)]


def time_way(job: Job, way: Way, repeats: int) -> Timing:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(way.processes, context) as pool:
        together = manager.Barrier(way.processes)
        timings = [
            each.result() for each in [pool.submit(_work, job, way, repeats, together) for _ in range(way.processes)]
        ]
    rates = sum(1 / np.array(timing.seconds) for timing in timings)
    return Timing(list(1 / rates), timings[0].compile_seconds, timings[0].loss)


def _work(job: Job, way: Way, repeats: int, together: Any) -> Timing:
    import torch
    from twins import Twin

    torch.set_num_threads(way.threads)
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True  # as JAX does
    twin = Twin(job.weights, job.kind, job.groups, job.dropout).to(job.device)
    windows, targets, rows = (torch.tensor(each, device=job.device) for each in (job.windows, job.targets, job.rows))
    loss = twin.eval()(windows[:, :, rows[0]], targets[:, rows[0]]).item()
    step, members = _stepper(twin.train(), job, way)

    def run(count: int) -> float:
        started = time.perf_counter()
        for number in range(count):
            batch = rows[number % len(rows)]
            step(windows.index_select(2, batch), targets.index_select(1, batch))
        if job.device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / count

    compile_seconds = run(1)
    run(3)
    count, seconds = max(3, int(SECONDS_PER_REPEAT / run(2))), []
    for _ in range(repeats):
        together.wait(timeout=600)
        seconds.append(run(count) / members)
    return Timing(seconds, compile_seconds, loss)


def _stepper(twin: Any, job: Job, way: Way) -> tuple[Callable[..., None], int]:
    """A training step, and the number of members that it moves."""
    import torch

    parameters, loss_of = list(twin.parameters()), twin
    if way.vmapped:
        stacked, _ = torch.func.stack_module_state([copy.deepcopy(twin) for _ in range(job.members)])
        parameters = list(stacked.values())
        each_member = torch.func.vmap(lambda own, *batch: torch.func.functional_call(twin, own, batch), (0, None, None))

        def loss_of(*batch: Any) -> Any:
            return each_member(stacked, *batch).sum()

    if way.compiled:  # on a GPU, this mode replays CUDA graphs
        loss_of = torch.compile(loss_of, mode="reduce-overhead" if job.device == "cuda" else None)
    optimiser = torch.optim.Adam(parameters, 1e-3, fused=True)

    def step(*batch: Any) -> None:
        optimiser.zero_grad()
        loss_of(*batch).backward()
        optimiser.step()

    return step, job.members if way.vmapped else 1
