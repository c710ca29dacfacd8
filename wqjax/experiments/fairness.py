"""Which settings a model reads, and the same treatment for the networks of one ranking."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from wqjax.baselines import LEARNED, NAIVE
from wqjax.errors import InputError
from wqjax.experiments.config import Contestant, Layer, TrialConfig, flat
from wqjax.experiments.peers import PEERS
from wqjax.forecasting import plugins
from wqjax.forecasting.training.optimizers import OPTIMIZERS
from wqjax.models import SHARING
from wqjax.signatures import signature
from wqjax.text import some_of

log = logging.getLogger("wqjax")

PRIOR, TYING = "network.pretrained", "network.tied"
# These shape the data, and so bear on every model.
DATA_INPUTS = {"inputs.past", "inputs.future", "inputs.static", "inputs.upstream", "inputs.remove_faults"}


class Case(NamedTuple):
    """One of a contestant's configs, and whether it starts from the prior on this data."""

    config: TrialConfig
    from_prior: bool


def ignored(config: TrialConfig, from_prior: bool = True) -> set[str]:
    """The keys of `flat` whose values make no difference to this model."""

    def under(*sections: str) -> set[str]:
        return {key for key in flat(config) if key.startswith(sections)} - DATA_INPUTS

    model, training, local = config.model, config.training, config.local
    if not config.is_ours:
        unread = under("inputs.", "network.", "training.") | {"shrink", "quantiles", "baseline", "seed"}
        return unread - ({"baseline", "seed" if PEERS[model].seeded else ""} if model in PEERS else set())
    if model in NAIVE:
        unread = under("inputs.", "network.", "training.") | {"shrink", "baseline", "seed"}
        return unread - {"training.validation", "inputs.outlier_deviations"}
    unread = {"inputs.interpolate"} if local else {"inputs.features", "shrink"}
    if not training.validation:
        unread |= {"training.patience", "training.refit"}
    if model in LEARNED:
        return unread | under("network.", "training.") - {"training.validation", "training.refit"}
    own = plugins.is_plugin(model)
    optimizer = OPTIMIZERS.get(training.optimizer) or plugins.find(training.optimizer)
    decays = "weight_decay" in signature(optimizer).parameters or (from_prior and training.prior_strength > 0)
    reads = {
        "baseline": False,
        PRIOR: from_prior,
        TYING: can_tie(config),
        "network.final_relu": not local,
        "training.prior_strength": from_prior,
        "training.weight_decay": decays,
        "training.steps": not training.epochs,
        "training.dropout": not own or "dropout" in signature(plugins.find(model)).parameters,
    }
    unread |= {key for key, is_read in reads.items() if not is_read}
    return unread | (under("network.") - {"network.width", "network.depth"} if own else set())


def can_tie(config: TrialConfig) -> bool:
    sharing = config.model.rpartition(":")[0] or "direct"
    return config.is_network and not plugins.is_plugin(config.model) and SHARING[sharing].can_tie


def refuse_ignored(cases: Iterable[tuple[Contestant, Sequence[Case]]]) -> None:
    """A model's own keys must bear on it, and shared keys on some model. A value that means "off" may stand."""
    read: set[str] = set()
    unread: dict[str, str] = {}
    for contestant, own_cases in cases:
        idle, used = set(), {"seed"}
        for config, from_prior in own_cases:
            keys, values = ignored(config, from_prior), flat(config)
            idle |= {key for key in contestant.given & keys if values[key]}
            used |= contestant.given - keys
        if own := (idle - used) & contestant.own:
            raise InputError(f"{contestant.name} would ignore {min(own)}. Remove that from the model's settings.")
        read |= used
        unread |= dict.fromkeys(idle, contestant.name)
    if keys := unread.keys() - read:
        raise InputError(f"Every model would ignore {min(keys)}, as {unread[min(keys)]} does. Remove that setting.")


def level(cases: Mapping[str, tuple[Contestant, Sequence[Case]]]) -> dict[str, Layer]:
    """Changes for each contestant by name: what one network of a ranking cannot have, the others go without.

    A contestant that sets the key itself keeps its value, and does not bind the others.
    """
    changes: dict[str, Layer] = {name: {} for name in cases}
    for key, what in ((PRIOR, "start from the prior"), (TYING, "tie weights")):
        able: dict[str, set[bool]] = {}
        for name, (contestant, own_cases) in cases.items():
            for config, from_prior in own_cases:
                applies = key == PRIOR or not plugins.is_plugin(config.model)
                if config.is_network and applies and key not in contestant.given:
                    able.setdefault(name, set()).add(from_prior if key == PRIOR else can_tie(config))
        if unable := [name for name, answers in able.items() if False in answers]:
            for name in able:
                changes[name][key] = False
            if any(True in answers for answers in able.values()):
                message = "%s cannot always %s, so no network ranked with it does. Set %s to choose."
                log.info(message, some_of(unable, 3), what, key)
    return changes
