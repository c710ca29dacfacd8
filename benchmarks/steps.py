"""Training steps, against the PyTorch twins at their best."""

import math
import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import joblib
import numpy as np
from flax import nnx
from step_cases import StepCase
from torch_steps import Job, Timing, time_way, ways

from wqjax.engine.batches import shuffled
from wqjax.engine.devices import available_devices
from wqjax.engine.training import Trainer
from wqjax.models.heads import lead_features


def compare(name: str, repeats: int, quick: bool) -> dict[str, Any]:
    """Seconds are for one step of one member, with all cores at work."""
    case = StepCase(name)
    trainer = case.trainer()
    job = _job(case, trainer)
    steps = trainer.options.steps_per_round * trainer.options.members
    first, *rounds = (_seconds(trainer.run_round) for _ in range(repeats + 1))
    ours, expected = np.array(rounds) / steps, _first_gradient(trainer, job)

    peers = {str(way): time_way(job, way, repeats) for way in ways(job, joblib.cpu_count(), quick)}
    for way, timing in peers.items():
        _require_the_same(f"{name}: {way}", timing, *expected, tolerance=1e-3 if job.device == "cpu" else 5e-2)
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
        "peer_pieces": peers[best].pieces,
        "share_of_floor": sum(_operations(case, job)) / _peak_rate() / np.median(ours),
        "all_peers": medians,
        "device": available_devices()[0].device_kind,
    }


def _seconds(work: Any) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _job(case: StepCase, trainer: Trainer) -> Job:
    options, kind, random = trainer.options, case.architecture.towers[0][0], np.random.default_rng(0)
    units = trainer.train_rows.table[0]
    positions = np.arange(options.steps_per_round * options.batch, dtype=np.uint32)
    drawn = np.asarray(shuffled(positions, np.uint32(len(units)), np.uint32(0)))
    inputs, targets = jax.jit(options.gather)(trainer.data, np.arange(units.max() + 1))
    examples = {"inputs": inputs.flat() if kind == "mlp" else inputs.window}
    by_lead = {"targets": targets.value[None], "weights": targets.weight[None]}
    if case.architecture.guides:
        leads, at_lead = lead_features(inputs)
        growth = jnp.broadcast_to(jnp.log(leads) / 4, by_lead["targets"].shape)
        by_lead |= {"guides": inputs.guides, "at_lead": at_lead, "growth": growth}
    examples |= {name: array.transpose(2, 1, 3, 0) for name, array in by_lead.items()}
    # With noise, so that no gradient hides behind a layer of zeros.
    weights = {
        name: trainer.start.arrays[name][0] + random.normal(0, 0.02, shape).astype(np.float32)
        for name, shape in trainer.start.structure.shapes(nnx.Param).items()
    }
    return Job(
        weights=weights,
        kind=kind,
        groups=case.architecture.groups,
        training=case.config.training,
        anchored=options.optimizer.anchored,
        examples=jax.tree.map(np.array, examples),
        rows=units[drawn].reshape(options.steps_per_round, -1).astype(np.int64),
        device="cuda" if available_devices()[0].platform == "gpu" else "cpu",
    )


def _first_gradient(trainer: Trainer, job: Job) -> tuple[float, dict[str, np.ndarray]]:
    step, others = trainer.step, {name: array[0] for name, array in trainer.start.arrays.items()}

    def loss(weights: Any, examples: Any, rows: Any) -> Any:
        total, (share, _) = step.sums(others | weights, examples, rows, training=False)
        return step.mean(total, share)

    value, gradient = jax.jit(jax.value_and_grad(loss))(job.weights, trainer.data, job.rows[0])
    return float(value), {name: np.ravel(gradient[name]) for name in job.weights}


def _require_the_same(who: str, timing: Timing, loss: float, gradient: dict[str, np.ndarray], tolerance: float) -> None:
    """The loss, and the gradient of each array of weights, from the same weights."""
    if not math.isclose(timing.loss, loss, rel_tol=tolerance / 10):
        raise AssertionError(f"{who} has loss {timing.loss}, and wqjax {loss}")
    theirs = np.split(timing.gradient, np.cumsum([len(each) for each in gradient.values()])[:-1])
    for (name, ours), other in zip(gradient.items(), theirs, strict=True):
        if not (error := np.linalg.norm(other - ours)) <= tolerance * np.linalg.norm(ours):
            raise AssertionError(f"{who} misses the gradient of {name}, of size {np.linalg.norm(ours)}, by {error}")


def _operations(case: StepCase, job: Job) -> Iterator[float]:
    """The matmuls' arithmetic: 6 operations each time that a weight is used, for the loss and both gradients."""
    shape, rows = case.architecture, job.rows.shape[1]
    last_attention = f"towers/0/layers/{shape.towers[0][1] - 1}/" if job.kind == "attention" else "head"
    for name, array in job.weights.items():
        tied_tasks = len(shape.towers) if shape.tied and "shared" not in name else 1
        if name.endswith(("from_lead", "to_outputs")):
            yield 6 * array.size * rows * tied_tasks * job.examples["targets"].shape[1]
        elif name.endswith(("kernel", "recurrent")) and not name.endswith("key/kernel"):
            once = job.kind == "mlp" or name.startswith(("head", "towers/0/output", last_attention))
            yield 6 * array.size * rows * tied_tasks * (1 if once else shape.window - name.endswith("recurrent"))


def _peak_rate() -> float:
    """Operations a second in a large matmul on each device at once."""
    size, devices = 1_024 if available_devices()[0].platform == "cpu" else 8_192, available_devices()
    matrices = [jax.device_put(np.ones((size, size), np.float32), device) for device in devices]
    best = min(_seconds(lambda: jax.block_until_ready([each @ each for each in matrices])) for _ in range(10))
    return 2 * size**3 * len(devices) / best
