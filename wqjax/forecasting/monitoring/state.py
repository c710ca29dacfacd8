"""What the monitor remembers from one check to the next."""

from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.data import Variable
from wqjax.errors import InputError
from wqjax.forecasting.monitoring.alerts import Records
from wqjax.storage.files import write_json
from wqjax.storage.versions import FORMAT_VERSION, read_versioned


@dataclass(frozen=True)
class State:
    """It is written last, so a check that was killed counts as not made.

    Attributes:
        check: A digest of the check's data and verdicts, by which a repeat is known.
        present: The time of its newest reading.
        statuses, earlier_statuses: Its verdicts, and those that it was compared with.
        variables, stations: All that were ever seen, the variables under their first names and units.
        fits: Each fit's `trained_until`, `reason` and time `steps`.
    """

    check: str = ""
    present: str | None = None
    statuses: Records = field(default_factory=list)
    earlier_statuses: Records = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    stations: list[str] = field(default_factory=list)
    fits: Records = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "State":
        try:
            stored: dict[str, Any] = read_versioned(path)
            del stored["format"]
            stored["variables"] = [Variable(**each) for each in stored["variables"]]
            return cls(**stored)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged. Restore it, or remove it to count every alert as new.") from error

    def write(self, path: Path) -> None:
        write_json({"format": FORMAT_VERSION, **asdict(self)}, path)

    def compared_with(self, check: str) -> Records:
        """A repeat is compared with what the check itself was, so that it gives the same answer."""
        return self.earlier_statuses if check == self.check else self.statuses


def on_present_steps(fits: Records) -> pd.Timestamp:
    """The first origin from which forecasts were made at today's time steps. Today's readings score only those."""
    changes = [new for old, new in pairwise(fits) if not set(old["steps"]) <= set(new["steps"])]
    return pd.Timestamp(str(changes[-1]["trained_until"]) if changes else "1700")
