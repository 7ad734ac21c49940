"""The embedded store: Ladybug files in the build's folder."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any

import ladybug

from ..storage.errors import GlsmError, UserError
from ..storage.progress import step
from . import ladybug_tables, queries, tables
from .guard import READ_ONLY, read_only
from .ladybug_file import DAMAGE, OpenFile, run, write_file
from .model import Graph
from .pieces import IN_WHOLE, WHOLE, Index, file_name, piece_of, write_pieces
from .reading import CypherReader, Rows

PIECE_POOL = 2**31  # Ladybug's default, most of the machine's memory, costs 60 MB and 70 ms for each file
WHOLE_BYTES = 400  # of memory for each node, while a whole file is written


class EmbeddedStore(CypherReader):
    embedded = True

    def __init__(self, folder: Path, graph: Callable[[], Graph]) -> None:
        self._folder = folder
        self._graph = graph
        self._lock = RLock()
        self._files: dict[int, OpenFile] = {}

    def load(self, graph: Graph, folder: Path, previous: Graph | None) -> None:
        self.close()
        earlier, self._folder = self._folder, folder
        write_pieces(graph, folder, None if earlier == folder else earlier)

    def read(self, query: str, parameters: Mapping[str, Any]) -> Rows:
        """A query about a user, or about an item, goes to the file that answers for it."""
        piece = IN_WHOLE
        if self._index and "user" in parameters:
            piece = piece_of(self._index.users, parameters["user"])
        elif self._index and "item" in parameters:
            piece = piece_of(self._index.items, parameters["item"])
        try:
            return self._open(piece).read(query, parameters)
        except RuntimeError as error:
            files = self._folder / "graph*"
            raise GlsmError(f"The embedded graph failed ({error}). Delete {files}, and it is rebuilt.") from error

    def cypher(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        text = read_only(query)
        # A connection of its own: it may use every core, and its prepared statements go with it.
        with ladybug.Connection(self._open(IN_WHOLE).database) as connection:
            try:
                names, rows = run(connection, text, parameters or {})
            except RuntimeError as error:
                if "read-only" in str(error):
                    raise UserError(f"{READ_ONLY}. To change the graph, ingest events.") from error
                raise UserError(f"The query was refused: {str(error).splitlines()[0]}") from error
        return [dict(zip(names, map(_plain, row), strict=True)) for row in rows]

    def close(self) -> None:
        with self._lock:
            for file in set(self._files.values()):
                file.close()
            self._files.clear()
            self.__dict__.pop("_index", None)

    def _following(self, items: Sequence[str]) -> Rows:
        return [row for item in items for row in self.read(queries.SUCCESSORS_EMBEDDED, {"item": item})]

    def _graph_digests(self) -> list[int | None]:
        return [self._index.digest] if self._index else super()._graph_digests()

    @cached_property
    def _index(self) -> Index | None:
        return Index.load(self._folder)

    def _open(self, piece: int) -> OpenFile:
        """The whole file stands in for a piece that will not open, and is written if it does not open itself."""
        with self._lock:
            if piece not in self._files:
                path = self._folder / file_name(piece)
                try:
                    self._files[piece] = _open_whole(path) if piece == IN_WHOLE else OpenFile(path, PIECE_POOL)
                except DAMAGE:
                    self._files[piece] = self._written() if piece == IN_WHOLE else self._open(IN_WHOLE)
            return self._files[piece]

    def _written(self) -> OpenFile:
        from psutil import virtual_memory

        graph = self._graph()
        if (needed := WHOLE_BYTES * graph.nodes.height) > virtual_memory().total:
            raise GlsmError(
                f"Putting this graph into one file needs about {needed / 1e9:.0f} GB of memory. For your own queries, "
                "move it to Neo4j with `glsm build --graph neo4j`. If a file is damaged, run `glsm build --full`."
            )
        with step("Writing the whole graph into one file"):
            write_file(self._folder / WHOLE, ladybug_tables.whole(graph))
        return _open_whole(self._folder / WHOLE)


def _open_whole(path: Path) -> OpenFile:
    file = OpenFile(path)
    if file.read("MATCH (g:GlsmGraph) RETURN g.format", {}) != [[tables.FORMAT]]:
        raise ValueError("another format")
    return file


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
