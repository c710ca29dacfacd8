"""What callbacks are told after each round, and the callback that writes it for TensorBoard."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from wqjax.engine import cluster
from wqjax.errors import InputError


@dataclass(frozen=True)
class Report:
    """The round that ended at `step`. Losses are NaN for members that were not `active` in it."""

    step: int
    active: Bool[np.ndarray, " member"]
    train_loss: Float[np.ndarray, " member"]
    validation_loss: Float[np.ndarray, " member"]

    @property
    def losses(self) -> dict[str, Float[np.ndarray, " member"]]:
        return {"train": self.train_loss, "validation": self.validation_loss}

    def __str__(self) -> str:
        finite = {name: each[np.isfinite(each)] for name, each in self.losses.items()}
        return ", ".join(f"{name} loss {np.median(each):.4g}" for name, each in finite.items() if len(each))


# It may return a mask of the members to stop, or True to stop them all.
Callback = Callable[[Report], Any]


class TensorBoard:
    """A callback that writes each member's losses to `folder`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        try:
            from tensorboardX.event_file_writer import EventsWriter
        except ImportError:
            raise InputError("Writing for TensorBoard needs tensorboardX: pip install tensorboardX") from None
        self.folder, self._open = Path(folder), EventsWriter
        self._events: Any = None

    def __call__(self, report: Report) -> None:
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.proto.summary_pb2 import Summary

        if not cluster.leads():
            return
        if self._events is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._events = self._open(str(self.folder / "events"), f".{time.time_ns()}")
        values = [
            Summary.Value(tag=f"{name}_loss/member_{member}", simple_value=losses[member])
            for name, losses in report.losses.items()
            for member in np.flatnonzero(~np.isnan(losses))
        ]
        self._events.write_event(Event(wall_time=time.time(), step=report.step, summary=Summary(value=values)))
        self._events.flush()


def requested_callbacks(label: str) -> list[Callback]:
    """`WQJAX_TENSORBOARD` names a folder in which every training gets a folder of its own."""
    folder = os.environ.get("WQJAX_TENSORBOARD")
    return [TensorBoard(Path(folder, f"{datetime.now():%Y%m%d-%H%M%S.%f}-{label}"))] if folder else []
