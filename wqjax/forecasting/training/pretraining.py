"""Trains the prior again: `python -m wqjax.forecasting.training.pretraining`. Do so to teach it a new feature."""

import functools
import json
from typing import Any

import jax
import numpy as np
import optax
from safetensors.numpy import save_file

from wqjax import engine
from wqjax.data.grid import DAY, HOUR, MINUTE, MONTH, WEEK
from wqjax.data.habits import simulate_habits
from wqjax.engine.devices import available_devices
from wqjax.features.catalogue import ALL, FIELDS
from wqjax.features.examples import examples_at
from wqjax.features.scaling import Scaling
from wqjax.features.seasons import Cycle
from wqjax.features.timeline import Timeline, reporting
from wqjax.features.training_set import usual_errors
from wqjax.features.windows import TRAINED_LEADS, Targets, Window
from wqjax.forecasting.lags import Lags
from wqjax.forecasting.training import prior
from wqjax.forecasting.training.design import trusted_guide
from wqjax.forecasting.training.objective import Objective
from wqjax.models import LOSSES, Architecture, Inputs, Network

# Seconds in a step, the most steps in a series, and the horizon.
KINDS = (
    (15 * MINUTE, 1_800, 24),
    (HOUR, 1_500, 24),
    (HOUR, 1_500, 12),
    (4 * HOUR, 800, 8),
    (DAY, 1_100, 7),
    (DAY, 500, 14),
    (WEEK, 360, 5),
    (WEEK, 140, 4),
    (MONTH, 240, 4),
)
NETWORKS, ORIGINS, VARIABLES, MOST_STATIONS = 1_800, 250, 4, 12
MEMBERS, STEPS, BATCH = 8, 10_000, 512
# The calendar and the covariates mean something else in each network.
FEATURES = tuple(name for name in ALL if name not in FIELDS["common"] | FIELDS["coming"])
# Where the tasks and the batch lie in each array.
AXES = Inputs(*[(0, 2), (0, 1), (0, 1), (2, 3), (2, 3), (1, 2)]), Targets(*[(1, 2)] * 3)  # type: ignore[arg-type]


def pretrain() -> None:
    available_devices()  # before JAX starts, so that each core takes members
    data = jax.tree.map(lambda *arrays: np.concatenate(arrays), *map(_simulated, range(NETWORKS)))
    inputs = _batch(data, np.arange(1))[0]
    architecture = Architecture(
        "none",
        (prior.TOWER,),
        prior.WIDTH,
        prior.WINDOW,
        prior.CHANNELS,
        summaries=inputs.context.shape[-1] + inputs.extra.shape[-1],
        guides=len(inputs.guides),
        horizon=TRAINED_LEADS,
        cues=len(data[0].cues[0]),
        trusted_guide=trusted_guide(FEATURES),
    )
    schedule = optax.warmup_cosine_decay_schedule(0, 4e-3, 100, STEPS, 1e-4)
    result = engine.fit(
        functools.partial(Network, architecture),
        Objective(LOSSES["pinball"]),
        data,
        gather=_batch,
        train_rows=np.arange(len(data[1].value)),
        optimizer=optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, b2=0.99, weight_decay=0.05)),
        members=MEMBERS,
        steps=STEPS,
        steps_per_round=250,
        batch=BATCH,
        elementwise=True,
        floats_per_row=architecture.floats_per_row,
        label="Pre-training",
    )
    weights = {name: np.ascontiguousarray(array) for name, array in result.stack.arrays.items()}
    save_file(weights, prior.WEIGHTS, {"features": json.dumps(FEATURES)})
    print(f"Wrote {prior.WEIGHTS.name}; losses {result.train_loss[:, -1].round(4)}")


def _simulated(seed: int) -> tuple[Inputs, Targets]:
    """One network's examples, with a row for each origin and variable. As in use, only its start sets the scaling."""
    random, (seconds, most_steps, horizon) = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    steps = int(most_steps * random.uniform(0.3, 1))
    stations = int(random.choice([1, 2, 3, 5] if seconds < DAY else [1, 3, 6, MOST_STATIONS]))
    values, known = simulate_habits(random, steps, stations, VARIABLES, seconds), int(steps * random.uniform(0.25, 0.7))
    scaling, names = Scaling.fit(values[:known], "local"), list(map(str, range(stations)))
    series = scaling.transform(values)
    timeline = Timeline(
        series=series,
        censored=np.zeros(series.shape, np.int8),
        static=np.zeros((stations, 0), np.float32),
        phase=np.full(steps, np.nan),
        scaling=scaling,
        cycle=Cycle.of(seconds),
        horizon=horizon,
        features=FEATURES,
        regressions=Lags.fit(series[:known], VARIABLES, names, seconds, ()).regressions(names),
    )
    origins = random.choice(np.flatnonzero(reporting(~np.isnan(series[:-1]).all(axis=2))), ORIGINS)
    examples = examples_at(timeline, *np.divmod(origins, stations))
    padding = ((0, most_steps - steps), (0, MOST_STATIONS - stations), (0, 0))  # one compiled program for each kind
    examples = examples._replace(
        series=np.pad(series, padding, constant_values=np.nan),
        censored=np.pad(examples.censored, padding),
        weight=examples.weight / usual_errors(examples),
    )
    batch = _gathered(examples)
    return jax.tree.map(_as_rows, batch, AXES)


@jax.jit
def _gathered(examples: Any) -> tuple[Inputs, Targets]:
    inputs, targets = Window(prior.WINDOW, leads=TRAINED_LEADS).batch(examples, jax.numpy.arange(ORIGINS))
    leads = np.arange(1, TRAINED_LEADS + 1)[:, None] if inputs.leads is None else inputs.leads
    return inputs._replace(leads=jax.numpy.broadcast_to(leads[:, None], targets.value.shape)), targets


def _as_rows(array: Any, axes: tuple[int, int]) -> np.ndarray:
    rows = np.moveaxis(np.asarray(array), axes, (0, 1))
    return rows.reshape(-1, *rows.shape[2:]).clip(-300, 300).astype(np.float16)


def _batch(data: tuple[Inputs, Targets], rows: Any) -> tuple[Inputs, Targets]:
    def restored(array: Any, axes: tuple[int, int]) -> Any:
        return jax.numpy.moveaxis(array[rows][None].astype(np.float32), (0, 1), axes)

    inputs, targets = jax.tree.map(restored, data, AXES)
    return inputs._replace(leads=inputs.leads[:, 0]), targets


if __name__ == "__main__":
    pretrain()
