"""Which of an input's events are not new.

An `event_id` decides where both rows have one. Otherwise rows are counted: if the store has an event twice and an
input has it three times, one is new.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..storage.arrays import Array
from .database import Database
from .inputs import Part, divide, scan_events

CORE = ["user", "item", "time", "action"]
# These tell events of one instant apart, where both sides have the column. The rest, such as a category, only describe
# an event, and may be spelled anew in the next export.
DETAILS = ["query", "request", "position", "rating", "quantity", "amount"]
ROWS_AT_ONCE = 8_000_000  # bounds the memory of a join


@dataclass(frozen=True)
class Known:
    """Stored events to compare with."""

    parts: Sequence[Part]
    live: pl.DataFrame

    def groups(self, columns: Sequence[str]) -> Iterator[tuple[list[str], pl.LazyFrame]]:
        """The events, grouped by the columns on which they can be compared with an input that has `columns`."""
        details = [name for name in DETAILS if name in columns]
        parts: dict[tuple[str, ...], list[Part]] = defaultdict(list)
        for part in self.parts:
            parts[tuple(name for name in details if name in part.columns)].append(part)
        frames = [(shared, scan_events(group)) for shared, group in parts.items()]
        for given, rows in self.live.group_by(
            pl.lit(True).alias("all"), *(pl.col(name).is_not_null() for name in details)
        ):
            frames.append((tuple(name for name, has in zip(details, given[1:], strict=True) if has), rows.lazy()))
        for shared, events in sorted(frames, key=lambda pair: (-len(pair[0]), pair[0])):
            yield [*CORE, *shared], events


def split_off_repeats(new: Sequence[Part], stored: Sequence[Part], database: Database) -> list[Part]:
    """Divide unsealed parts into `events`, and the `repeats` that the stored parts or the live events have."""
    if not new:
        return []
    columns = list({name for part in new for name in part.columns})
    span = [min(part.first_time for part in new), max(part.last_time for part in new)]
    where = "time BETWEEN ? AND ?" + " OR event_id IS NOT NULL" * ("event_id" in columns)
    known = Known(stored, database.live_events(where, span))
    if not (known.parts or known.live.height):
        return list(new)
    return divide(new, already_stored(scan_events(new), known, columns), "repeats")


def already_stored(new: pl.LazyFrame, known: Known, columns: Sequence[str] | None = None) -> Array:
    """For each row of `new`, whether `known` has it. `columns` are those that the input really had."""
    columns = columns or new.collect_schema().names()
    rows, first, last = new.select(pl.len(), first=pl.min("time"), last=pl.max("time")).collect().row(0)
    stored = np.zeros(rows, bool)
    new = new.with_row_index("row")
    named, unnamed = pl.col("event_id").is_not_null(), pl.col("event_id").is_null()
    if "event_id" in columns:
        with_ids = scan_events(part for part in known.parts if "event_id" in part.columns)
        ids = pl.concat([with_ids, known.live.lazy()]).filter(named)
        stored[_matches(_keys(new.filter(named), ["event_id"], "row"), _keys(ids, ["event_id"]), counted=False)] = True
    pairings = [(unnamed, pl.lit(True)), (named, unnamed)] if "event_id" in columns else [(pl.lit(True), pl.lit(True))]
    for compared, events in known.groups(columns):
        for ours, theirs in pairings:
            old = _keys(events.filter(pl.col("time").is_between(first, last), theirs), compared)
            if old.height:
                shared_span = pl.col("time").is_between(pl.lit(old["check"].min()), pl.lit(old["check"].max()))
                fresh = _keys(new.filter(shared_span, ours), compared, "row")
                stored[_matches(fresh.filter(~stored[fresh["row"].to_numpy()]), old, counted=True)] = True
    return stored


def repeated_ids(new: pl.LazyFrame) -> Array:
    """The rows whose `event_id` an earlier row of the same input has."""
    keys = _keys(new.with_row_index("row").drop_nulls("event_id"), ["event_id"], "row")
    later = ~pl.struct("key", "check").is_first_distinct()
    return np.concatenate([share.filter(later)["row"].to_numpy() for [share] in _shares(keys)])


def repeated_files(new: pl.LazyFrame, file_of_row: Array, is_piece: Array) -> Array:
    """The rows with no `event_id` that an earlier file of the same ingest has.

    The files of a folder or glob (`is_piece`) are often one table cut up, in which a repeat is real. So there a file
    counts as an overlapping export only if it repeats most of a stretch of time.
    """
    keys = _keys(new.with_row_index("row").filter(pl.col("event_id").is_null()), CORE + DETAILS, "row")
    keys = keys.with_columns(file=file_of_row[keys["row"].to_numpy()])
    later = ~pl.struct("key", "check", _nth("file")).is_first_distinct()
    repeats = pl.concat(share.filter(pl.col("key").is_duplicated()).filter(later) for [share] in _shares(keys))
    times = np.split(keys["check"].to_numpy(), np.searchsorted(keys["file"].to_numpy(), np.arange(1, len(is_piece))))
    spans = np.array([(one.min(), one.max()) if len(one) else (0, -1) for one in times])
    exports = [
        rows["row"].to_numpy()
        for (file,), rows in repeats.group_by("file")
        if not is_piece[file] or _is_overlap(rows["check"].to_numpy(), times[file], spans[:file])
    ]
    return np.concatenate([np.empty(0, np.int64), *exports])


def _is_overlap(repeated: Array, times: Array, earlier: Array) -> bool:
    """Whether a file's rows are nearly all repeats, over a stretch of time that the `earlier` files' spans cover."""
    starts, ends = earlier[np.argsort(earlier[:, 0])].T
    inside = times[(times >= repeated.min()) & (times <= repeated.max())]
    covered = inside <= np.maximum.accumulate(ends)[np.searchsorted(starts, inside, "right") - 1]
    return len(repeated) == len(times) or bool(np.ptp(repeated) > 0 and len(repeated) > 0.9 * covered.sum())


def _keys(events: pl.LazyFrame, columns: Sequence[str], *others: str) -> pl.DataFrame:
    """Sixteen bytes a row: a hash of the columns, and the time or a second hash, so that a collision loses nothing."""
    check = pl.col("time") if "time" in columns else pl.col(columns[0]).hash(1)
    return events.select(*others, key=pl.struct(columns).hash(), check=check).collect(engine="streaming")


def _nth(*within: str) -> pl.Expr:
    return pl.col("key").cum_count().over("key", "check", *within).alias("nth")


def _shares(*frames: pl.DataFrame) -> Iterator[list[pl.DataFrame]]:
    count = 1 + sum(frame.height for frame in frames) // ROWS_AT_ONCE
    for share in range(count):
        yield [frame.filter(pl.col("key") % count == share) for frame in frames]


def _matches(new: pl.DataFrame, old: pl.DataFrame, counted: bool) -> Array:
    """The rows of `new` that `old` has. When `counted`, each old row answers for one new row only."""
    found = []
    for ours, theirs in _shares(new, old):
        both = ours.join(theirs.group_by("key", "check").len("held"), on=["key", "check"], maintain_order="left")
        if counted:
            twice = both["key"].is_duplicated()
            both = pl.concat([both.filter(~twice), both.filter(twice).filter(_nth() <= pl.col("held"))])
        found.append(both["row"].to_numpy())
    return np.concatenate(found)
