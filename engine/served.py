"""The served log: each list as it was answered, with what a replay and online learning need."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from time import time_ns
from typing import Any, Literal

import numpy as np
import polars as pl

from ..events.database import WAIT_SECONDS, Database
from ..events.schema import DAY
from ..storage.arrays import Array
from .settings import ServingSettings

Route = Literal["rank", "recommend"]

TRIM_EVERY = 1024  # lists
PATIENCE_MS = 500
UNFLUSHED_PAGES = 16_000
READ_AT_ONCE = 100_000
DELETED_AT_ONCE = 256  # so that requests never wait long to write

# What is read in bulk or changed later lies apart from what is large.
TABLES = """
CREATE TABLE lists (number INTEGER PRIMARY KEY AUTOINCREMENT, request TEXT, user TEXT, route TEXT, time INTEGER,
    logged INTEGER, build TEXT, model TEXT, checkpoint INTEGER, variant TEXT, splits TEXT,
    due INTEGER DEFAULT 1, learned TEXT DEFAULT '[]', UNIQUE (request, user, route));
CREATE INDEX lists_by_user ON lists (user, logged);
CREATE INDEX lists_due ON lists (number) WHERE due;
CREATE INDEX lists_by_checkpoint ON lists (model, route, checkpoint) WHERE checkpoint IS NOT NULL;
CREATE TABLE contents (number INTEGER PRIMARY KEY, items TEXT, call TEXT, scores BLOB, base BLOB, slots BLOB);
CREATE TRIGGER contents_follow AFTER DELETE ON lists BEGIN DELETE FROM contents WHERE number = old.number; END;
CREATE TABLE checkpoints (number INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT, route TEXT, whole INTEGER,
    counts INTEGER, standing TEXT, slots BLOB, state BLOB);
