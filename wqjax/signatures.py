"""The arguments that a user's function or class takes."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def signature(code: Callable[..., Any]) -> inspect.Signature:
    """`inspect` alone would give, for an NNX class, that of its metaclass, which takes anything."""
    given = code if isinstance(code, functools.partial) else functools.partial(code)
    function = functools.partial(given.func.__init__, None) if isinstance(given.func, type) else given.func  # type: ignore[misc]
    return inspect.signature(functools.partial(function, *given.args, **given.keywords))
