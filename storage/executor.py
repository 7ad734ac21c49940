"""Where shards of work run: on this process's threads, or on the cluster that the caller has attached."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16


class Team(NamedTuple):
    """A process's place among those that train one network together."""

    rank: int = 0
    size: int = 1


class Cluster(Protocol):
    def in_shards(self, work: Callable[[T], R], shards: Sequence[T]) -> list[R]: ...

    def in_team(self, work: Callable[[Team], R]) -> R: ...


_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def attached(cluster: Cluster) -> Iterator[None]:
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)


def in_threads(work: Callable[[T], R], shards: Sequence[T]) -> list[R]:
    """Each shard's result, in order. It pays for work that releases the GIL. `NUMBA_NUM_THREADS` bounds it."""
    if len(shards) < 2:
        return [work(shard) for shard in shards]
    from numba.core import config

    with ThreadPoolExecutor(min(config.NUMBA_NUM_THREADS, MAX_THREADS)) as pool:  # type: ignore[attr-defined]
        return list(pool.map(work, shards))


def in_shards(work: Callable[[T], R], shards: Sequence[T]) -> list[R]:
    """As `in_threads`, but on the cluster if there is one. So `work` may read no file, and may be run again."""
    cluster = _cluster.get()
    return cluster.in_shards(work, shards) if cluster else in_threads(work, shards)


def in_team(work: Callable[[Team], R]) -> R:
    """Run `work` in every process of a team, and return the first one's result. With no cluster, it runs here."""
    cluster = _cluster.get()
    return cluster.in_team(work) if cluster else work(Team())
