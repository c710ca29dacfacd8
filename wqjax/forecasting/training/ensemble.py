"""A trained ensemble of networks, and its forecasts."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from wqjax.engine.programs import FORWARD_CHUNKS, FORWARD_ROWS, Forward, apply_members
from wqjax.engine.weights import Blueprint
from wqjax.features.windows import Examples, Framing
from wqjax.forecasting.training.objective import Knots
from wqjax.models.network import Architecture, Network


@dataclass(frozen=True, eq=False)
class Ensemble:
    architecture: Architecture
    framing: Framing
    weights: Float[np.ndarray, "member weight"]

    @cached_property
    def blueprint(self) -> Blueprint:
        return Blueprint.of(Network(self.architecture, rng=None), self.architecture.floats_per_row)

    def predict(self, examples: Examples) -> Float[np.ndarray, "example task lead knot"]:
        return self.mean_of(Knots(self.framing), examples, np.arange(len(examples.time)))

    def mean_of(self, forward: Forward, examples: Examples, rows: Int[np.ndarray, " row"]) -> np.ndarray:
        """The members' mean, in pieces of one shape, so that one compiled program serves any data."""
        piece = np.arange(FORWARD_ROWS * FORWARD_CHUNKS)
        means = []
        for first in range(0, len(rows), len(piece)):
            some = examples.cut_out(rows[(first + piece).clip(max=len(rows) - 1)], self.framing.window)
            means.append(apply_members(self.blueprint, forward, self.weights, some, piece).mean(axis=0))
        return np.concatenate(means)[: len(rows)]

    def to_dict(self) -> dict[str, Any]:
        return {"architecture": asdict(self.architecture), "weights": self.blueprint.named(self.weights)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], framing: Framing) -> "Ensemble":
        fields = stored["architecture"]
        untrained = cls(Architecture(**fields | {"towers": tuple(map(tuple, fields["towers"]))}), framing, np.empty(0))
        return replace(untrained, weights=untrained.blueprint.joined(stored["weights"]))
