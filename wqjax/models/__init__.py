"""Flax NNX modules and losses: arrays in, arrays out. See docs/own-models.md."""

from wqjax.models.dropout import Dropout
from wqjax.models.heads import KNOTS
from wqjax.models.inputs import Inputs
from wqjax.models.losses import LOSSES
from wqjax.models.network import Architecture, Network
from wqjax.models.sharing import SHARING, Sharing
from wqjax.models.towers import TOWERS, Tower
from wqjax.models.user_network import Sizes

__all__ = [
    "KNOTS",
    "LOSSES",
    "SHARING",
    "TOWERS",
    "Architecture",
    "Dropout",
    "Inputs",
    "Network",
    "Sharing",
    "Sizes",
    "Tower",
]
