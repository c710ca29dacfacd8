"""Starting weights learned from simulated networks, which matter most where real data is scarce.

Inputs and guides are matched by name. One that the prior has not met starts with weights near zero.
"""

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int
from safetensors import safe_open

from wqjax import engine
from wqjax.features.catalogue import CONTEXT, CUES, LEVELS, NETWORK, PATHS, among
from wqjax.models import KNOTS, SHARING, Architecture
from wqjax.models.heads import LEAD_CODES, LEAD_WIDTH

WEIGHTS = Path(__file__).with_name("prior.safetensors")
WINDOW, CHANNELS, WIDTH, TOWER = 12, 2, 64, ("mlp", 2)
# A member keeps this much of its own random weights, so that no two start alike.
OWN_SHARE = 0.02

Labels = Sequence[str | int]


def suits(architecture: Architecture) -> bool:
    """Whether the network contains the pre-trained one, as the path from a task's own inputs to its head."""
    same_head = architecture.head == "leads" and architecture.guides > 0
    same_towers = set(architecture.towers) == {TOWER} and architecture.width >= WIDTH
    return SHARING[architecture.sharing].has_own_path and same_head and same_towers


def start_from_prior(
    members: engine.Stack, picks: Int[np.ndarray, " member"], architecture: Architecture, features: Sequence[str]
) -> engine.Stack:
    """Each member with a pre-trained one in every task. Any further hidden units keep their random weights."""
    weights, learned_features = _prior()
    theirs, ours = (
        _labels(learned_features, WINDOW, CHANNELS),
        _labels(features, architecture.window, architecture.channels),
    )
    arrays = {}
    for name, learned in weights.items():
        learned, array = learned[picks % len(learned)], members.arrays[name].copy()
        array[..., : None if name.startswith("head") else WIDTH] *= OWN_SHARE
        into = []
        for axis in range(2, learned.ndim):  # after the members and the tasks
            key, numbers = (name, axis - learned.ndim), range(learned.shape[axis])
            places = {label: place for place, label in enumerate(ours.get(key, numbers))}
            known = [place for place, label in enumerate(theirs.get(key, numbers)) if label in places]
            learned = learned.take(known, axis)
            into.append([places[theirs.get(key, numbers)[place]] for place in known])
        array[:, :, *np.ix_(*into)] += learned
        arrays[name] = array
    return members.updated(arrays)


def _labels(features: Sequence[str], window: int, channels: int) -> dict[tuple[str, int], Labels]:
    """The names along the axes of weights that run over features. On any other axis, a place is its own name."""
    lags = [f"channel {channel}, lag {lag}" for channel in range(channels) for lag in reversed(range(window))]
    guides = [*among(LEVELS, features), *among(PATHS, features)]
    outputs: Labels = [*range(len(KNOTS)), *guides]
    from_tower: Labels = [*(f"hidden {unit}" for unit in range(LEAD_WIDTH)), *outputs]
    return {
        ("sharing/flat/own/layers/0/kernel", -2): [*among(CONTEXT, features), *lags, *among(NETWORK, features)],
        ("head/from_lead", -2): [*range(LEAD_CODES), *among(CUES, features), *guides],
        ("head/from_tower/kernel", -1): from_tower,
        ("head/from_tower/bias", -1): from_tower,
        ("head/to_outputs", -1): outputs,
    }


@functools.cache
def _prior() -> tuple[dict[str, np.ndarray], list[str]]:
    with safe_open(WEIGHTS, "numpy") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}, json.loads(file.metadata()["features"])
