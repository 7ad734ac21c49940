"""Running kernels side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from numba.core import config

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16


def in_threads(work: Callable[[T], R], shards: Sequence[T]) -> list[R]:
    """Each shard's result, in order. It pays for work that releases the GIL. `NUMBA_NUM_THREADS` bounds it."""
    if len(shards) < 2:
        return [work(shard) for shard in shards]
    with ThreadPoolExecutor(min(config.NUMBA_NUM_THREADS, MAX_THREADS)) as pool:  # type: ignore[attr-defined]
        return list(pool.map(work, shards))
