"""Training steps, against the PyTorch twins at their best."""

import math
import time
from collections.abc import Iterator
from typing import Any

import jax
import joblib
import numpy as np
from flax import nnx
from step_cases import MEMBERS, StepCase
from torch_steps import Job, time_way, ways

from wqjax.engine.batches import shuffled
from wqjax.engine.devices import available_devices
from wqjax.engine.training import Trainer


def compare(name: str, repeats: int) -> dict[str, Any]:
    """Seconds are for one step of one member, with all cores at work."""
    case = StepCase(name)
    trainer = case.trainer()
    job = _job(case, trainer)
    steps = trainer.options.steps_per_round * MEMBERS
    first, *rounds = (_seconds(trainer.run_round) for _ in range(repeats + 1))
    ours, loss = np.array(rounds) / steps, _first_loss(trainer, job)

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


def _job(case: StepCase, trainer: Trainer) -> Job:
    examples, options = case.problem.training.examples, trainer.options
    inputs, targets = options.gather(jax.device_put(examples), np.arange(len(examples.time)))
    units = trainer.train_rows.table[0]
    positions = np.arange(options.steps_per_round * options.batch, dtype=np.uint32)
    drawn = np.asarray(shuffled(positions, np.uint32(len(units)), np.uint32(0)))
    return Job(
        weights={name: trainer.start.arrays[name][0] for name in trainer.start.structure.shapes(nnx.Param)},
        kind=case.architecture.towers[0][0],
        groups=case.architecture.groups,
        dropout=case.config.training.dropout,
        windows=np.array(inputs.window),
        targets=np.array(targets.value[0]),
        rows=units[drawn].reshape(options.steps_per_round, -1).astype(np.int64),
        members=MEMBERS,
        device="cuda" if available_devices()[0].platform == "gpu" else "cpu",
    )


def _first_loss(trainer: Trainer, job: Job) -> float:
    @nnx.jit
    def loss(network: Any, examples: Any, rows: Any) -> Any:
        errors, counts = trainer.step.loss(network, trainer.step.gather(examples, rows))
        return (errors.sum() / counts.sum()) ** 0.5

    return float(loss(trainer.start.take([0]).modules()[0], trainer.data, job.rows[0]))


def _operations(case: StepCase, job: Job) -> Iterator[int]:
    """The matmuls' arithmetic: 6 operations a weight and row, for the forward pass and both gradients."""
    architecture = case.architecture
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
