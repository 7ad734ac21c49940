"""What happened inside one call: the time of each stage, cache look-ups, and fallbacks."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter


@dataclass
class Trace:
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by stage, less its inner stages
    cached: bool | None = None  # whether the user's history was at hand; None where it needed no query
    fallbacks: set[str] = field(default_factory=set)  # why the graph store's part was answered from arrays
    waited: float = 0.0  # for the graph store
    unlogged: bool = False  # the served log could not be written
    inner: float = 0.0


_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current() -> Trace:
    return _trace.get() or Trace()


@contextmanager
def tracing() -> Iterator[Trace]:
    """Trace the block, or join the trace that is running."""
    trace = current()
    token = _trace.set(trace)
    try:
        yield trace
    finally:
        _trace.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    trace, start = current(), perf_counter()
    outer, trace.inner = trace.inner, 0.0
    try:
        yield
    finally:
        spent = perf_counter() - start
        trace.seconds[name] += spent - trace.inner
        trace.inner = outer + spent
