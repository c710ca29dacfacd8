"""An ensemble of multi-task networks, one for each fold, trained and applied by the engine."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from wqjax.engine.members import Member
from wqjax.engine.programs import FORWARD_CHUNKS, FORWARD_ROWS, apply_members
from wqjax.engine.training import Schedule, train
from wqjax.engine.weights import Blueprint, flatten
from wqjax.errors import InputError
from wqjax.estimation.splits import Split
from wqjax.indices import doe
from wqjax.models.dropout import Noise
from wqjax.models.index_network import Evidence, IndexNetwork

log = logging.getLogger("wqjax")

BINS = 48
# The histogram reaches this share of the training range past each end of it.
BIN_MARGIN = 0.1
# The heads work in tens of index points, which keeps their errors near one.
POINTS = 10.0
TARGET_WEIGHTS = (1.0, *doe.WEIGHTS)
HISTOGRAM_WEIGHT = 2.0
# This share of the training rows loses some of its evidence, so that any subset works later.
THINNED_ROWS = 0.25
LEARNING_RATE, WEIGHT_DECAY = 1e-2, 0.2
SCHEDULE = Schedule(batch=256, steps_per_round=100, patience=10, averaging=0.998, max_gradient_norm=1.0)
BLOCK_ROWS = FORWARD_CHUNKS * FORWARD_ROWS


class Examples(NamedTuple):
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
    width: int
    depth: int
    inputs: int
    weights: Float[np.ndarray, "member weight"]
    centres: Float[np.ndarray, " 7"]
    edges: Float[np.ndarray, " edge"]

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint.of(_network(self.inputs, self.width, self.depth, 0))

    def apply(self, evidence: Evidence, member: int | None = None) -> Outputs:
        """One member's outputs, or the mean of them all."""
        weights, blueprint = self.weights if member is None else self.weights[[member]], self.blueprint
        parts, samples = [], len(evidence.values)
        for start in range(0, samples, BLOCK_ROWS):
            # Blocks of one size compile once.
            block = np.arange(start, start + BLOCK_ROWS).clip(max=samples - 1)
            rows = np.arange(block[-1] - start + 1)
            outputs = apply_members(blueprint, _forward, weights, evidence.take(block), rows)
            parts.append([each.mean(axis=0) for each in outputs])
        targets, histogram = (np.concatenate(each, dtype=np.float64) for each in zip(*parts, strict=True))
        targets = targets * POINTS + self.centres
        # The index's own head and the mean of its histogram err differently.
        index = (targets[:, 0] + histogram @ (self.edges[1:] + self.edges[:-1]) / 2) / 2
        return Outputs(index, targets[:, 1:], histogram)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.blueprint.named(self.weights), "centres": self.centres, "edges": self.edges}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], width: int, depth: int, inputs: int) -> "Networks":
        untrained = cls(width, depth, inputs, np.empty(0), stored["centres"], stored["edges"])
        return replace(untrained, weights=untrained.blueprint.joined(stored["weights"]))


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
    examples = Examples(evidence, ((targets - centres) / POINTS).astype(np.float32), place.astype(np.float32))
    inputs = evidence.values.shape[1]
    seeds = [seed * len(folds) + number for number in range(len(folds))]
    networks = [_network(inputs, width, depth, each) for each in seeds]
    rounds = math.ceil(steps / SCHEDULE.steps_per_round)
    members = [
        Member(each, flatten(network), fold.train, fold.test, rounds, LEARNING_RATE, WEIGHT_DECAY, THINNED_ROWS)
        for each, network, fold in zip(seeds, networks, folds, strict=True)
    ]
    log.info("  Training %d networks, for up to %s steps.", len(members), f"{steps:,}")
    outcome = train(Blueprint.of(networks[0]), _loss, examples, members, SCHEDULE, folder=checkpoints)
    if (outcome.best_round == 0).any():
        raise InputError("The network diverged on these samples. Try another --seed, or --model xgboost.")
    return Networks(width, depth, inputs, outcome.weights, centres, edges)


def _network(inputs: int, width: int, depth: int, seed: int) -> IndexNetwork:
    rng = np.random.default_rng(seed)
    return IndexNetwork(inputs, len(TARGET_WEIGHTS), BINS, width=width, depth=depth, rng=rng)


def _forward(network: IndexNetwork, evidence: Evidence, rows: Int[Array, " batch"]) -> tuple[Array, Array]:
    heads = network(evidence.take(rows))
    return heads.targets, jax.nn.softmax(heads.logits)


def _loss(
    network: IndexNetwork, examples: Examples, rows: Int[Array, " batch"], noise: Noise | None
) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
    evidence, targets, place = jax.tree.map(lambda array: array[rows], examples)
    if noise is not None:
        draws = noise.bits((len(rows), draws_per_row(evidence)), "evidence") / 2.0**32
        evidence = thin(evidence, draws, noise.rate)
    heads = network(evidence)
    errors = jnp.where(jnp.isnan(targets), 0, heads.targets - jnp.nan_to_num(targets))
    # A target smeared over neighbouring bins teaches the histogram that its bins are in order.
    smeared = jax.nn.softmax(-((jnp.arange(BINS)[None] + 0.5 - place[:, None]) ** 2))
    surprise = optax.softmax_cross_entropy(heads.logits, smeared)
    return errors**2 @ jnp.array(TARGET_WEIGHTS) + HISTOGRAM_WEIGHT * surprise, jnp.ones(len(rows))


def draws_per_row(evidence: Evidence) -> int:
    return 3 + 2 * evidence.values.shape[1]


@jax.jit
def thin(evidence: Evidence, draws: Float[Array | np.ndarray, "batch draw"], rate: Any) -> Evidence:
    """A `rate` of the rows lose a random share of their evidence, and half of those their whole past."""
    chosen, forgotten, share = draws[:, :1] < rate, draws[:, 1:2] < 0.5, draws[:, 2:3] ** 2
    values_lost, usual_lost = jnp.split(draws[:, 3:] < share, 2, axis=1)
    return Evidence(
        jnp.where(chosen & values_lost, jnp.nan, evidence.values),
        jnp.where(chosen & (usual_lost | forgotten), jnp.nan, evidence.usual),
        evidence.withheld | chosen[:, 0],
    )
