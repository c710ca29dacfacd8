"""Shows that a long job is alive: a bar on a terminal, and otherwise a line in the log now and then."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

log = logging.getLogger("wqjax")

SECONDS_BETWEEN_LINES = 30.0


@contextmanager
def progress(label: str, total: int, unit: str, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield a function that takes the number of `unit`s just finished, and a note to show beside them."""
    last_line = time.monotonic()

    def advance(count: int, note: str = "") -> None:
        nonlocal done, last_line
        done += count
        bar.set_postfix_str(note, refresh=False)
        bar.update(count)
        if bar.disable and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            log.info("%s: %s %d of at most %d.%s", label, unit, done, total, note and f" {note.capitalize()}.")
            last_line = time.monotonic()

    with tqdm(desc=label, total=total, initial=done, unit=unit, leave=False, disable=None) as bar:
        yield advance
