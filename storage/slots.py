"""An open-addressed hash table of numbers, for use inside kernels. An empty slot holds -1."""

import numpy as np

from .arrays import Array
from .compiled import kernel


@kernel
def new_slots(entries: int) -> Array:
    """An empty hash table. It is sized by the work, so that a request's cost does not grow with the catalogue."""
    size = 16
    while size < 3 * entries:
        size *= 2
    return np.full(size, -1, np.int32)


@kernel
def slot_of(slots: Array, item: int) -> int:
    """The slot that holds `item`, or the empty one where it belongs."""
    slot = (item * 0x9E3779B1) & (len(slots) - 1)
    while slots[slot] != item and slots[slot] >= 0:
        slot = (slot + 1) & (len(slots) - 1)
    return slot
