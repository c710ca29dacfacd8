"""Threads for work on many small arrays, during which NumPy releases the interpreter."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

THREADS = 4
_libraries = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager:
    """BLAS's own threads wait for each other on small matrices, for a hundred times the work on a busy machine."""
    return _libraries().limit(limits=1, user_api="blas")


@contextmanager
def worker_threads() -> Iterator[ThreadPoolExecutor]:
    with serial_blas(), ThreadPoolExecutor(THREADS) as threads:
        yield threads
