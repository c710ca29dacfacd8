"""An ensemble of multi-task networks, one for each fold, trained and applied by the engine."""

import functools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float

from wqjax import engine
from wqjax.errors import InputError
from wqjax.estimation.splits import Split
from wqjax.indices import doe
from wqjax.models.index_network import Evidence, IndexNetwork

log = logging.getLogger("wqjax")

BINS = 48
# The histogram reaches this share of the training range past each end of it.
BIN_MARGIN = 0.1
# The heads work in tens of index points, which keeps their errors near one.
POINTS = 10.0
TARGET_WEIGHTS = (1.0, *doe.WEIGHTS)
HISTOGRAM_WEIGHT = 2.0
STEPS_PER_ROUND = 100


class Batch(NamedTuple):
    """`targets` are the index and then its sub-indices, NaN where unknown. `place` is in histogram bins."""

    evidence: Evidence
    targets: Float[np.ndarray, "sample 7"]
    place: Float[np.ndarray, " sample"]


class Outputs(NamedTuple):
    mean: Float[np.ndarray, " sample"]
    sub_indices: Float[np.ndarray, "sample 6"]
    histogram: Float[np.ndarray, "sample bin"]


@dataclass(frozen=True)
class Networks:
    members: engine.Stack
    centres: Float[np.ndarray, " 7"]
    edges: Float[np.ndarray, " edge"]

    def to_dict(self) -> dict[str, Any]:
        weights = {name: self.members.arrays[name] for name in self.members.structure.shapes(nnx.Param)}
        return {"weights": weights, "centres": self.centres, "edges": self.edges}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], width: int, depth: int, inputs: int) -> "Networks":
        untrained = engine.Stack.of([_network(inputs, width, depth, engine.member_rngs(0))])
        return cls(untrained.updated(stored["weights"]), stored["centres"], stored["edges"])

    def apply(self, evidence: Evidence, member: int | None = None) -> Outputs:
        """One member's outputs, or the mean of them all."""
        members = self.members if member is None else self.members.take([member])
        targets, histogram = (each.astype(np.float64) for each in engine.apply(members, _forward, evidence, mean=True))
        targets = targets * POINTS + self.centres
        # The index's own head and the mean of its histogram err differently.
        index = (targets[:, 0] + histogram @ (self.edges[1:] + self.edges[:-1]) / 2) / 2
        return Outputs(index, targets[:, 1:], histogram)


def fit_networks(
    evidence: Evidence,
    targets: Float[np.ndarray, "sample 7"],
    folds: Sequence[Split],
    *,
    width: int,
    depth: int,
    steps: int,
    seed: int,
    checkpoints: Path | None,
) -> Networks:
    """Train a member on each fold's training rows, until its held-out rows stop improving."""
    index, centres = targets[:, 0], targets.mean(axis=0)
    margin = max(BIN_MARGIN * np.ptp(index), 1.0)
    edges = np.linspace(index.min() - margin, index.max() + margin, BINS + 1)
    place = (index - edges[0]) / (edges[1] - edges[0])
    steps = math.ceil(steps / STEPS_PER_ROUND) * STEPS_PER_ROUND
    log.info("  Training %d networks, for up to %s steps.", len(folds), f"{steps:,}")
    result = engine.fit(
        functools.partial(_network, evidence.values.shape[1], width, depth),
        _loss,
        Batch(evidence, ((targets - centres) / POINTS).astype(np.float32), place.astype(np.float32)),
        optimizer=_optimizer(steps),
        members=len(folds),
        seed=seed,
        train_rows=[fold.train for fold in folds],
        validation_rows=[fold.test for fold in folds],
        steps=steps,
        steps_per_round=STEPS_PER_ROUND,
        batch=256,
        patience=6,
        averaging=0.99,
        elementwise=True,
        floats_per_row=width,
        checkpoints=checkpoints,
    )
    if (result.best_step == 0).any():
        raise InputError("The network diverged on these samples. Try another --seed, or --model xgboost.")
    return Networks(result.stack, centres, edges)


@functools.cache  # so that fits of one shape share a compiled program
def _optimizer(steps: int) -> optax.GradientTransformation:
    rate = optax.warmup_cosine_decay_schedule(0, 0.02, STEPS_PER_ROUND // 2, steps, 0.001)
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, b2=0.99, weight_decay=0.1))


def _network(inputs: int, width: int, depth: int, rngs: nnx.Rngs) -> IndexNetwork:
    return IndexNetwork(inputs, len(TARGET_WEIGHTS), BINS, width=width, depth=depth, rngs=rngs)


def _forward(network: IndexNetwork, evidence: Evidence) -> tuple[Array, Array]:
    heads = network(evidence)
    return heads.targets, jax.nn.softmax(heads.logits)


def _loss(network: IndexNetwork, batch: Batch) -> Float[Array, " batch"]:
    evidence, targets, place = batch
    heads = network(evidence)
    errors = jnp.where(jnp.isnan(targets), 0, heads.targets - jnp.nan_to_num(targets))
    # A target smeared over neighbouring bins teaches the histogram that its bins are in order.
    smeared = jax.nn.softmax(-((jnp.arange(BINS)[None] + 0.5 - place[:, None]) ** 2))
    surprise = optax.softmax_cross_entropy(heads.logits, smeared)
    return errors**2 @ jnp.array(TARGET_WEIGHTS) + HISTOGRAM_WEIGHT * surprise
