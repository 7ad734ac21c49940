"""Rules: which items a request may be given, judged against the current catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ..events.catalogue import EARTH_KM, Catalogue
from ..events.moments import Moments
from ..storage.arrays import Array
from ..storage.compiled import kernel
from ..storage.errors import UserError
from ..storage.progress import warn
from ..storage.slots import new_slots, slot_of
from .habits import Habits
from .scored import Scored, sort_key, write_best
from .triggers.settings import Rule


class Verdict(IntEnum):
    ELIGIBLE = 0
    HIDDEN = 1
    EXPIRED = 2
    BLOCKED = 3
    EXCLUDED = 4
    NOT_LISTED = 5
    OTHER_CATEGORY = 6
    TOO_FAR = 7
    DISLIKED = 8
    NOT_NEW = 9


@dataclass(frozen=True)
class Filters:
    """What a caller asks of a list. `only` and `categories` restrict it unless they are None."""

    new_only: bool = False
    categories: Sequence[str] | None = None
    max_km: float | None = None
    exclude: Sequence[str] = ()
    only: Sequence[str] | None = None


class Shelf(NamedTuple):
    """What the catalogue and the settings say of each item, whoever asks."""

    barred: Array  # int8, a `Verdict`
    expires: Array
    boost: Array
    category: Array
    place: Array


class Gate(NamedTuple):
    """All that decides eligibility for a batch of moments. The sets are sorted numbers, and empty for no limit."""

    shelf: Shelf
    habits: Habits
    time: Array
    place: Array
    new_only: bool
    max_km: float
    exclude: Array
    only: Array
    categories: Array


def shelf_of(catalogue: Catalogue, rules: Sequence[Rule], tagged: dict[str, Array]) -> Shelf:
    """`tagged` holds the items of each tag that the rules name."""
    table = catalogue.table
    barred = table["hidden"].fill_null(False).to_numpy().astype(np.int8) * np.int8(Verdict.HIDDEN)
    boost = np.ones(len(table), np.float32)
    for rule in rules:
        items = _matching(table, rule, tagged)
        boost[items] *= rule.boost
        if rule.block:
            barred[items] = Verdict.BLOCKED
    expires = table["expires"].fill_null(np.iinfo(np.int64).max).to_numpy(writable=True)
    return Shelf(barred, expires, boost, catalogue.category, catalogue.place)


def _matching(table: pl.DataFrame, rule: Rule, tagged: dict[str, Array]) -> Array:
    if rule.column not in table.columns:
        if rule.column != "tag":
            columns = ", ".join([*table.columns, "tag"])
            raise UserError(f"A rule in glsm.toml names the column {rule.column!r}, which items lack. Use: {columns}.")
        return np.concatenate([np.zeros(0, np.int32), *(tagged[str(value).lower()] for value in rule.values)])
    column = table[rule.column]
    matches = column.is_not_null()
    if rule.values:
        texts = [str(value).lower() if isinstance(value, bool) else str(value) for value in rule.values]
        numbers = [float(value) for value in rule.values if not isinstance(value, str | bool)]
        matches = column.cast(pl.String).is_in(texts)
        if numbers and column.dtype.is_float():
            matches |= column.cast(pl.Float64).is_in(numbers)
    if rule.above is not None:
        matches &= column.cast(pl.Float64, strict=False) > rule.above
    if rule.below is not None:
        matches &= column.cast(pl.Float64, strict=False) < rule.below
    return np.flatnonzero(matches.fill_null(False).to_numpy())


def gate_of(shelf: Shelf, catalogue: Catalogue, moments: Moments, habits: Habits, filters: Filters) -> Gate:
    if filters.max_km is not None:
        if not filters.max_km > 0:
            raise UserError(f"--max-km must be above zero, not {filters.max_km}.")
        if np.isnan(moments.place).any():
            raise UserError("--max-km needs a place to measure from: give lat and lon with every request.")

    def numbers(ids: Sequence[str] | None, of_items: bool = True) -> Array:
        if ids is None:
            return np.zeros(0, np.int32)
        found = (catalogue.items if of_items else catalogue.categories).numbers(list(ids))
        # No item has the number -2, so a set of nothing but unknown ids still limits.
        return np.unique(np.append(found[found >= 0], -2)).astype(np.int32)

    limits = numbers(filters.exclude or None), numbers(filters.only), numbers(filters.categories, of_items=False)
    max_km = float(filters.max_km or np.inf)
    return Gate(shelf, habits, moments.time, moments.place, filters.new_only, max_km, *limits)


def warn_of_unknown(catalogue: Catalogue, filters: Filters) -> None:
    for name in filters.categories or ():
        if catalogue.categories.number(name) < 0:
            warn(f"No item has the category {name!r}.")


@kernel
def _index(ordered: Array, first: int, last: int, value: int) -> int:
    """Where `ordered[first:last]` holds this value, or -1."""
    end = last
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if ordered[middle] < value else (first, middle)
    return first if first < end and ordered[first] == value else -1


@kernel
def kilometres(lat: float, lon: float, other_lat: float, other_lon: float) -> float:
    a, b, turn = np.radians(np.float64(lat)), np.radians(np.float64(other_lat)), np.radians(np.float64(lon - other_lon))
    half = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin(turn / 2) ** 2
    return 2 * EARTH_KM * np.arcsin(np.sqrt(np.minimum(half, 1.0)))  # type: ignore[no-any-return]


@kernel
def judge(gate: Gate, row: int, items: Array) -> Array:
    """The `Verdict` on each of these items for one moment."""
    shelf, own, disliked = gate.shelf, gate.habits.item, gate.habits.disliked
    first, last = gate.habits.offsets[row], gate.habits.offsets[row + 1]
    personal = gate.new_only or disliked[first:last].any()
    verdicts = np.zeros(len(items), np.int8)
    for k, item in enumerate(items):
        if shelf.barred[item]:
            verdicts[k] = shelf.barred[item]
        elif shelf.expires[item] <= gate.time[row]:
            verdicts[k] = Verdict.EXPIRED.value
        elif len(gate.exclude) and _index(gate.exclude, 0, len(gate.exclude), item) >= 0:
            verdicts[k] = Verdict.EXCLUDED.value
        elif len(gate.only) and _index(gate.only, 0, len(gate.only), item) < 0:
            verdicts[k] = Verdict.NOT_LISTED.value
        elif len(gate.categories) and _index(gate.categories, 0, len(gate.categories), shelf.category[item]) < 0:
            verdicts[k] = Verdict.OTHER_CATEGORY.value
        elif gate.max_km < np.inf and not (  # an item with no place is not known to be near
            kilometres(gate.place[row, 0], gate.place[row, 1], shelf.place[item, 0], shelf.place[item, 1])
            <= gate.max_km
        ):
            verdicts[k] = Verdict.TOO_FAR.value
        elif personal:
            entry = _index(own, first, last, item)
            if entry >= 0 and disliked[entry]:
                verdicts[k] = Verdict.DISLIKED.value
            elif entry >= 0 and gate.new_only:
                verdicts[k] = Verdict.NOT_NEW.value
    return verdicts


def best_eligible(gate: Gate, lists: Scored, keep: int) -> Scored:
    """Filter, boost, and only then cut each list to its `keep` best."""
    return Scored(*_best_eligible(gate, lists, keep))


@kernel
def _best_eligible(gate: Gate, lists: Scored, keep: int) -> tuple[Array, Array, Array]:
    room = np.minimum(lists.offsets[1:] - lists.offsets[:-1], keep).sum()
    offsets, item, score = np.zeros_like(lists.offsets), np.empty(room, np.int32), np.empty(room, np.float32)
    for row in range(len(offsets) - 1):
        first, last = lists.offsets[row], lists.offsets[row + 1]
        keys = np.empty(last - first, np.int64)
        for k in range(last - first):
            keys[k] = sort_key(lists.score[first + k] * gate.shelf.boost[lists.item[first + k]], lists.item[first + k])
        # Judging costs more than choosing, so the best few are judged first, and the rest only if those fall short.
        head = np.partition(keys, 2 * keep)[: 2 * keep] if len(keys) > 2 * keep else keys
        passed = head[judge(gate, row, (head & 0xFFFFFFFF).astype(np.int32)) == 0]
        if len(passed) < keep and len(head) < len(keys):
            passed = keys[judge(gate, row, lists.item[first:last]) == 0]
        offsets[row + 1] = write_best(passed, keep, item, score, offsets[row])
    return offsets, item[: offsets[-1]], score[: offsets[-1]]


def first_eligible(gate: Gate, rankings: Scored, chosen: Array, keep: int) -> Scored:
    """For each moment, the first `keep` eligible entries of its `chosen` ranking (-1 for none), however far down."""
    return Scored(*_first_eligible(gate, rankings, chosen.astype(np.int64), keep))


@kernel
def _first_eligible(gate: Gate, rankings: Scored, chosen: Array, keep: int) -> tuple[Array, Array, Array]:
    room = len(chosen) * min(keep, len(rankings.item))
    offsets, entries = np.zeros(len(chosen) + 1, np.int64), np.empty(room, np.int64)
    for row in range(len(chosen)):
        at, start, end = offsets[row], rankings.offsets[max(chosen[row], 0)], rankings.offsets[chosen[row] + 1]
        while start < end and at < offsets[row] + keep:
            block = rankings.item[start : min(start + keep + 256, end)]
            for k in np.flatnonzero(judge(gate, row, block) == 0)[: offsets[row] + keep - at]:
                entries[at] = start + k
                at += 1
            start += len(block)
        offsets[row + 1] = at
    return offsets, rankings.item[entries[: offsets[-1]]], rankings.score[entries[: offsets[-1]]]


def topped_up(gate: Gate, lists: Scored, spare: Array, n: int, cap: int) -> Scored:
    """Add eligible `spare` items, then items newer than those, until each list can give n with `cap` a category."""
    return Scored(*_topped_up(gate, lists, spare, n, cap))


@kernel
def _admit(slots: Array, counts: Array, category: int, cap: int) -> bool:
    """Count an item against its category's cap, if there is room. One with no category is never capped."""
    if category < 0:
        return True
    slot = slot_of(slots, category)
    slots[slot] = category
    counts[slot] += 1
    return bool(counts[slot] <= cap)


