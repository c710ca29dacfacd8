"""Training steps, against the PyTorch twins at their best."""

import math
import time
from collections.abc import Iterator
from typing import Any

import jax
import joblib
import numpy as np
from step_cases import MEMBERS, StepCase
from torch_steps import Job, time_way, ways

from wqjax.engine.devices import available_devices
from wqjax.features.windows import targets


def compare(name: str, repeats: int) -> dict[str, Any]:
    """Seconds are for one step of one member, with all cores at work."""
    case = StepCase(name)
    trainer, job = case.trainer(), _job(case)
    steps = trainer.schedule.steps_per_round * MEMBERS
    first, *rounds = (_seconds(trainer.run_round) for _ in range(repeats + 1))
    ours, loss = np.array(rounds) / steps, _first_loss(case, job)

    peers = {str(way): time_way(job, way, repeats) for way in ways(job, joblib.cpu_count())}
    for way, timing in peers.items():
        if not math.isclose(timing.loss, loss, rel_tol=1e-4 if job.device == "cpu" else 1e-2):
            raise AssertionError(f"{name}: {way} has loss {timing.loss}, and wqjax {loss}, from the same weights")
    medians = {way: float(np.median(timing.seconds)) for way, timing in peers.items()}
    best = min(medians, key=medians.__getitem__)
    return {
        "case": name,
        "peer": best,
        "ratio": medians[best] / np.median(ours),
        "seconds": np.median(ours),
        "spread": np.ptp(ours) / np.median(ours),
        "compile_seconds": first - np.median(rounds),
        "peer_seconds": medians[best],
        "peer_spread": np.ptp(peers[best].seconds) / medians[best],
        "peer_compile_seconds": peers[best].compile_seconds,
        "share_of_floor": sum(_operations(case, job)) / _peak_rate() / np.median(ours),
        "all_peers": medians,
        "device": available_devices()[0].device_kind,
    }


def _seconds(work: Any) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _job(case: StepCase) -> Job:
    course, examples = case.course, case.problem.training.examples
    member, schedule, rows = course.members[0], course.schedule, np.arange(len(examples.time))
    architecture = course.untrained.architecture
    on_device = jax.device_put(examples)
    return Job(
        weights=course.untrained.blueprint.named(member.weights),
        kind=architecture.towers[0][0],
        groups=architecture.groups,
        dropout=member.dropout,
        windows=np.array(course.objective.framing.inputs(on_device, rows).window),
        targets=np.array(targets(on_device, rows).value[0]),
        rows=member.batches(0, schedule.steps_per_round, schedule.batch)[0].astype(np.int64),
        members=MEMBERS,
        device="cuda" if available_devices()[0].platform == "gpu" else "cpu",
    )


def _first_loss(case: StepCase, job: Job) -> float:
    course = case.course

    @jax.jit
    def loss(weights: Any, examples: Any, rows: Any) -> Any:
        errors, counts = course.objective(course.untrained.blueprint.module(weights), examples, rows, None)
        return (errors.sum() / counts.sum()) ** 0.5

    return float(loss(course.members[0].weights, case.problem.training.examples, job.rows[0]))


def _operations(case: StepCase, job: Job) -> Iterator[int]:
    """The matmuls' arithmetic: 6 operations a weight and row, for the forward pass and both gradients."""
    architecture = case.course.untrained.architecture
    last_attention = f"towers/0/layers/{architecture.towers[0][1] - 1}/" if job.kind == "attention" else "head"
    for name, array in job.weights.items():
        if name.endswith(("kernel", "recurrent")):
            once = job.kind == "mlp" or name.startswith(("head", "towers/0/output", last_attention))
            yield 6 * array.size * job.rows.shape[1] * (1 if once else architecture.window)


def _peak_rate() -> float:
    """Operations a second in a large matmul on each device at once."""
    size, devices = 1_024 if available_devices()[0].platform == "cpu" else 8_192, available_devices()
    matrices = [jax.device_put(np.ones((size, size), np.float32), device) for device in devices]
    best = min(_seconds(lambda: jax.block_until_ready([each @ each for each in matrices])) for _ in range(10))
    return 2 * size**3 * len(devices) / best
