"""Scored lists, as compressed sparse rows, and the few operations that every trigger is made of."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array, blocks, groups_of, offsets_of, spans
from ..storage.compiled import kernel
from ..storage.executor import in_threads
from ..storage.slots import new_slots, slot_of

ALL = 2**31 - 1  # a `keep` that cuts nothing
BLOCK = 200_000  # entries
FEW = 160  # sort keys
LEADING = 52  # a sort key's bits from here up tell scores apart to an eighth


class Scored(NamedTuple):
    """One list a row. Entries are usually items, but may be users, regions or queries."""

    offsets: Array  # int64
    item: Array  # int32
    score: Array  # float32

    @staticmethod
    def of(row: Array, item: Array, score: Array, n_rows: int) -> "Scored":
        """From entries in any order. The scores of a repeated pair add up, and each list is in order of number."""
        from scipy.sparse import csr_array

        summed = csr_array((score.astype(np.float64), (row, item)), (n_rows, int(item.max(initial=0)) + 1))
        return Scored(summed.indptr.astype(np.int64), summed.indices.astype(np.int32), summed.data.astype(np.float32))

    @staticmethod
    def grouped(row: Array, item: Array, score: Array, n_rows: int) -> "Scored":
        """From entries as they are, which keep their order within a row."""
        order = np.argsort(row, kind="stable")
        sizes = np.bincount(row, minlength=n_rows)
        return Scored(offsets_of(sizes), item[order].astype(np.int32), score[order].astype(np.float32))

    @staticmethod
    def stacked(parts: Sequence["Scored"]) -> "Scored":
        sizes, item, score = (np.concatenate(c) for c in zip(*((p.sizes, p.item, p.score) for p in parts), strict=True))
        return Scored(offsets_of(sizes), item, score)

    @staticmethod
    def read(tables: Mapping[str, Array], name: str) -> "Scored":
        return Scored(*(tables[f"{name}_{field}"] for field in Scored._fields))

    def named(self, name: str) -> dict[str, Array]:
        return {f"{name}_{field}": column for field, column in self._asdict().items()}

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Array:
        sizes: Array = self.offsets[1:] - self.offsets[:-1]
        return sizes

    @property
    def row(self) -> Array:
        return groups_of(self.offsets)

    @property
    def place(self) -> Array:
        """Each entry's position in its list."""
        place: Array = np.arange(len(self.item)) - np.repeat(self.offsets[:-1], self.sizes)
        return place

    def rescored(self, score: Array) -> "Scored":
        return Scored(self.offsets, self.item, score.astype(np.float32))

    def where(self, keep: Array) -> "Scored":
        entries = np.flatnonzero(keep)
        return Scored(np.searchsorted(entries, self.offsets), self.item[entries], self.score[entries])

    def take(self, rows: Array) -> "Scored":
        entries, offsets = spans(self.offsets[rows], self.offsets[rows + 1])
        return Scored(offsets, self.item[entries], self.score[entries])

    def blockwise(self, work: Callable[["Scored", int], "Scored"]) -> "Scored":
        """`work` on runs of these lists, side by side and in bounded memory. It is also given a run's first row."""

        def block(rows: slice) -> Scored:
            offsets = self.offsets[rows.start : rows.stop + 1]
            entries = slice(offsets[0], offsets[-1])
            return work(Scored(offsets - offsets[0], self.item[entries], self.score[entries]), rows.start)

        return Scored.stacked(in_threads(block, blocks(self.offsets, BLOCK)))

    def transposed(self, n_rows: int) -> "Scored":
        return Scored.of(self.item, self.row, self.score, n_rows)

    def shares(self) -> "Scored":
        """Each list scaled to add up to one."""
        row = self.row
        return self.rescored(self.score / np.maximum(np.bincount(row, self.score)[row], 1e-30))

    def best(self, keep: int = ALL) -> "Scored":
        """Each list's `keep` best entries, best first. Ties go to the smaller number."""
        return Scored(*_best(self, keep))

    def times(self, table: "Scored", keep: int = ALL) -> "Scored":
        """The sparse product: each entry stands for that row of `table`, if there is one.

        With `keep`, lists are cut as by `best` while they are made, so the whole product is never held.
        """
        return Scored(*_product(self, table, keep))

    def find(self, other: "Scored") -> Array:
        """For each entry, where the same row of `other` has the same item, or -1."""
        return _find(self, other)

    def lookup(self, other: "Scored", missing: float = 0) -> Array:
        """For each entry, its score in the same row of `other`."""
        return np.append(other.score, np.float32(missing))[_find(self, other)]

    def highest(self) -> Array:
        """Each list's top score; zero for an empty one."""
        return _highest(self)


@kernel
def sort_key(score: float, item: int) -> int:
    """One integer that sorts by descending score, then by number. Scores are not negative."""
    return (0x7FFFFFFF - np.int64(np.float32(abs(score)).view(np.int32))) << 32 | item  # type: ignore[return-value]


@kernel
def score_of(key: int) -> float:
    return np.int32(0x7FFFFFFF - (key >> 32)).view(np.float32)  # type: ignore[return-value]