CREATE INDEX checkpoints_by_head ON checkpoints (model, route, number, counts);
CREATE TABLE cursor (mark TEXT);
PRAGMA journal_mode = WAL;
"""
LISTS = pl.Schema(
    {
        "number": pl.Int64,
        "request": pl.String,
        "user": pl.String,
        "route": pl.String,
        "time": pl.Int64,
        "logged": pl.Int64,
        "model": pl.String,
        "variant": pl.String,
        "splits": pl.String,
        "learned": pl.String,
        "items": pl.String,
        "length": pl.Int64,
    }
)
AMONG = "IN (SELECT value FROM json_each(?))"


def now() -> int:
    return time_ns() // 1000


class _Database(Database):
    kind, version, file, tables = "served log", 1, "served.sqlite", TABLES
    synchronous = "NORMAL"  # a crash of the process loses nothing; a power cut may lose the last lists


@dataclass(frozen=True)
class ServedList:
    request: str
    user: str
    route: Route
    time: int  # the request's own
    logged: int  # by the wall clock
    build: str
    model: str
    checkpoint: int | None
    variant: dict[str, str]
    splits: dict[str, Any]
    items: list[str]  # best first
    call: dict[str, Any]  # the event store's mark, the context and the arguments
    scores: Array
    base: Array  # the model's scores alone
    slots: Array  # [items, features]: what the online learner reads


class ServedLog:
    """Any number of threads and processes may use it. Until the first list there is no file."""

    def __init__(self, folder: Path, settings: ServingSettings) -> None:
        self.folder, self.settings = folder, settings
        self.database = _Database(folder)
        self.failing = False  # the last list could not be written

    def add(self, one: ServedList) -> None:
        """A retry of a request takes the place of its first answer."""
        key = one.request, one.user, one.route
        made = one.time, one.logged, one.build, one.model, one.checkpoint, json.dumps(one.variant)
        arrays = one.scores.astype("<f8"), one.base.astype("<f4"), one.slots.astype("<i4")
        contents = json.dumps(one.items), json.dumps(one.call), *(array.tobytes() for array in arrays)
        with self._promptly(), self.database.transaction() as connection:
            connection.execute("DELETE FROM lists WHERE request = ? AND user = ? AND route = ?", key)
            number = connection.execute(
                "INSERT INTO lists VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, '[]')",
                (*key, *made, json.dumps(one.splits)),
            ).lastrowid
            connection.execute("INSERT INTO contents VALUES (?, ?, ?, ?, ?, ?)", (number, *contents))
        if number and number % TRIM_EVERY == 0:
            self.trim()

    @contextmanager
    def _promptly(self) -> Iterator[None]:
        """An answer waits only briefly for another writer, and not at all while one keeps the log busy.

        Nor does it flush the write-ahead log, unless no learner has for a long time.
        """
        self.database.create()
        self.database.query(f"PRAGMA busy_timeout = {0 if self.failing else PATIENCE_MS}")
        self.database.query(f"PRAGMA wal_autocheckpoint = {UNFLUSHED_PAGES}")
        try:
            yield
        finally:
            self.database.query(f"PRAGMA busy_timeout = {1000 * WAIT_SECONDS}")

    def get(self, numbers: Sequence[int]) -> dict[int, ServedList]:
        rows = self.database.query(
            "SELECT number, request, user, route, time, logged, build, model, checkpoint, variant, splits, items, call,"
            f" scores, base, slots FROM lists JOIN contents USING (number) WHERE number {AMONG}",
            [json.dumps(numbers)],
        )
        return {row[0]: _served_list(row[1:]) for row in rows}

    def lists(self, where: str = "1", values: Sequence[Any] = ()) -> pl.DataFrame:
        """Rows of `LISTS`, oldest first. `items` is still JSON."""
        columns = ", ".join(LISTS).replace("length", "length(scores) / 8")
        query = f"SELECT {columns} FROM lists JOIN contents USING (number) WHERE {where} ORDER BY number"
        return pl.DataFrame(self.database.query(query, values), LISTS, orient="row")

    def by_users(self, where: str, values: Sequence[Any]) -> Iterator[pl.DataFrame]:
        """The same rows in parts of bounded size, each with all of its users' lists."""
        counts = self.database.query(f"SELECT user, count(*) FROM lists WHERE {where} GROUP BY user", values)
        part = np.cumsum([count for _, count in counts]) // READ_AT_ONCE
        for _, members in groupby(zip(part.tolist(), counts, strict=True), key=lambda pair: pair[0]):
            users = json.dumps([user for _, (user, _) in members])
            yield self.lists(f"{where} AND user {AMONG}", [*values, users])

    def named(self, kind: Literal["build", "model"]) -> set[str]:
        """The builds or the models that a replay of the retained lists needs."""
        self.trim()
        return {name for (name,) in self.database.query(f"SELECT DISTINCT {kind} FROM lists")}

    def trim(self) -> None:
        """Drop the oldest lists until the log is within its limits of age and size."""
        cutoff = now() - int(self.settings.retention_days * DAY)
        oldest = "SELECT number, logged FROM lists ORDER BY number LIMIT ?"
        while rows := self.database.query(oldest, [DELETED_AT_ONCE]):
            full = self.megabytes() > self.settings.log_megabytes
            if not (leaving := [number for number, logged in rows if full or logged < cutoff]):
                return
            self.database.query(f"DELETE FROM lists WHERE number {AMONG}", [json.dumps(leaving)])

    def megabytes(self) -> float:
        used = "SELECT (page_count - freelist_count) * page_size"
        rows = self.database.query(f"{used} FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
        return float(rows[0][0] / 2**20) if rows else 0.0

    def erase(self, users: Sequence[str]) -> int:
        """Erase these users' lists without a trace, and count them."""
        erased = self.database.query(f"DELETE FROM lists WHERE user {AMONG} RETURNING 1", [json.dumps(list(users))])
        self.database.scrub()
        return len(erased)


def _served_list(row: Sequence[Any]) -> ServedList:
    variant, splits, items, call = map(json.loads, row[8:12])
    scores, base, slots = (np.frombuffer(*pair) for pair in zip(row[12:], ("<f8", "<f4", "<i4"), strict=True))
    by_item = slots.reshape(len(items), len(slots) // max(len(items), 1))
    return ServedList(*row[:8], variant, splits, items, call, scores, base, by_item)  # type: ignore[call-arg]
