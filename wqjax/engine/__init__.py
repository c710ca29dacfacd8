"""Trains many members of any Flax NNX module at once, on every device, with checkpoints. See docs/engine.md."""

from wqjax.engine.batches import Shards
from wqjax.engine.callbacks import Report, TensorBoard
from wqjax.engine.fitting import Result, fit
from wqjax.engine.inference import apply
from wqjax.engine.stack import Stack, member_rngs

__all__ = ["Report", "Result", "Shards", "Stack", "TensorBoard", "apply", "fit", "member_rngs"]
