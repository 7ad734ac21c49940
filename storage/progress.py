"""Progress and notices. They go to the `glsm` logger, which the command line shows on standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger("glsm")
_level = ContextVar("level", default=logging.INFO)


def say(message: str) -> None:
    logger.log(_level.get(), message)


def warn(message: str) -> None:
    logger.warning(message)


@contextmanager
def step(name: str) -> Iterator[None]:
    """Announce a long step. Its duration is logged at debug level."""
    say(f"{name}…")
    start = perf_counter()
    yield
    logger.debug(f"{name}: {perf_counter() - start:.2f} s")


def track(items: Iterable[T], name: str, total: int | None = None) -> Iterable[T]:
    """Iterate under a progress bar, where progress is on and a terminal can show one."""
    if not (logger.isEnabledFor(_level.get()) and sys.stderr.isatty()):
        return items
    from rich.console import Console
    from rich.progress import track as bar

    return bar(items, name, total, console=Console(stderr=True), transient=True)


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the inner steps of an announced step to debug level."""
    token = _level.set(logging.DEBUG)
    try:
        yield
    finally:
        _level.reset(token)
