"""One writer at a time. The system frees the lock when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .progress import say


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, waiting for another writer if need be. A thread may take it again while it holds it."""
    lock = FileLock(folder.resolve() / "write.lock", is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another writer to finish in {folder}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
