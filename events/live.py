"""Events, items and users that arrive by a call, and go straight into SQLite."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from ..storage.errors import UserError
from .database import Database
from .duplicates import Known, already_stored
from .inputs import Part, overlapping
from .reading.names import plain
from .reading.options import ReadOptions
from .reading.records import record_source
from .reading.rows import TableReader
from .schema import EVENTS
from .settings import EventSettings
from .tombstones import is_forgotten


@dataclass(frozen=True)
class Receipt:
    stored: int
    repeated: int = 0  # the store had them already
    forgotten: int = 0  # dropped, since their user was forgotten


def checked(
    kind: str,
    rows: Sequence[Mapping[str, Any]],
    settings: EventSettings,
    default_time: int | None = None,
    first_row: int = 1,
) -> pl.DataFrame:
    """Read rows as a file's would be read, refusing the first bad one."""
    if not rows:
        return pl.DataFrame(schema=EVENTS)
    options = ReadOptions(default_time=default_time)
    return TableReader(kind, [record_source(rows, first_row)], options, settings.time_zone).read_all()


def append(database: Database, events: pl.DataFrame, parts: Sequence[Part]) -> Receipt:
    """Insert the new ones of `events`. The caller holds a transaction, so no one else can bring them meanwhile."""
    kept = events.filter(~is_forgotten(database, events["user"]))
    forgotten = events.height - kept.height
    if kept.is_empty():
        return Receipt(0, 0, forgotten)
    times = kept["time"].to_list()
    twins = database.live_events("time IN (SELECT value FROM json_each(?))", [json.dumps(times)])
    known = Known(overlapping(parts, min(times), max(times)), twins.filter(twins["user"].is_in(kept["user"].implode())))
    if known.parts or known.live.height:
        kept = kept.filter(~already_stored(kept.lazy(), known))
    names = ", ".join(f'"{name}"' for name in kept.columns)
    # The unique index on event_id turns a retry away.
    insert = f"INSERT OR IGNORE INTO live ({names}) VALUES ({', '.join('?' * kept.width)}) RETURNING sequence"
    numbers = [number for row in kept.iter_rows() for (number,) in database.query(insert, row)]
    if numbers:
        database.query("UPDATE state SET live = ?", [numbers[-1]])
    return Receipt(len(numbers), events.height - forgotten - len(numbers), forgotten)


def upsert(database: Database, kind: str, rows: Sequence[Mapping[str, Any]], settings: EventSettings) -> Receipt:
    if not all(isinstance(row, Mapping) for row in rows):
        raise UserError(f"Each of the {kind} must be an object of names and values.")
    frames: list[pl.DataFrame] = []
    first_row = 1
    for _, run in groupby(rows, key=frozenset):  # rows with the same keys, since an absent key is not a null
        alike = list(run)
        frames.append(checked(kind, alike, settings, first_row=first_row))
        first_row += len(alike)
    stored = 0
    with database.transaction() as connection:
        [(revision,)] = database.query("UPDATE state SET tables = tables + 1 RETURNING tables")
        for frame in frames:
            if kind == "users":
                frame = frame.filter(~is_forgotten(database, frame["user"]))
            stored += frame.height
            # An id alone still adds its row: it is stored as a cell with no name.
            cells = [("", None)] * (frame.width == 1)
            connection.executemany(
                "INSERT OR REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (kind, row[0], plain(name), name, value, revision)
                    for row in frame.iter_rows()
                    for name, value in cells or zip(frame.columns[1:], row[1:], strict=True)
                ),
            )
    return Receipt(stored, 0, len(rows) - stored)
