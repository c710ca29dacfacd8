"""The readings just before an origin, and what they say about a limit that a smooth distribution cannot."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Int8

from wqjax.data import Panel
from wqjax.features.summaries import LOOK_BACK

RESOLUTIONS = 10.0 ** -np.arange(7)
FLOAT32_ERROR = 1e-6


class Recent(NamedTuple):
    """Newest first, and NaN at gaps. `censored` is -1 for a `<` bound and 1 for a `>` bound."""

    values: Float[np.ndarray, "*series step"]
    censored: Int8[np.ndarray, "*series step"]

    @classmethod
    def of(
        cls, panel: Panel, time: Int[np.ndarray, " example"], station: Int[np.ndarray, " example"], tasks: int
    ) -> "Recent":
        steps = time[:, None] - np.arange(LOOK_BACK)
        values, censored = (each[steps.clip(0), station[:, None], :tasks] for each in (panel.values, panel.censored))
        return cls(np.where(steps[..., None] < 0, np.nan, values).swapaxes(1, 2), censored.swapaxes(1, 2))

    def of_task(self, task: int) -> "Recent":
        return Recent(self.values[:, task], self.censored[:, task])

    @property
    def last(self) -> Float[np.ndarray, "*series"]:
        return np.take_along_axis(self.values, (~np.isnan(self.values)).argmax(-1, keepdims=True), -1)[..., 0]

    def hide(self, limit: float) -> Bool[np.ndarray, "*series"]:
        """Whether most are bounds that leave the truth on either side of `limit`, as `<1` does for 0.05."""
        open_ended = ((limit - self.values) * self.censored > 0) & ~self._at(limit)
        return np.asarray(2 * open_ended.sum(axis=-1) > (~np.isnan(self.values)).sum(axis=-1))

    def margin(self, limit: float) -> Float[np.ndarray, "*series"]:
        """Readings that sit on a limit meet it. Where some do, a breach needs half a last digit more."""
        margins, tied = np.zeros(self.values.shape[:-1]), self._at(limit).any(axis=-1)
        digits = np.nan_to_num(self.values[tied])[..., None] / RESOLUTIONS
        whole = np.isclose(digits, digits.round(), rtol=FLOAT32_ERROR, atol=0).all(axis=1)
        margins[tied] = (whole * RESOLUTIONS).max(axis=-1) / 2
        return margins

    def _at(self, limit: float) -> Bool[np.ndarray, "*series step"]:
        return np.isclose(self.values, limit, rtol=FLOAT32_ERROR, atol=0)
