"""Times a twin's training steps in each way that PyTorch offers, in processes of their own."""

import copy
import functools
import itertools
import math
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wqjax.forecasting.config import TrainingSettings

SECONDS_PER_REPEAT = 0.5
# torch.compile unrolls every step of every layer.
LONGEST_COMPILED_WINDOW = 12
# A batch may go in this many equal pieces, which fit a core's cache.
PIECES, FEWEST_ROWS = (1, 2, 4, 8, 15), 32


@dataclass(frozen=True)
class Job:
    """`examples` are cut out beforehand, as `twins.Batch`. `rows` is (step, batch)."""

    weights: dict[str, np.ndarray]
    kind: str
    groups: tuple[tuple[int, ...], ...]
    training: TrainingSettings
    anchored: bool
    examples: dict[str, np.ndarray]
    rows: np.ndarray
    device: str


@dataclass(frozen=True)
class Way:
    processes: int
    threads: int
    style: str = "native"
    compiled: bool = False
    vmapped: bool = False
    graphed: bool = False

    def __str__(self) -> str:
        mode = ("compiled" if self.compiled else "eager") + ", vmap" * self.vmapped + ", CUDA graphs" * self.graphed
        return f"PyTorch {self.style}, {mode}, {self.processes} × {self.threads} threads"


@dataclass(frozen=True)
class Timing:
    """`seconds` is for one step of one member, at each repeat.

    `loss` and `gradient` are the first batch's, without dropout. The gradient has the weights' order.
    """

    seconds: list[float]
    compile_seconds: float
    pieces: int
    loss: float
    gradient: np.ndarray


def ways(job: Job, cores: int, quick: bool) -> list[Way]:
    """Neither torch.compile nor vmap can enter the native recurrent kernels. `quick` skips ways that have not won."""
    recurrent = job.kind in ("lstm", "gru")
    styles = ["native", "written out"] if recurrent or job.kind == "cnn" else ["native"]
    compilable = not recurrent or job.examples["inputs"].shape[1] <= LONGEST_COMPILED_WINDOW
    if job.device == "cpu":
        found = [Way(cores, 1, style) for style in styles] + [Way(cores, 1, styles[-1], compiled=True)] * compilable
        return found if quick else [*found, Way(1, cores), *[Way(cores, 1, compiled=True)] * (job.kind == "cnn")]
    found = [
        Way(1, cores),
        Way(1, cores, graphed=True),
        *[Way(1, cores, compiled=True, graphed=True)] * (not recurrent),
    ]
    for style in ["written out", "wavefront"] if recurrent else styles:
        modes = [False, True] if compilable or style == "wavefront" else [False]
        found += [Way(1, cores, style, compiled, vmapped=True, graphed=True) for compiled in modes]
    return found


def time_way(job: Job, way: Way, repeats: int) -> Timing:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "twins"])
    with context.Manager() as manager, ProcessPoolExecutor(way.processes, context) as pool:
        together = manager.Barrier(way.processes)
        timings = [
            each.result() for each in [pool.submit(_work, job, way, repeats, together) for _ in range(way.processes)]
        ]
    rates = sum(1 / np.array(timing.seconds) for timing in timings)
    return replace(timings[0], seconds=list(1 / rates))


