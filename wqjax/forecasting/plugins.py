"""A user's own module, loss, optimiser or schedule, named in the settings as `module:attribute`.

Checking a name imports nothing. Names that come from a saved run are marked, and a marked name is never imported.
"""

import importlib
import itertools
import operator
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wqjax.errors import InputError
from wqjax.models import SHARING, TOWERS

KEYS = ("model", "loss", "optimizer", "schedule")
SAVED = " (saved)"
NAME = re.compile(rf"([\w.]+):([\w.<>#]+)({re.escape(SAVED)})?")

# What Python callers gave in place of a name. It may have come from a notebook, where it cannot be imported.
_given: dict[str, Any] = {}


def is_plugin(name: str) -> bool:
    """`SHARING:TOWER` looks alike, so a name with either half of that is taken as one."""
    found = NAME.fullmatch(name)
    return found is not None and found[1].lower() not in SHARING and found[2] not in TOWERS


def name_of(code: Any) -> Any:
    """A class or function gets a name that `find` knows it by. Anything else stays as it is."""
    if not callable(code):
        return code
    named = getattr(code, "func", code)  # a partial
    stem = f"{named.__module__}:{getattr(named, '__qualname__', type(named).__qualname__)}"
    names = itertools.chain([stem] * is_plugin(stem), (f"{stem}#{number}" for number in itertools.count(2)))
    return next(name for name in names if _given.setdefault(name, code) is code)


def find(name: str) -> Any:
    """The class or function of that name, from the working folder or an installed package."""
    if name.endswith(SAVED):
        raise InputError(
            f"The saved run names {name.removesuffix(SAVED)}, and wqjax imports no code that a run names. "
            "If you trust it, give that name again in your own settings."
        )
    if name in _given:
        return _given[name]
    module, _, attribute = name.partition(":")
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        found = operator.attrgetter(attribute)(importlib.import_module(module))
    except Exception as error:  # a user's file can fail in any way
        cure = f"Check that {module}.py is in {folder}, or is installed, and that it runs."
        raise InputError(f"Could not import {name} ({type(error).__name__}: {error}). {cure}") from error
    finally:
        sys.path.remove(folder)
    if not callable(found):
        raise InputError(f"{name} is a {type(found).__name__}. Name a class or a function.")
    return found


def distrusted(stored: Any, own: Any = None) -> Any:
    """Settings from a saved run, with every name marked that is not also in the caller's `own` settings."""
    trusted = set(_names(own))

    def marked(value: Any, key: str | None = None) -> Any:
        if isinstance(value, dict):
            return {name: marked(each, name.rpartition(".")[2]) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [marked(each, key) for each in value]
        if key in KEYS and isinstance(value, str) and is_plugin(name := value.strip()) and name not in trusted:
            return name.removesuffix(SAVED) + SAVED
        return value

    return marked(stored)


def _names(settings: Any) -> Iterator[Any]:
    if isinstance(settings, dict | list):
        for value in settings.values() if isinstance(settings, dict) else settings:
            yield from _names(value)
    else:
        yield settings
