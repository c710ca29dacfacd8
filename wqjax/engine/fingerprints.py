"""Digests of what a training depends on, by which a checkpoint knows what it belongs to."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from wqjax.engine.batches import Shards
from wqjax.engine.stack import key_as_integers, path_name, without_addresses
from wqjax.engine.training import Trainer

SETTINGS = ("members", "batch", "steps_per_round", "patience", "averaging", "root", "seeds")


def fingerprint_of(trainer: Trainer, built: bool, given: Any) -> dict[str, str]:
    """A digest for each part, under the words for it in a message. `built` modules count by their weights.

    A part may have a note after ` | `. Parts are compared only where their notes agree.
    """
    options, data = trainer.options, trainer.data
    parts = {name: getattr(options, name) for name in SETTINGS} | {
        "steps": trainer.steps.tolist(),
        "hyperparameters": {name: options.by_member(name, each) for name, each in options.hyperparameters.items()},
        "rows": (trainer.train_rows, trainer.validation_rows),
        "shapes": {path_name(path): str(array.shape[1:]) for path, array in jax.tree.leaves_with_path(trainer.state)},
    }
    if given is not None:
        parts["data"] = given
    else:
        parts["data"] = data = data.load(0) if isinstance(data, Shards) else data
        parts["starting weights"] = trainer.start.arrays if built else None
        parts |= _computations(trainer, data)
    return {name: digest(part) for name, part in parts.items()}


def digest(tree: Any) -> str:
    hashed = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        array = np.ascontiguousarray(key_as_integers(leaf))
        hashed.update(f"{jax.tree_util.keystr(path)}{array.dtype}{array.shape}".encode())
        hashed.update(array.reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()


def _computations(trainer: Trainer, data: Any) -> dict[str, Any]:
    """Functions are known by what they compute, which takes in their constants, such as a schedule's.

    Other versions of the libraries and other devices write the same computation differently.
    """
    step, options = trainer.step, trainer.options
    weights = step.weights({name: array[0] for name, array in trainer.start.arrays.items()})
    rates = {name: np.float32(0) for name in options.hyperparameters}

    def update(params: Any, rates: Any) -> Any:
        optimizer = step.optimizer_with(rates)
        extras = {"value": jnp.float32(0), "grad": params, "value_fn": optax.tree.norm}
        return optimizer.update(params, optimizer.init(params), params, **extras)

    def loss(weights: Any, data: Any, rows: Any) -> Any:
        return step.sums(step.arrays(weights), data, rows, training=True)

    note = " ".join([*map(version, ("jax", "flax", "optax", "wqjax")), jax.default_backend()])
    return {
        f"optimizer | {note}": _traced(update, weights.params, rates),
        f"module or loss | {note}": _traced(loss, weights, data, np.zeros(trainer.batch_rows, np.int32)),
    }


def _traced(function: Callable[..., Any], *arguments: Any) -> Any:
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(np.shape(leaf), np.asarray(leaf).dtype), arguments)
    traced = jax.make_jaxpr(function)(*shapes)
    return without_addresses(traced), traced.consts
