"""The store's SQLite file. It lists the inputs and holds what arrives live, so every change is one transaction."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from ..storage.atomic import replacing, sync
from ..storage.errors import GlsmError
from ..storage.manifest import read_manifest, write_manifest
from .schema import EVENTS

WAIT_SECONDS = 60
COLUMNS = ", ".join(f'"{name}"' for name in EVENTS)
_NO_EVENTS = pl.DataFrame(schema=EVENTS)

TABLES = f"""
CREATE TABLE state (inputs TEXT, live INTEGER, tables INTEGER, erasures INTEGER, salt BLOB);
INSERT INTO state VALUES ('[]', 0, 0, 0, randomblob(16));
CREATE TABLE inputs (id INTEGER PRIMARY KEY AUTOINCREMENT, folder TEXT, revision INTEGER);
CREATE TABLE live (sequence INTEGER PRIMARY KEY AUTOINCREMENT, {COLUMNS});
CREATE INDEX live_by_time ON live (time);
CREATE UNIQUE INDEX live_by_id ON live (event_id) WHERE event_id IS NOT NULL;
CREATE TABLE cells (kind, id, plain_name, name, value, revision, PRIMARY KEY (kind, id, plain_name, revision));
CREATE INDEX cells_by_revision ON cells (kind, revision);
CREATE TABLE forgotten (digest TEXT PRIMARY KEY) WITHOUT ROWID;
PRAGMA journal_mode = WAL;
"""


class Database:
    """One connection for each thread. Until the first write there is no file, and every query has no rows."""

    kind, version, file, tables, synchronous = "event store", 1, "store.sqlite", TABLES, "FULL"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / self.file
        self._local = threading.local()

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._reporting():
            connection = self._connection()
            return connection.execute(sql, values).fetchall() if connection else []

    def live_events(self, where: str, values: Sequence[Any]) -> pl.DataFrame:
        rows = self.query(f"SELECT {COLUMNS} FROM live WHERE {where} ORDER BY sequence", values)
        return pl.DataFrame(rows, EVENTS, orient="row") if rows else _NO_EVENTS.clone()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. The change is on disk when the block ends."""
        with self._reporting():
            self.create()
            connection = self._connection()
            assert connection
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let this thread's queries see one state."""
        connection = self._connection()
        if connection is None or connection.in_transaction:
            yield
            return
        connection.execute("BEGIN")
        with connection:
            yield

    def create(self) -> None:
        if self.path.exists():
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._reporting(), FileLock(self.folder / "create.lock"):
            if not self.path.exists():
                write_manifest(self.folder, self.kind, self.version, {})
                with replacing(self.path) as draft, closing(sqlite3.connect(draft)) as connection:
                    connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;" + self.tables)
                sync(self.folder.parent)

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the file or its write-ahead log."""
        self.query("VACUUM")
        if any(busy for busy, _, _ in self.query("PRAGMA wal_checkpoint(TRUNCATE)")):
            raise GlsmError(f"Another program keeps reading {self.path}. Close it and run the command again.")

    def _connection(self) -> sqlite3.Connection | None:
        try:
            # A connection serves neither a forked child nor a workspace that was deleted and made again.
            owner = os.getpid(), self.path.stat().st_ino
        except (FileNotFoundError, NotADirectoryError):
            return None
        if getattr(self._local, "owner", None) != owner:
            read_manifest(self.folder, self.kind, self.version)
            connection = sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
            connection.executescript(f"PRAGMA synchronous = {self.synchronous}; PRAGMA secure_delete = ON;")
            self._local.connection, self._local.owner = connection, owner
        current: sqlite3.Connection = self._local.connection
        return current

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise GlsmError(f"Cannot use {self.path}: {error}.") from error