@kernel
def _topped_up(gate: Gate, lists: Scored, spare: Array, n: int, cap: int) -> tuple[Array, Array, Array]:
    room, n_items = len(lists.item) + n * (len(lists.offsets) - 1), len(gate.shelf.barred)
    offsets, item, score = np.zeros_like(lists.offsets), np.empty(room, np.int32), np.zeros(room, np.float32)
    for row in range(len(offsets) - 1):
        first, last = lists.offsets[row], lists.offsets[row + 1]
        held, slots = new_slots(last - first), new_slots(last - first + n)
        counts, usable, at, start = np.zeros(len(slots), np.int64), 0, offsets[row], 0
        for entry in range(first, last):
            held[slot_of(held, lists.item[entry])] = item[at] = lists.item[entry]
            score[at] = lists.score[entry]
            usable += _admit(slots, counts, gate.shelf.category[item[at]], cap)
            at += 1
        while usable < n and start < n_items:
            block = spare[start : start + 1024] if start < len(spare) else np.arange(start, n_items).astype(np.int32)
            for other in block[judge(gate, row, block) == 0]:
                fresh = usable < n and held[slot_of(held, other)] < 0
                if fresh and _admit(slots, counts, gate.shelf.category[other], cap):
                    item[at] = other
                    at, usable = at + 1, usable + 1
            start += len(block)
        offsets[row + 1] = at
    return offsets, item[: offsets[-1]], score[: offsets[-1]]


@kernel
def within_cap(ranked: Scored, category: Array, cap: int) -> Array:
    """Which entries of these ordered lists are among the first `cap` of their category."""
    kept = np.empty(len(ranked.item), np.bool_)
    for row in range(len(ranked.offsets) - 1):
        slots = new_slots(ranked.offsets[row + 1] - ranked.offsets[row])
        counts = np.zeros(len(slots), np.int64)
        for entry in range(ranked.offsets[row], ranked.offsets[row + 1]):
            kept[entry] = _admit(slots, counts, category[ranked.item[entry]], cap)
    return kept


def boosted(scores: Array, boost: Array) -> Array:
    """A boost multiplies the odds, so a score stays between 0 and 1."""
    raised: Array = scores * boost / (1 + scores * (boost - 1))
    return raised