def _work(job: Job, way: Way, repeats: int, together: Any) -> Timing:
    import torch
    from twins import Twin

    torch.set_num_threads(way.threads)
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True  # as JAX does
    torch.backends.cudnn.benchmark = True
    if way.vmapped:  # the fused attention kernels fail under vmap
        torch.backends.cuda.enable_mem_efficient_sdp(False)
    examples = {name: torch.tensor(array, device=job.device) for name, array in job.examples.items()}
    rows, members = torch.tensor(job.rows, device=job.device), job.training.ensemble_size

    def stepper(way: Way, pieces: int) -> Callable[[Any], None]:
        learn = _learner(Twin(job, way.style).to(job.device), job, way)
        return lambda batch: learn(_in_pieces(examples, batch, pieces))

    def run(steps: list[Callable[[], None]], count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            for step in steps:
                step()
        if job.device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / count

    def eager_seconds(pieces: int) -> float:
        step = functools.partial(stepper(replace(way, compiled=False), pieces), rows[0])
        count = math.ceil(0.02 / run([step], 1))
        return min(run([step], count) for _ in range(3))

    size = rows.shape[1]
    splits = [count for count in PIECES if size % count == 0 and size // count >= FEWEST_ROWS]
    pieces = min(splits, key=eager_seconds) if job.device == "cpu" else 1
    started = time.perf_counter()
    if way.graphed:  # without vmap, the members run side by side on streams of their own
        steps = [_graphed(stepper(way, pieces), rows) for _ in range(1 if way.vmapped else members)]
    else:
        on_batch, batches = stepper(way, pieces), itertools.cycle(rows)
        steps = [lambda: on_batch(next(batches))]
    run(steps, 1)
    compile_seconds = time.perf_counter() - started
    run(steps, 2)
    count, seconds = max(3, int(SECONDS_PER_REPEAT / run(steps, 2))), []
    for _ in range(repeats):
        together.wait(timeout=1_800)
        seconds.append(run(steps, count) / (members if way.graphed else 1))
    return Timing(seconds, compile_seconds, pieces, *_first_gradient(job, way, _in_pieces(examples, rows[0], pieces)))


def _in_pieces(examples: dict[str, Any], rows: Any, pieces: int) -> list[dict[str, Any]]:
    return [{name: array.index_select(-2, some) for name, array in examples.items()} for some in rows.chunk(pieces)]


def _backward(summed_loss: Any, parameters: list[Any], pieces: list[dict[str, Any]], root: bool) -> Any:
    """Gives the parameters the gradient of the whole batch's mean loss, or of its root."""
    import torch

    weight = sum(piece["weights"].sum() for piece in pieces)
    if len(pieces) == 1:
        mean = summed_loss(pieces[0]) / weight
        (loss := (mean.sqrt() if root else mean).sum()).backward()
        return loss
    mean = 0
    for piece in pieces:
        (share := summed_loss(piece) / weight).backward()
        mean += share.detach()
    if root:
        torch._foreach_mul_([each.grad for each in parameters if each.grad is not None], 0.5 / mean.sqrt())
    return mean.sqrt() if root else mean


def _first_gradient(job: Job, way: Way, pieces: list[dict[str, Any]]) -> tuple[float, np.ndarray]:
    """A second twin, whose weights are their own serial numbers, tells where each of the first one's belongs."""
    from twins import Twin

    twin = Twin(replace(job, training=job.training.model_copy(update={"dropout": 0})), way.style).to(job.device)
    loss = _backward(twin, list(twin.parameters()), pieces, job.training.loss == "rmse").item()
    serials, count = {}, 1  # 0 is left for the weights that only PyTorch has
    for name, array in job.weights.items():
        serials[name], count = np.arange(count, count + array.size, dtype="f").reshape(array.shape), count + array.size
    gradient = np.zeros(count, np.float32)
    for own, places in zip(twin.parameters(), Twin(replace(job, weights=serials), way.style).parameters(), strict=True):
        if own.grad is not None:
            gradient[places.detach().numpy().astype(int)] = own.grad.cpu().numpy()
    return loss, gradient[1:]


def _learner(twin: Any, job: Job, way: Way) -> Callable[[list[dict[str, Any]]], None]:
    """One step of Adam, with the clipping, anchoring and averaging that the job has."""
    import torch

    parameters, summed_loss, settings = list(twin.parameters()), twin, job.training
    if way.vmapped:
        stacked, _ = torch.func.stack_module_state([copy.deepcopy(twin) for _ in range(settings.ensemble_size)])
        parameters = list(stacked.values())
        each_member = torch.func.vmap(
            lambda own, batch: torch.func.functional_call(twin, own, (batch,)), (0, None), randomness="different"
        )
        summed_loss = functools.partial(each_member, stacked)
    if way.compiled:
        summed_loss = torch.compile(summed_loss)
    optimiser = torch.optim.Adam(parameters, settings.learning_rate, fused=True, capturable=way.graphed)
    values = [each.detach() for each in parameters]
    start, average = ([each.clone() for each in values] for _ in range(2))

    def learn(pieces: list[dict[str, Any]]) -> None:
        optimiser.zero_grad()
        _backward(summed_loss, parameters, pieces, settings.loss == "rmse")
        if settings.max_gradient_norm:  # under vmap one norm serves all members, which only saves PyTorch work
            torch.nn.utils.clip_grad_norm_(parameters, settings.max_gradient_norm, foreach=True)
        optimiser.step()
        if job.anchored:
            torch._foreach_lerp_(values, start, settings.learning_rate)
        if settings.averaging:
            torch._foreach_lerp_(average, values, 1 - settings.averaging)

    return learn


def _graphed(step: Callable[[Any], None], rows: Any) -> Callable[[], None]:
    """The whole step, from picking its batch to the optimiser, as one CUDA graph."""
    import torch

    graph, stream, position = torch.cuda.CUDAGraph(), torch.cuda.Stream(), rows.new_zeros(1)

    def advance() -> None:
        step(rows.index_select(0, position.add_(1).remainder_(len(rows)))[0])

    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # compiling and the first allocations cannot be captured
            advance()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        advance()

    def replay(_holding_its_tensors: Any = advance) -> None:
        with torch.cuda.stream(stream):
            graph.replay()

    return replay
