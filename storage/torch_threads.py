"""Running torch on one thread. It is a file of its own because importing torch is slow."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def one_thread() -> Iterator[None]:
    """For tensors too small to share out: threads would only wait for each other, and sums would vary by machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
