"""From monitoring files to `Observations`."""

from wqjax.reading.reading import read, read_observations

__all__ = ["read", "read_observations"]
