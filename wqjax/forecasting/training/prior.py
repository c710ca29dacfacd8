"""Starting weights learned from simulated series, which matter most where real data is scarce.

`python -m wqjax.forecasting.training.prior` trains them again. Do so after any change to the context features.
"""

import functools
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float
from safetensors.numpy import load_file, save_file

from wqjax.data.grid import DAY, HOUR, MONTH, WEEK
from wqjax.engine.members import Member
from wqjax.engine.training import Schedule, train
from wqjax.engine.weights import Blueprint, flatten
from wqjax.features.examples import Timeline, reporting
from wqjax.features.scaling import Scaling
from wqjax.features.seasons import Cycle
from wqjax.features.windows import Examples, Framing
from wqjax.forecasting.training.objective import Objective
from wqjax.models.network import Architecture, Network

WEIGHTS = Path(__file__).with_name("prior.safetensors")
WINDOW, WIDTH, TOWER, HORIZON, MEMBERS = 12, 64, ("mlp", 2), 8, 4
# Seconds in a step, steps in a series, series, and examples drawn from them.
SIMULATIONS = (
    (HOUR, 900, 600, 80_000),
    (4 * HOUR, 500, 2_400, 280_000),
    (DAY, 1_300, 1_000, 240_000),
    (WEEK, 320, 3_000, 280_000),
    (MONTH, 200, 1_600, 120_000),
)


def suits(architecture: Architecture) -> bool:
    """Whether the network contains the pre-trained one, as the path from a task's own inputs to its head."""
    sizes = (architecture.window, architecture.width, set(architecture.towers))
    own_path = architecture.sharing in ("none", "soft", "gated-hidden")
    return own_path and architecture.guides > 0 and sizes == (WINDOW, WIDTH, {TOWER})


def start_from_prior(network: Network, number: int) -> Float[np.ndarray, " weight"]:
    """The network's weights with a pre-trained member in every task. Inputs and guides new to it start at zero."""
    blueprint = Blueprint.of(network)
    named = blueprint.named(flatten(network)[None])
    for name, learned in _weights().items():
        named[name] = np.zeros_like(named[name])
        known = tuple(map(slice, (None, None, *learned.shape[2:])))
        named[name][known] = learned[number % MEMBERS]
    return np.asarray(blueprint.joined(named)[0])


@functools.cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)


def pretrain(rounds: int = 20) -> None:
    random = np.random.default_rng(0)
    examples = _joined([_simulated(random, *simulation) for simulation in SIMULATIONS])
    framing = Framing(WINDOW)
    sizes = (WIDTH, WINDOW, framing.channels(examples), examples.summaries, examples.guides, HORIZON)
    networks = [Network(Architecture("none", (TOWER,), *sizes), rng=random) for _ in range(MEMBERS)]
    held_out = examples.station % 50 == 0
    rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    members = [Member(seed, flatten(each), *rows, rounds, 1.5e-3, 0.05) for seed, each in enumerate(networks)]
    blueprint, schedule = (
        Blueprint.of(networks[0]),
        Schedule(512, 1000, averaging=0.999, max_gradient_norm=1.0),
    )
    outcome = train(blueprint, Objective(framing), examples, members, schedule, label="Pre-training")
    save_file(blueprint.named(outcome.weights), WEIGHTS)
    print(f"Wrote {WEIGHTS.name}; validation losses {outcome.best_loss.round(4)}")


def _simulated(random: np.random.Generator, seconds: int, steps: int, series: int, count: int) -> Examples:
    """Examples of one task, without the features that are particular to a network."""
    from wqjax.data.patterns import simulate_series

    cycle = Cycle.of(seconds)
    values = np.stack([simulate_series(random, steps, cycle.steps)[:, None] for _ in range(series)], axis=1)
    for station in range(series):  # as if each were a variable of its own, or one station among unlike others
        scaling = Scaling.fit(values[:, [station]], "local")
        values[:, station] = scaling.transform(values[:, station]) / scaling.change * random.lognormal(0, 0.5)
    timeline = Timeline(
        series=values.astype(np.float32),
        censored=np.zeros(values.shape, np.int8),
        static=np.zeros((series, 0), np.float32),
        phase=np.full(steps, np.nan),
        scaling=Scaling(*np.array([[0], [0], [1], [1]], np.float32)),
        cycle=cycle,
        horizon=HORIZON,
    )
    cells = random.choice(np.flatnonzero(reporting(~np.isnan(values[:-1, :, 0]))), count, replace=False)
    examples = timeline.examples(*np.divmod(cells, series))
    return examples._replace(
        situation=examples.situation[..., :0], common=examples.common[:, :0], paths=examples.paths[:, :, :-1]
    )


def _joined(parts: list[Examples]) -> Examples:
    steps = max(len(part.series) for part in parts)
    padded = [np.pad(p.series, ((0, steps - len(p.series)), (0, 0), (0, 0)), constant_values=np.nan) for p in parts]
    series = np.concatenate(padded, axis=1)
    firsts = np.cumsum([0] + [each.shape[1] for each in padded[:-1]], dtype=np.int32)
    rows = [
        part._replace(station=part.station + first, series=None, bounds=None, censored=None, split=None)
        for part, first in zip(parts, firsts, strict=True)
    ]
    joined = jax.tree.map(lambda *arrays: np.concatenate(arrays), *rows)
    return joined._replace(
        series=series, bounds=parts[0].bounds, censored=np.zeros(series.shape, np.int8), split=np.int32(0)
    )


if __name__ == "__main__":
    pretrain()
