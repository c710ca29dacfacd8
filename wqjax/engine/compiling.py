"""Compiles each program once, and keeps it on disk for later processes."""

import functools
import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache

from wqjax.engine.devices import Layout, Workload

log = logging.getLogger("wqjax")

CACHE_BYTES = 512 * 2**20
PROGRAMS_IN_MEMORY = 64


class Program:
    """A function that is compiled for the devices of `layout`, once for each shape of its arguments."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        layout: Layout,
        work: Workload,
        donate: tuple[int, ...] = (),
    ) -> None:
        function.__name__ = self.name = name
        self.jitted = jax.jit(function, donate_argnums=donate, compiler_options=layout.compiler_options(work))
        self._compiled: dict[Hashable, Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, tree = jax.tree.flatten(arguments)
        settings = [jax.config.values[name] for name in ("jax_enable_x64", "jax_default_matmul_precision")]
        key = (tree, *settings, *((leaf.shape, leaf.dtype) for leaf in leaves))
        if key not in self._compiled:
            self._compiled[key] = _compile(self.name, self.jitted.lower(*arguments))
        return self._compiled[key](*arguments)


def remembered(build: Callable[..., Program]) -> Callable[..., Program]:
    """Equal arguments get the same program. A user's loss or module need not be hashable, and is then not shared."""
    cached = functools.lru_cache(PROGRAMS_IN_MEMORY)(build)

    @functools.wraps(build)
    def program(*arguments: Any) -> Program:
        try:
            hash(arguments)
        except TypeError:
            return build(*arguments)
        return cached(*arguments)

    return program


def _compile(name: str, lowered: Any) -> Any:
    settings = jax.config.values
    folder = None if settings["jax_compilation_cache_dir"] else _cache_folder()
    if folder is None or not settings["jax_enable_compilation_cache"]:
        return lowered.compile()
    try:
        with _caching_in(folder, strict=True):
            return lowered.compile()
    except Exception:  # damage surfaces as whatever its parser raises, and a fault of the program comes again
        log.debug("Could not use the compilation cache", exc_info=True)
    for entry in folder.glob(f"jit_{name}-*-cache"):  # JAX neither names a damaged entry nor writes over it
        entry.unlink(missing_ok=True)
    with _caching_in(folder, strict=False):
        return lowered.compile()


@contextmanager
def _caching_in(folder: Path, strict: bool) -> Iterator[None]:
    """JAX has one cache for a whole process, so the engine's is in place only while the engine compiles."""
    ours = {
        "jax_compilation_cache_dir": str(folder),
        "jax_persistent_cache_min_compile_time_secs": 0.0,
        "jax_raise_persistent_cache_errors": strict,
    }
    theirs = {name: jax.config.values[name] for name in ours}

    def use(settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()

    use(ours)
    try:
        yield
    finally:
        use(theirs)


def _cache_folder() -> Path | None:
    """Only this user can open it, since whoever writes there can run code."""
    folder = platformdirs.user_cache_path("wqjax")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError:  # a read-only home only costs time
        return None
    _trim(folder)
    return folder


@functools.cache
def _trim(folder: Path) -> None:
    """Drop the entries that were used longest ago. JAX's own limit stops working after a kill during a write."""
    with suppress(FileNotFoundError):  # another process is trimming
        total = 0
        for entry in sorted(folder.glob("*-cache"), key=lambda entry: -entry.stat().st_atime):
            total += entry.stat().st_size
            if total > CACHE_BYTES:
                entry.unlink()
