"""Several training sets as one batch: their stations lie side by side, and each member draws from its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wqjax.engine.batches import PADDING
from wqjax.features.training_set import TrainingSet
from wqjax.features.windows import Examples
from wqjax.forecasting.training.batching import Batching


@dataclass(frozen=True, eq=False)
class FoldBatching(Batching):
    """The sets share their steps and their split, and none is streamed. All train as long as `training` would."""

    by_member: Sequence[TrainingSet]

    def arguments(self, refit: bool) -> dict[str, Any]:
        own = {
            each: Batching(each, self.settings, self.pretrained).arguments(refit)
            for each in dict.fromkeys(self.by_member)
        }
        firsts = dict(zip(own, np.cumsum([0, *(len(each.time) for each in own)]), strict=False))
        arguments = own[self.training] | {"data": _side_by_side([each["data"] for each in own.values()])}
        for key in ("train_rows", "validation_rows"):
            if arguments[key] is not None:
                rows = {
                    fold: np.where(each[key] == PADDING, PADDING, each[key] + firsts[fold])
                    for fold, each in own.items()
                }
                arguments[key] = [rows[fold] for fold in self.by_member]
        return arguments


def _side_by_side(parts: list[Examples]) -> Examples:
    firsts = np.cumsum([0, *(each.series.shape[1] for each in parts)], dtype=np.int32)
    parts = [each._replace(station=each.station + first) for each, first in zip(parts, firsts, strict=False)]
    if any(each.bounds.size for each in parts):
        parts = [each._replace(bounds=each.reported[..., : each.tasks]) for each in parts]
    joined = {
        name: np.concatenate(
            [getattr(each, name) for each in parts], axis=int(name in ("series", "bounds", "censored"))
        )
        for name in set(Examples._fields) - {"split"}
    }
    return parts[0]._replace(**joined)
