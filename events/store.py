"""The event store: the only truth. Inputs are immutable Parquet; what arrives live is in SQLite."""

import json
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from ..storage.disk import disk_errors
from . import live, profiles
from .database import Database
from .inputs import Input, Part, load_input, scan_events
from .live import Receipt
from .mark import Mark
from .schema import EVENTS
from .settings import EventSettings
from .tombstones import has_forgotten, is_forgotten

__all__ = ["EventStore", "Mark", "Receipt", "Summary"]

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Summary:
    """The stored events, and the users and items in them."""

    events: int
    users: int
    items: int
    first_time: int | None
    last_time: int | None


class EventStore:
    """Any number of threads and processes may read it and send it live rows.

    Whoever adds or erases inputs holds the workspace's write lock.
    """

    def __init__(self, folder: Path, settings: EventSettings) -> None:
        self.folder = folder.absolute()
        self.settings = settings
        self.database = Database(self.folder)
        self._inputs: dict[str, Input] = {}
        self._tables: dict[str, tuple[Mark, pl.DataFrame, pl.DataFrame]] = {}  # as of, as stored, typed

    def mark(self) -> Mark:
        for inputs, *counters in self.database.query("SELECT inputs, live, tables, erasures FROM state"):
            return Mark(tuple(json.loads(inputs)), *counters)
        return Mark()

    def events(self, upto: Mark | None = None, after: Mark | None = None) -> pl.LazyFrame:
        """The events stored at `upto` (now, by default) and not yet at `after`: inputs first, then live events."""
        upto, after = upto or self.mark(), after or Mark()
        recent = self.database.live_events("sequence > ? AND sequence <= ?", [after.live, upto.live]).lazy()
        wanted = set(upto.inputs) - set(after.inputs)
        if not wanted:
            return recent
        stored = scan_events(part for one in self.inputs() if one.id in wanted for part in one.of("events"))
        return pl.concat([stored, recent]) if upto.live > after.live else stored

    def items(self, upto: Mark | None = None) -> pl.DataFrame:
        """The items as they are, or were at `upto`."""
        return self._table("items", upto)

    def users(self, upto: Mark | None = None) -> pl.DataFrame:
        return self._table("users", upto)

    def upserted(self, kind: str, parts: Sequence[Part]) -> pl.DataFrame:
        """The items or users, as they would be after the upserts in `parts`."""
        self._table(kind)
        stored = self._tables[kind][1]
        return profiles.typed(kind, profiles.fold(stored, (part.read() for part in parts)))

    def features(self) -> list[str]:
        """The columns named as model features, such as `users.age`."""
        named = dict.fromkeys(name.partition(".") for one in self.inputs() for name in one.features)
        return [f"{kind}.{column}" for kind, _, column in named if column in self._table(kind)]

    def inputs(self) -> list[Input]:
        """What was ingested, oldest first."""
        self._inputs = known = {
            name: self._inputs.get(name) or load_input(self.folder / "inputs" / name, number, revision)
            for number, name, revision in self.database.query("SELECT id, folder, revision FROM inputs ORDER BY id")
        }
        return list(known.values())

    def parts(self) -> list[Part]:
        return [part for one in self.inputs() for part in one.of("events")]

    def summary(self) -> Summary:
        with self.database.snapshot():
            inputs = self.inputs()
            spans = self.database.query("SELECT count(*), min(time), max(time) FROM live HAVING count(*)")
            recent = {name: self.database.query(f"SELECT DISTINCT {name} FROM live") for name in ("user", "item")}
        spans += [(part.rows, part.first_time, part.last_time) for one in inputs for part in one.of("events")]
        if not spans:
            return Summary(0, 0, 0, None, None)

        def distinct(name: str) -> int:
            ids = [pl.LazyFrame(recent[name], {name: EVENTS[name]}, orient="row")]
            ids += [one.tally(name).select(name) for one in inputs]
            return int(pl.concat(ids).drop_nulls().unique().select(pl.len()).collect().item())

        rows, firsts, lasts = zip(*spans, strict=True)
        return Summary(sum(rows), distinct("user"), distinct("item"), min(firsts), max(lasts))

    def has_forgotten(self) -> bool:
        return has_forgotten(self.database)

    def is_forgotten(self, users: pl.Series) -> pl.Series:
        return is_forgotten(self.database, users)

    def append(self, rows: Rows, default_time: int | None = None) -> Receipt:
        """Store live events, on disk before this returns. One bad row refuses them all.

        A row with no time gets `default_time`, where that is given.
        """
        events = live.checked("events", rows, self.settings, default_time)
        with self.database.transaction():
            return live.append(self.database, events, self.parts())

    def upsert_items(self, rows: Rows) -> Receipt:
        """Add or change items. A key that a row lacks keeps its value, and `None` clears it."""
        return live.upsert(self.database, "items", rows, self.settings)

    def upsert_users(self, rows: Rows) -> Receipt:
        return live.upsert(self.database, "users", rows, self.settings)

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """Delete, before and after the block, every input folder that the store does not list."""
        self.database.create()
        self._sweep()
        try:
            with disk_errors():
                yield
        finally:
            self._sweep()

    def new_folder(self) -> Path:
        folder = self.folder / "inputs" / uuid4().hex[:12]
        folder.mkdir(parents=True)
        return folder

    def add(self, sealed: Input) -> Input:
        """Make a sealed folder part of the store."""
        with self.database.transaction() as connection:
            if sealed.of("items") or sealed.of("users") or sealed.features:
                connection.execute("UPDATE state SET tables = tables + 1")
            connection.execute("INSERT INTO inputs SELECT NULL, ?, tables FROM state", [sealed.folder.name])
            self.list_inputs(connection)
        return self.inputs()[-1]

    def list_inputs(self, connection: sqlite3.Connection) -> None:
        """Bring the mark's inputs up to date, inside the transaction that changed them."""
        numbers = [one.id for one in self.inputs() if one.of("events")]
        connection.execute("UPDATE state SET inputs = ?", [json.dumps(numbers)])

    def _sweep(self) -> None:
        listed = {one.folder for one in self.inputs()}
        for folder in set(self.folder.glob("inputs/*/")) - listed:
            shutil.rmtree(folder)

    def _table(self, kind: str, upto: Mark | None = None) -> pl.DataFrame:
        """The newest table made is kept, and only the upserts since are applied to it."""
        with self.database.snapshot():
            mark = self.mark()
            mark = replace(mark, tables=min(upto.tables, mark.tables)) if upto else mark
            empty = pl.DataFrame(schema=profiles.SCHEMAS[kind])
            kept = self._tables.get(kind, (Mark(), empty, empty))
            known, stored, table = kept if mark.extends(kept[0]) else (Mark(), empty, empty)
            inputs = [one for one in self.inputs() if known.tables < one.revision <= mark.tables and one.of(kind)]
            cells = self.database.query(
                "SELECT revision, name, id, value FROM cells WHERE kind = ? AND revision > ? AND revision <= ?",
                [kind, known.tables, mark.tables],
            )
        if inputs or cells:
            stored = profiles.fold(stored, profiles.patches(kind, inputs, cells))
            table = profiles.typed(kind, stored)
        if upto is None or mark.tables >= kept[0].tables:
            self._tables[kind] = mark, stored, table
        return table.clone()
