"""Other libraries' forecasters, as models of an experiment. Each library is imported only when its model runs."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from wqjax.errors import InputError
from wqjax.experiments.peers import boosting, chronos, neural
from wqjax.experiments.peers.series import Cells, Forecaster, Series
from wqjax.settings import Settings

__all__ = ["PEERS", "Cells", "Peer", "Series"]


@dataclass(frozen=True)
class Peer:
    """`fit` takes the training rows, its `settings` from the config's `baseline`, and a seed."""

    fit: Callable[[Series, Any, int], Forecaster]
    settings: type[Settings]
    module: str
    package: str
    seeded: bool = True

    @property
    def installed(self) -> bool:
        return find_spec(self.module) is not None

    def check(self, name: str, settings: dict[str, Any]) -> None:
        if not self.installed:
            raise InputError(f"{name} needs {self.package}. Install it with: pip install {self.package}")
        try:
            self.settings.resolve(settings)
        except InputError as error:
            raise InputError(f"{name}: baseline: {error}") from None


PEERS = {
    "quantile-xgboost": Peer(boosting.fit, boosting.BoostingSettings, "xgboost", "xgboost"),
    "chronos-2": Peer(chronos.fit, chronos.ChronosSettings, "chronos", "chronos-forecasting", seeded=False),
    "neuralforecast": Peer(neural.fit, neural.NeuralSettings, "neuralforecast", "neuralforecast"),
}
