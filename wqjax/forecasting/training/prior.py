"""Starting weights learned from simulated series, which matter most where real data is scarce.

`python -m wqjax.forecasting.training.prior` trains them again. Do so after any change to the context features.
"""

import functools
from pathlib import Path

import jax
import numpy as np
import optax
from jaxtyping import Int
from safetensors.numpy import load_file, save_file

from wqjax import engine
from wqjax.data.grid import DAY, HOUR, MONTH, WEEK
from wqjax.features.examples import Timeline, reporting
from wqjax.features.scaling import Scaling
from wqjax.features.seasons import Cycle
from wqjax.features.windows import Examples, Window
from wqjax.forecasting.training.objective import Objective
from wqjax.models import LOSSES, SHARING, Architecture, Network

WEIGHTS = Path(__file__).with_name("prior.safetensors")
WINDOW, WIDTH, TOWER, HORIZON, MEMBERS = 12, 64, ("mlp", 2), 8, 4
# A member keeps this much of its own random weights, so that no two start alike.
OWN_SHARE = 0.05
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
    own_path = SHARING[architecture.sharing].has_own_path
    return own_path and architecture.guides > 0 and sizes == (WINDOW, WIDTH, {TOWER})


def start_from_prior(members: engine.Stack, picks: Int[np.ndarray, " member"]) -> engine.Stack:
    """Each member with a pre-trained one in every task. Inputs and guides new to that start near zero."""
    arrays = {}
    for name, learned in _weights().items():
        arrays[name] = OWN_SHARE * members.arrays[name]
        known = tuple(map(slice, (None, None, *learned.shape[2:])))
        arrays[name][known] += learned[picks % MEMBERS]
    return members.updated(arrays)


@functools.cache
def _weights() -> dict[str, np.ndarray]:
    return load_file(WEIGHTS)


def pretrain(steps: int = 20_000) -> None:
    random = np.random.default_rng(0)
    examples = _joined([_simulated(random, *simulation) for simulation in SIMULATIONS])
    window, held_out = Window(WINDOW), examples.station % 50 == 0
    sizes = (WIDTH, WINDOW, window.channels(examples), examples.summaries, examples.guides, HORIZON)
    architecture = Architecture("none", (TOWER,), *sizes)
    result = engine.fit(
        functools.partial(Network, architecture),
        Objective(LOSSES["pinball"]),
        examples,
        gather=window.batch,
        optimizer=optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1.5e-3, weight_decay=0.05)),
        members=MEMBERS,
        train_rows=~held_out,
        validation_rows=held_out,
        steps=steps,
        steps_per_round=1_000,
        batch=512,
        averaging=0.999,
        elementwise=True,
        floats_per_row=architecture.floats_per_row,
        label="Pre-training",
    )
    save_file({name: np.ascontiguousarray(array) for name, array in result.stack.arrays.items()}, WEIGHTS)
    print(f"Wrote {WEIGHTS.name}; validation losses {result.best_loss.round(4)}")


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
