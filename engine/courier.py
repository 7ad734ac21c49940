"""Questions to the graph store, asked beside the request that needs them (GLSM §4.2) and awaited until a deadline."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from math import inf
from time import monotonic
from typing import Any, TypeVar

from ..storage.progress import say, warn
from .trace import current

T = TypeVar("T")

THREADS = 8
MOST_OVERDUE = 3  # with this many questions past the deadline, the store is stalled and gets no more
PAUSE_SECONDS = 1.0  # after a failure
DRAIN_SECONDS = 10


class Courier:
    """With no deadline, a question takes as long as it takes, and a failure is raised."""

    def __init__(self, deadline_seconds: float | None = None) -> None:
        self.deadline = deadline_seconds
        self._threads = ThreadPoolExecutor(THREADS, "glsm-graph")
        self._pending: dict[Future[Any], float] = {}
        self._failed_at: float | None = None

    @property
    def healthy(self) -> bool:
        return self._failed_at is None and not self._stalled()

    def send(self, question: Callable[[], T]) -> Future[T] | None:
        """Start a question. It runs to its end even if nobody waits, so a slow answer still fills its cache."""
        failed_at = self._failed_at
        if self._stalled() or (failed_at is not None and monotonic() < failed_at + PAUSE_SECONDS):
            return None
        future = self._threads.submit(question)
        self._pending[future] = monotonic()
        future.add_done_callback(self._note)
        return future

    def ask(self, question: Callable[[], T | None]) -> T | None:
        """The answer, or None where the caller must make do with the build's arrays. The trace says why."""
        trace = current()
        if self.deadline is None:
            answer = question()
        else:
            future, start = self.send(question), monotonic()
            try:
                failed = future is None or future.exception(max(self.deadline - trace.waited, 0))
            except TimeoutError:
                trace.fallbacks.add("late")
                return None
            finally:
                trace.waited += monotonic() - start
            if future is None or failed:
                trace.fallbacks.add("down")
                return None
            answer = future.result()
        if answer is None:
            trace.fallbacks.add("other_build")
        return answer

    def drain(self) -> None:
        """Let the questions under way end, before their store is closed."""
        wait(list(self._pending), DRAIN_SECONDS)

    def _stalled(self) -> bool:
        due = monotonic() - (self.deadline or inf)
        return sum(start < due for start in list(self._pending.values())) >= MOST_OVERDUE

    def _note(self, future: Future[Any]) -> None:
        error = future.exception() if self.deadline else None
        if error and self._failed_at is None:
            warn(f"{error} Answers come from the build's files until the graph store is back.")
        elif not error and self._failed_at is not None:
            say("The graph store answers again.")
        self._failed_at = monotonic() if error else None
        del self._pending[future]
