"""Progress and notices. They go to the `glsm` logger, which the command line shows on standard error."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger("glsm")


def say(message: str) -> None:
    logger.info(message)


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
    if not (logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        return items
    from rich.console import Console
    from rich.progress import track as bar

    return bar(items, name, total, console=Console(stderr=True), transient=True)
