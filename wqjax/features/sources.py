"""The sources of information in an example, and shuffling one of them among examples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int

from wqjax.features.catalogue import CALENDAR, COMING, COMING_PATHS, COVARIATES, FIELDS, PATHS, among
from wqjax.features.timeline import Timeline
from wqjax.features.windows import Examples

SEASON, LINEAR, STATION_FACTS = "(season)", "(long lags and leaders)", "(station facts)"


@dataclass(frozen=True)
class Source:
    """`columns` holds, for some fields of `Examples`, an index of the axes after the examples'."""

    name: str
    columns: dict[str, Any]

    def shuffled(self, examples: Examples, donors: Int[np.ndarray, " example"]) -> Examples:
        """Examples from `cut_out`, in which each has this source from its donor."""
        changed = {name: np.array(getattr(examples, name)) for name in self.columns}
        for name, array in changed.items():
            by_example = np.moveaxis(array, 0, -1) if name == "series" else array
            index = (slice(None), *np.index_exp[self.columns[name]])
            by_example[index] = by_example[donors][index]
        return examples._replace(**changed)


def sources_of(timeline: Timeline, names: list[str]) -> list[Source]:
    """Each variable, named in the timeline's order, then the guides and the stations' facts where they are used."""
    covariates = names[timeline.tasks :]
    known = covariates[len(covariates) - timeline.known :]
    # The source of each column of `common`, `coming` and `paths`.
    by_feature = (
        dict.fromkeys(CALENDAR, (SEASON,)) | dict.fromkeys(COVARIATES, covariates) | dict.fromkeys(COMING, known)
    )
    common = [source for name in among(FIELDS["common"], timeline.features) for source in by_feature[name]]
    common += [STATION_FACTS] * timeline.static.shape[1]
    coming = known * len(among(COMING_PATHS, timeline.features))
    paths = [LINEAR if name == "linear_forecast" else SEASON for name in among(PATHS, timeline.features)]

    def places(name: str, owners: list[str]) -> list[int]:
        return [place for place, owner in enumerate(owners) if owner == name]

    sources = []
    for position, name in enumerate(names):
        fields = ["series", "anchor", "scale", *["context", "network", "levels"] * (position < timeline.tasks)]
        columns: dict[str, Any] = {field: [position] for field in fields}
        if LINEAR in paths:  # it is part of the linear forecasts of the other variables that it leads
            led = [
                n for n, each in enumerate(timeline.regressions) if n != position and position in each.leaders[..., 1]
            ]
            columns["paths"] = (led, paths.index(LINEAR))
        sources.append(Source(name, columns | {"common": places(name, common), "coming": places(name, coming)}))
    for name in (SEASON, LINEAR, STATION_FACTS):
        if name in common + paths:
            sources.append(Source(name, {"common": places(name, common), "paths": np.s_[:, places(name, paths)]}))
    return sources
