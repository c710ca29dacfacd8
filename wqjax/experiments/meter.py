"""The time and the memory that some work takes."""

import threading
import time
from pathlib import Path
from typing import Self

import psutil

SECONDS_BETWEEN_SAMPLES = 0.02


class Meter:
    """`tally` is a file whose length counts the seconds, so that work which is resumed keeps its earlier time."""

    def __init__(self, tally: Path | None = None) -> None:
        self._tally, self._process, self._done = tally, psutil.Process(), threading.Event()
        self._counted = tally.stat().st_size if tally and tally.exists() else 0
        self._started = time.perf_counter() - self._counted
        self._before = self._peak = self._process.memory_info().rss
        self._thread = threading.Thread(target=self._sample, daemon=True)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def held_gb(self) -> float:
        """What the work has added to the process's memory."""
        return (self._process.memory_info().rss - self._before) / 1e9

    @property
    def peak_gb(self) -> float:
        return max((self._peak - self._before) / 1e9, self.held_gb)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        self._done.set()
        self._thread.join()
        if self._tally and not failure:
            self._tally.unlink(missing_ok=True)

    def _sample(self) -> None:
        while not self._done.wait(SECONDS_BETWEEN_SAMPLES):
            self._peak = max(self._peak, self._process.memory_info().rss)
            if self._tally and (seconds := int(self.seconds)) > self._counted:
                with self._tally.open("a") as file:
                    file.write("." * (seconds - self._counted))
                self._counted = seconds
