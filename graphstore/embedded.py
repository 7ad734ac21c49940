"""The embedded store: one Ladybug file in the build's folder, written once by COPY and then only read."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any

import ladybug
import polars as pl

from ..storage.atomic import replacing
from ..storage.errors import GlsmError, UserError
from ..storage.progress import step
from . import tables
from .guard import READ_ONLY, read_only
from .model import Graph
from .reading import CypherReader, Rows

FILE = "graph.lbug"
ADDRESS_SPACE = 1 << 39  # Ladybug's default reserves 8 TB, of which a process can have only a dozen

SCHEMA = {
    "GlsmGraph": "NODE TABLE GlsmGraph(format INT64 PRIMARY KEY, digest INT64)",
    "Item": "NODE TABLE Item(id STRING PRIMARY KEY, category STRING, title STRING)",
    "User": "NODE TABLE User(id STRING PRIMARY KEY, digest INT64)",
    "UserItem": "NODE TABLE UserItem(key INT64 PRIMARY KEY, item STRING, title STRING, count INT64, "
    "last_time TIMESTAMP, action STRING)",
    "NEXT": "REL TABLE NEXT(FROM Item TO Item, count INT64)",
    "FOLLOWED_BY": "REL TABLE FOLLOWED_BY(FROM UserItem TO UserItem, count INT64)",
    "CENTER": "REL TABLE CENTER(FROM User TO UserItem, importance DOUBLE, cluster INT64)",
    "TOUCHED": "REL TABLE TOUCHED(FROM User TO UserItem)",
    "OF": "REL TABLE OF(FROM UserItem TO Item)",
}


def write_file(graph: Graph, path: Path) -> None:
    nodes = tables.user_items(graph)
    rows = {
        "GlsmGraph": pl.DataFrame({"format": [tables.FORMAT], "digest": [graph.digest]}),
        "Item": tables.items(graph),
        "User": graph.users.select("id", "digest"),
        "UserItem": nodes.drop("user").with_columns(pl.col("last_time").cast(pl.Datetime("us"))),
        "NEXT": tables.next_items(graph),
        "FOLLOWED_BY": tables.edges(graph),
        "CENTER": tables.centers(graph),
        "TOUCHED": nodes.select("user", "key"),
        "OF": nodes.select("key", "item"),
    }
    try:
        with (
            replacing(path) as draft,
            ladybug.Database(draft, max_db_size=ADDRESS_SPACE) as database,
            ladybug.Connection(database) as connection,
        ):
            for name, definition in SCHEMA.items():
                connection.execute(f"CREATE {definition}")
                if rows[name].height:
                    table = rows[name].rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
                    connection.execute(f"COPY {name} FROM $rows", {"rows": table})
    except RuntimeError as error:
        raise GlsmError(f"The embedded graph could not be written in {path.parent}: {error}") from error


class EmbeddedStore(CypherReader):
    embedded = True

    def __init__(self, folder: Path, graph: Callable[[], Graph]) -> None:
        self._path = folder / FILE
        self._graph = graph
        self._lock = Lock()
        self._database: ladybug.Database | None = None
        self._idle: list[ladybug.Connection] = []

    def load(self, graph: Graph, folder: Path, previous: Graph | None) -> None:
        self.close()
        self._path = folder / FILE
        write_file(graph, self._path)

    def read(self, query: str, parameters: Mapping[str, Any]) -> Rows:
        try:
            with self._connection() as connection:
                return _run(connection, query, parameters)[1]
        except RuntimeError as error:
            raise GlsmError(f"The embedded graph failed ({error}). Delete {self._path}, and it is rebuilt.") from error

    def cypher(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        text = read_only(query)
        # A connection of its own: it may use every core, and its prepared statements go with it.
        with ladybug.Connection(self._open()) as connection:
            try:
                names, rows = _run(connection, text, parameters or {})
            except RuntimeError as error:
                if "read-only" in str(error):
                    raise UserError(f"{READ_ONLY}. To change the graph, ingest events.") from error
                raise UserError(f"The query was refused: {str(error).splitlines()[0]}") from error
        return [dict(zip(names, map(_plain, row), strict=True)) for row in rows]

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()
            if self._database is not None:
                self._database.close()
                self._database = None

    @contextmanager
    def _connection(self) -> Iterator[ladybug.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = ladybug.Connection(self._open(), num_threads=1)
        try:
            yield connection
        finally:
            self._idle.append(connection)

    def _open(self) -> ladybug.Database:
        with self._lock:
            if self._database is None:
                try:
                    self._database = _open_file(self._path)
                except (RuntimeError, ValueError, IndexError, MemoryError):  # whatever a damaged header leads to
                    with step("Rebuilding the embedded graph"):
                        write_file(self._graph(), self._path)
                    self._database = _open_file(self._path)
            return self._database


def _open_file(path: Path) -> ladybug.Database:
    database = ladybug.Database(path, read_only=True, max_db_size=ADDRESS_SPACE)
    with ladybug.Connection(database) as connection:
        if _run(connection, "MATCH (g:GlsmGraph) RETURN g.format", {})[1] != [[tables.FORMAT]]:
            raise ValueError("another format")
    return database


def _run(connection: ladybug.Connection, query: str, parameters: Mapping[str, Any]) -> tuple[list[str], list[Any]]:
    result = connection.execute(query, dict(parameters))
    assert not isinstance(result, list)  # there is one statement
    with result:
        return result.get_column_names(), result.get_all()


def _plain(value: Any) -> Any:
    """A value as Neo4j's store gives it: a node or relationship is its properties, and a path is a list of them."""
    if isinstance(value, list):
        return [_plain(part) for part in value]
    if isinstance(value, dict):
        if "_NODES" in value and "_RELS" in value:
            return _plain(value["_NODES"])
        if "_LABEL" in value:
            value = {name: part for name, part in value.items() if part is not None and name[0] != "_"}
            value.pop("key", None)
        return {str(name): _plain(part) for name, part in value.items()}
    if isinstance(value, datetime) and value.tzinfo is None:
        return value.replace(tzinfo=UTC)
    return value
