"""Running kernels side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16


def in_threads(work: Callable[[T], R], shards: Sequence[T]) -> list[R]:
    """Each shard's result, in order. It pays for work that releases the GIL."""
    if len(shards) < 2:
        return [work(shard) for shard in shards]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        return list(pool.map(work, shards))
