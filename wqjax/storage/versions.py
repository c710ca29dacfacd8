"""The version of the stored format, which models and run folders share."""

from pathlib import Path
from typing import Any

from wqjax.errors import InputError
from wqjax.storage.files import read_json

FORMAT_VERSION = 2


def read_versioned(path: Path) -> dict[str, Any]:
    """A JSON file of ours, refused if it is from a later format."""
    content: dict[str, Any] = read_json(path)
    if content["format"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {content['format']}, from a newer wqjax. Upgrade wqjax to open it.")
    return content
