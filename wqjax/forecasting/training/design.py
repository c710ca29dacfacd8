"""From settings to a network, and whether training it fits in memory."""

import math
from collections.abc import Sequence

import jax
from flax import nnx

from wqjax.data import Variable, find_variable
from wqjax.engine.devices import Layout, available_devices
from wqjax.engine.memory import require_memory
from wqjax.features.catalogue import LEVELS, PATHS, among
from wqjax.features.examples import examples_at
from wqjax.features.training_set import TrainingSet, example_bytes
from wqjax.forecasting import plugins
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.training import prior
from wqjax.hardware import on_cpu
from wqjax.models import SHARING, Architecture, Network, Sizes
from wqjax.models.user_network import UserNetwork

# On a device: the weights, their gradient, the optimiser's state, the average and the best. On the host, for a
# checkpoint: all those, and their copies on the way to the disk.
DEVICE_COPIES, HOST_COPIES = 8, 12
ARRAYS_PER_LAYER = 10
USUAL_WIDTH = 64
# Twice the width gains a few parts in a thousand, so it waits for much data, or for enough data and more effort.
MANY_EXAMPLES, ENOUGH_EXAMPLES, HIGH_EFFORT = 20_000_000, 75_000, 4


def design(config: ForecastConfig, targets: Sequence[Variable], training: TrainingSet) -> Architecture | Sizes:
    settings, examples = config.network, examples_at(training.timeline, training.time[:1], training.station[:1])
    is_large = training.size >= (ENOUGH_EXAMPLES if config.training.effort >= HIGH_EFFORT else MANY_EXAMPLES)
    shapes = {
        "window": config.window.steps,
        "channels": config.window.channels(examples),
        "summaries": examples.summaries,
        "guides": examples.guides,
        "horizon": examples.horizon,
        "width": settings.width or USUAL_WIDTH * (1 + is_large),
    }
    if plugins.is_plugin(config.model):
        return Sizes(tasks=len(targets), depth=settings.depth, **shapes)
    sharing, _, kind = config.model.rpartition(":")
    sharing = sharing or "direct"
    towers = [(kind, settings.depth)] * len(targets)
    for name, tower in settings.towers.items():
        towers[find_variable(targets, name)] = (tower.kind or kind, tower.depth or settings.depth)
    tied = settings.tied and SHARING[sharing].can_tie
    return Architecture(
        sharing=sharing,
        towers=tuple(towers),
        tied=tied,
        own_heads=tied and examples.series.shape[2] > len(targets),
        final_relu=settings.final_relu,
        tower_dropout=settings.tower_dropout,
        head=settings.head,
        cues=examples.cues.shape[2],
        trusted_guide=trusted_guide(training.timeline.features),
        **shapes,  # type: ignore[arg-type]
    )


def trusted_guide(features: Sequence[str]) -> int | None:
    guides = [*among(LEVELS, features), *among(PATHS, features)]
    return guides.index("linear_forecast") if "linear_forecast" in guides else None


def starts_from_prior(config: ForecastConfig, architecture: Architecture | Sizes) -> bool:
    return config.network.pretrained and isinstance(architecture, Architecture) and prior.suits(architecture)


def build_network(
    config: ForecastConfig, architecture: Architecture | Sizes, rngs: nnx.Rngs, with_dropout: bool = True
) -> nnx.Module:
    """Members that train together must agree on `with_dropout`, though some may have a rate of 0."""
    rate = config.training.dropout
    if isinstance(architecture, Sizes):
        return UserNetwork(plugins.find(config.model), architecture, dropout=rate, rngs=rngs)
    network = Network(architecture, dropout=rate if with_dropout else None, rngs=rngs)
    if starts_from_prior(config, architecture):
        network.sharing["flat"].favour_own_path()
    return network


def floats_per_row(architecture: Architecture | Sizes) -> int:
    """The size of a layer's output for one example. For a user's module it is a guess."""
    if isinstance(architecture, Sizes):
        return architecture.tasks * max(architecture.width, architecture.features)
    return architecture.floats_per_row


def require_room(config: ForecastConfig, targets: Sequence[Variable], training: TrainingSet, trials: int) -> None:
    """Refuse `trials` ensembles whose share on this host would not fit in it, from the shapes of one example."""
    architecture = design(config, targets, training)
    settings, members = config.training, trials * config.training.ensemble_size
    rows = settings.batch * (training.stations if settings.batch_of == "times" else 1)
    layout = Layout.choose(members, rows, available_devices())
    shapes = jax.eval_shape(lambda: nnx.state(build_network(config, architecture, nnx.Rngs(0)), nnx.Param))
    size = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(shapes))

    towers = architecture.towers if isinstance(architecture, Architecture) else [("", architecture.depth)]
    attending = sum(kind == "attention" and depth > 1 for kind, depth in towers) * architecture.window**2
    floats, layers = floats_per_row(architecture), max(depth for _, depth in towers) + 2
    activations = min(rows, layout.rows_at_a_time(floats)) * layers * (ARRAYS_PER_LAYER * floats + attending)
    data = training.timeline.series.nbytes + len(training.time) * example_bytes(training.timeline)
    weights, on_host = 4 * DEVICE_COPIES * layout.members_per_device * size, 4 * HOST_COPIES * members * size + data

    what = f"Training {members:,} networks of {size:,} weights"
    cure = "Lower training.members, training.batch, network.width or inputs.window, or name fewer --targets."
    devices = layout.mesh.local_devices
    if on_cpu(layout.mesh):  # the cores share one copy of the data, and each takes its members in turn
        on_host += data + len(devices) * (weights + 4 * activations)
    elif limit := (devices[0].memory_stats() or {}).get("bytes_limit"):
        require_memory(data + weights + 4 * layout.members_per_device * activations, what, cure, limit)
    require_memory(on_host, what, cure)