@kernel
def write_best(keys: Array, keep: int, item: Array, score: Array, at: int) -> int:
    """Write out the `keep` smallest of these sort keys, in order, from position `at`. Returns the next position."""
    if len(keys) > max(keep, FEW):
        keys = smallest(keys, keep)
    for key in (_sorted_few(keys) if len(keys) <= FEW else np.sort(keys))[:keep]:
        item[at], score[at] = key & 0xFFFFFFFF, score_of(key)
        at += 1
    return at


@kernel
def smallest(keys: Array, keep: int) -> Array:
    """The `keep` smallest keys and a few more, in any order. A histogram of their leading bits finds the cut."""
    counts = np.zeros(1 << 63 - LEADING, np.int32)
    for key in keys:
        counts[np.uint64(key) >> np.uint64(LEADING)] += 1
    cut, enough = (keys.min() >> LEADING) - 1, 0
    while enough < keep:
        cut += 1
        enough += counts[cut]
    kept, n = np.empty(enough + 1, np.int64), 0
    for key in keys:
        kept[np.uint64(n)] = key
        n += key >> LEADING <= cut
    return np.partition(kept[:n], keep)[:keep] if n > 2 * keep else kept[:n]


@kernel
def _sorted_few(keys: Array) -> Array:
    """Each key's place is the number of keys before it. Counting them has no branches, and beats sorting so few."""
    ordered = np.empty_like(keys)
    for i in range(len(keys)):
        place = 0
        for j in range(np.uint64(len(keys))):
            place += keys[j] < keys[i] + (np.int64(j) < i)
        ordered[place] = keys[i]
    return ordered


@kernel
def _best(lists: Scored, keep: int) -> tuple[Array, Array, Array]:
    sizes = lists.offsets[1:] - lists.offsets[:-1]
    room = np.minimum(sizes, keep).sum()
    offsets, item, score = np.zeros_like(lists.offsets), np.empty(room, np.int32), np.empty(room, np.float32)
    for row in range(len(sizes)):
        keys = np.empty(sizes[row], np.int64)
        for k in range(sizes[row]):
            keys[k] = sort_key(lists.score[lists.offsets[row] + k], lists.item[lists.offsets[row] + k])
        offsets[row + 1] = write_best(keys, keep, item, score, offsets[row])
    return offsets, item, score


@kernel
def _product(left: Scored, right: Scored, keep: int) -> tuple[Array, Array, Array]:
    n_right = len(right.offsets) - 1
    most = room = 0
    for row in range(len(left.offsets) - 1):
        work = 0
        for via in left.item[left.offsets[row] : left.offsets[row + 1]]:
            if 0 <= via < n_right:
                work += right.offsets[via + 1] - right.offsets[via]
        most, room = max(most, work), room + min(work, keep)
    offsets, item, score = np.zeros_like(left.offsets), np.empty(room, np.int32), np.empty(room, np.float32)
    slots, keys = new_slots(most), np.empty(most, np.int64)
    sums, used = np.zeros(len(slots), np.float32), np.empty(most, np.int64)
    for row in range(len(left.offsets) - 1):
        found = 0
        for entry in range(left.offsets[row], left.offsets[row + 1]):
            via, weight = left.item[entry], left.score[entry]
            if not 0 <= via < n_right:
                continue
            for k in range(right.offsets[via], right.offsets[via + 1]):
                slot = slot_of(slots, right.item[k])
                if slots[slot] < 0:
                    slots[slot], sums[slot], used[found] = right.item[k], 0, slot
                    found += 1
                sums[slot] += weight * right.score[k]
        at = offsets[row]
        for k in range(found):
            if keep == ALL:
                item[at + k], score[at + k] = slots[used[k]], sums[used[k]]
            else:
                keys[k] = sort_key(sums[used[k]], slots[used[k]])
            slots[used[k]] = -1
        offsets[row + 1] = at + found if keep == ALL else write_best(keys[:found], keep, item, score, at)
    return offsets, item[: offsets[-1]], score[: offsets[-1]]


@kernel
def _find(lists: Scored, other: Scored) -> Array:
    found = np.full(len(lists.item), -1, np.int64)
    for row in range(len(lists.offsets) - 1):
        first, last = lists.offsets[row], lists.offsets[row + 1]
        slots = new_slots(2 * (last - first))
        where = np.full(len(slots), -1, np.int64)
        for entry in range(first, last):
            slots[slot_of(slots, lists.item[entry])] = lists.item[entry]
        for entry in range(other.offsets[row], other.offsets[row + 1]):
            where[slot_of(slots, other.item[entry])] = entry
        for entry in range(first, last):
            found[entry] = where[slot_of(slots, lists.item[entry])]
    return found


@kernel
def _highest(lists: Scored) -> Array:
    highest = np.zeros(len(lists.offsets) - 1, np.float32)
    for row in range(len(highest)):
        for entry in range(lists.offsets[row], lists.offsets[row + 1]):
            highest[row] = max(highest[row], lists.score[entry])
    return highest
