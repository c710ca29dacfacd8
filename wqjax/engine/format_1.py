"""Migrates the checkpoints of format 1, which packed AdamW's state and the losses into one array of bytes."""

import hashlib
import math

import numpy as np
from flax import nnx

from wqjax.engine.stack import Arrays, Structure

PACKED = "state"
DIGEST_BYTES = 32
# In the order of packing: each array's type, and its axis after the members'.
FIELDS = {
    "best_loss": ("f8", None),
    "best_round": ("i4", None),
    "diverged": ("?", None),
    "optimiser_average": ("f4", "weights"),
    "optimiser_first_moment": ("f4", "weights"),
    "optimiser_second_moment": ("f4", "weights"),
    "optimiser_step": ("i4", None),
    "optimiser_weights": ("f4", "weights"),
    "rounds_run": ("i4", None),
    "train_loss": ("f8", "rounds"),
    "untrained_loss": ("f8", None),
    "validation_loss": ("f8", "rounds"),
    "weights": ("f4", "weights"),
}
# Each vector of weights, under the end of the path that it has now.
VECTORS = {
    "best/params": "weights",
    "params": "optimiser_weights",
    "average": "optimiser_average",
    "mu": "optimiser_first_moment",
    "nu": "optimiser_second_moment",
}


def migrated(stored: Arrays, like: Arrays, structure: Structure) -> Arrays | None:
    """The state with the names of `like`, or None if it is damaged or has other shapes.

    Format 1 had no variables but parameters, so the others stay as they are in `like`.
    """
    packed, digest = np.split(stored.get(PACKED, np.zeros(0, np.uint8)), [-DIGEST_BYTES])
    members, rounds = like["progress/train_loss"].shape
    lengths = {None: 1, "rounds": rounds, "weights": sum(map(math.prod, structure.shapes(nnx.Param).values()))}
    ends = np.cumsum([members * lengths[axis] * np.dtype(kind).itemsize for kind, axis in FIELDS.values()])
    if len(packed) != ends[-1] or hashlib.sha256(packed.data).digest() != digest.tobytes():
        return None
    parts = zip(FIELDS.items(), np.split(packed, ends[:-1]), strict=True)
    old = {name: part.copy().view(kind).reshape(members, -1) for (name, (kind, _)), part in parts}

    new: Arrays = {f"progress/{name}": array for name, array in old.items()}
    new |= {name: old["optimiser_step"] for name in like if name.startswith("optimizer/") and name.endswith("/count")}
    new["step"] = old["optimiser_step"]
    for place, vector in VECTORS.items():
        for parameter, array in structure.unravel(old[vector]).items():
            path = f"{place}/{parameter}"
            new |= {n: array for n in like if n == path or (n.startswith("optimizer/") and n.endswith(f"/{path}"))}
    return like | {name: new[name].reshape(like[name].shape).astype(like[name].dtype) for name in new.keys() & like}
