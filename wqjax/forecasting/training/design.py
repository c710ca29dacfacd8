"""From settings to an architecture, and whether training it fits in memory."""

from collections.abc import Sequence

import jax
import numpy as np

from wqjax.data import Variable, find_variable
from wqjax.engine.devices import Layout, available_devices
from wqjax.engine.memory import require_memory
from wqjax.features.training_set import TrainingSet
from wqjax.features.windows import Examples
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.training.ensemble import Ensemble
from wqjax.models.network import Architecture

# The optimiser's state, the best weights, and their copies in a checkpoint.
COPIES_OF_WEIGHTS, ARRAYS_PER_LAYER = 20, 10
FEWEST_STEPS_PER_ROUND, MOST_STEPS_PER_ROUND = 5, 50


def design(config: ForecastConfig, targets: Sequence[Variable], examples: Examples) -> Architecture:
    settings, framing = config.network, config.framing
    sharing, _, kind = config.model.rpartition(":")
    sharing = sharing or "direct"
    towers = [(kind, settings.depth)] * len(targets)
    for name, tower in settings.towers.items():
        towers[find_variable(targets, name)] = (tower.kind or kind, tower.depth or settings.depth)
    tied = settings.tied and sharing not in ("none", "direct")
    return Architecture(
        sharing=sharing,
        towers=tuple(towers),
        width=settings.width,
        window=framing.window,
        channels=framing.channels(examples),
        summaries=examples.summaries,
        guides=examples.guides,
        horizon=examples.horizon,
        tied=tied,
        own_heads=tied and examples.series.shape[2] > len(targets),
        final_relu=settings.final_relu,
        tower_dropout=settings.tower_dropout,
    )


def require_room(config: ForecastConfig, targets: Sequence[Variable], training: TrainingSet, trials: int) -> None:
    """Refuse `trials` ensembles that would not fit in memory, from the shapes of a single example."""
    architecture = design(config, targets, training.timeline.examples(training.time[:1], training.station[:1]))
    settings, devices = config.training, available_devices()
    members, size = trials * settings.members, Ensemble(architecture, config.framing, np.empty(0)).blueprint.size
    rows = settings.batch * (training.timeline.series.shape[1] if settings.batch_of == "times" else 1)
    layout = Layout.choose(members, rows, devices)
    at_once = min(rows, layout.rows_at_a_time(architecture.floats_per_row)) * (
        len(devices) if layout.on_cpu else members
    )
    attending = sum(kind == "attention" and depth > 1 for kind, depth in architecture.towers) * architecture.window**2
    layers = max(depth for _, depth in architecture.towers) + 2
    activations = at_once * layers * (ARRAYS_PER_LAYER * architecture.floats_per_row + attending)
    needed = 4 * (COPIES_OF_WEIGHTS * members * size + activations + 4 * MOST_STEPS_PER_ROUND * members * rows)
    require_memory(
        needed,
        f"Training {members:,} networks of {size:,} weights",
        "Lower training.members, training.batch, network.width or inputs.window, or name fewer --targets.",
        sum((device.memory_stats() or {}).get("bytes_limit", 0) for device in jax.local_devices()),
    )
