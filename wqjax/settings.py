"""Typed, frozen settings that come alike from YAML, flags and Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import pydantic
import yaml

from wqjax.errors import InputError


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def resolve(cls, *layers: "Settings | Mapping[str, Any] | str | Path | None") -> Self:
        """Settings from layers, each over the ones before: YAML files, mappings or other settings.

        Keys may be dotted, as in `training.steps`.
        """
        merged: dict[str, Any] = {}
        for layer in layers:
            if isinstance(layer, Settings):
                layer = layer.model_dump(exclude_unset=True)
            elif isinstance(layer, str | Path):
                layer = read_yaml(Path(layer))
            _merge(merged, layer or {})
        try:
            return cls.model_validate(merged)
        except pydantic.ValidationError as error:
            files = "".join(f"{layer}: " for layer in layers if isinstance(layer, str | Path))
            raise InputError(files + "; ".join(map(_explain, error.errors()))) from None


def read_yaml(path: Path, readers: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Any mapping in it may start from another file, with `extends: FILE` relative to this one."""
    if path.resolve() in readers:
        raise InputError(f"{path} extends itself.")
    if not path.is_file():
        raise InputError(f"{path}: no such config file. Check the path.")
    content = _parse(path.read_bytes(), str(path)) or {}
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    return _extended(content, path, (*readers, path.resolve()))


def _extended(content: dict[str, Any], path: Path, readers: tuple[Path, ...]) -> dict[str, Any]:
    own = {key: _extended(value, path, readers) if isinstance(value, dict) else value for key, value in content.items()}
    if "extends" not in own:
        return own
    base = read_yaml(path.parent / str(own.pop("extends")), readers)
    _merge(base, own)
    return base


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` words as a layer for `Settings.resolve`; values are YAML."""
    layer = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not a setting. Write key=value, as in training.steps=500.")
        layer[key.strip()] = _parse(value, assignment)
    return layer


def _parse(text: str | bytes, place: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{place} is not valid YAML: {' '.join(str(error).split())}") from None


def _merge(into: dict[str, Any], layer: Mapping[str, Any], *, dotted: bool = True) -> None:
    for key, value in layer.items():
        # Only top-level keys are paths: deeper ones may be variable names, such as `E. coli`.
        if dotted and "." in str(key):
            key, rest = str(key).split(".", 1)
            if not isinstance(into.get(key), dict):
                into[key] = {}
            _merge(into[key], {rest: value})
        elif isinstance(value, Mapping):
            if not isinstance(into.get(key), dict):
                into[key] = {}
            _merge(into[key], value, dotted=False)
        else:
            into[key] = _plain(value)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's own, which is what a run can record."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _explain(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown config key {key!r}: correct or remove it"
    message = error["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
