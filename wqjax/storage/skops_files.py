"""The scikit-learn models of format 1, read as data: no class that a file names is imported or built."""

import json
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np


def read_skops(path: Path) -> Any:
    """A stand-in for the model in a `.skops` archive, with the name of its class and its attributes."""
    with zipfile.ZipFile(path) as archive:
        return _value(json.loads(archive.read("schema.json")), archive)


def _value(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    """None for what predictions do not need, such as types and random states."""
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "ListNode" | "TupleNode":
            return [_value(each, archive) for each in node["content"]]
        case "DictNode":
            return {key: _value(each, archive) for key, each in node["content"].items()}
        case "NdArrayNode" if node["type"] == "numpy":
            with archive.open(node["file"]) as file:
                return np.load(file, allow_pickle=False)[()]
        case "ObjectNode":
            return type(node["__class__"], (SimpleNamespace,), {})(**_value(node["content"], archive))
        case "TreeNode":
            tree = _value(node["content"], archive)
            fields = ("left_child", "right_child", "feature", "threshold")
            names = ("children_left", "children_right", "feature", "threshold")
            columns = {name: tree["nodes"][field] for name, field in zip(names, fields, strict=True)}
            return SimpleNamespace(value=tree["values"], **columns)
    return None
