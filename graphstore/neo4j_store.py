"""The Neo4j store, on the user's own server or on the private one."""

from collections.abc import Callable, Mapping
from datetime import UTC
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

from neo4j import graph as entities
from neo4j import time as temporal

from ..storage.errors import GlsmError, UserError
from ..storage.progress import step, warn
from . import loading, ownership
from .address import Address, from_environment
from .bolt import Connection, QueryRefused, ServerDown, ServerSilent
from .guard import READ_ONLY, read_only
from .importer import import_graph
from .model import Graph
from .reading import CypherReader, Rows
from .server import PrivateServer
from .settings import GraphSettings

T = TypeVar("T")


class Neo4jStore(CypherReader):
    """On the user's own server."""

    def __init__(self, settings: GraphSettings, workspace_id: str) -> None:
        self._settings = settings
        self._workspace_id = workspace_id
        self._lock = RLock()
        self._connection: Connection | None = None
        self._warned = False

    def load(self, graph: Graph, folder: Path, previous: Graph | None) -> None:
        connection = self.connect()
        connection.read("RETURN 1")  # so that a server that was never there is not said to have died
        try:
            loading.load(connection, self._workspace_id, graph, previous)
        except (ServerDown, ServerSilent) as error:
            self.close()
            raise GlsmError(
                f"Neo4j at {connection.address.uri} stopped answering during the load. The events are stored, and "
                "answers still come from the last build. Run `glsm build` to finish the load."
            ) from error

    def read(self, query: str, parameters: Mapping[str, Any]) -> Rows:
        return self._asking(lambda connection: connection.read(query, **parameters))

    def cypher(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        text = read_only(query)
        try:
            records = self._asking(lambda connection: connection.query(text, parameters or {}))
        except QueryRefused as error:
            if "AccessMode" in error.code:
                raise UserError(f"{READ_ONLY}. To change the graph, ingest events.") from error
            if "ClientError" in error.code:
                raise UserError(str(error)) from error
            raise
        return [{name: _plain(value) for name, value in zip(record.keys(), record, strict=True)} for record in records]

    def connect(self) -> Connection:
        with self._lock:
            if self._connection is None:
                self._connection = Connection(self._address(), self._settings.prefix, self._settings.timeout_seconds)
            return self._connection

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _holds(self, digest: int, stored: list[int | None]) -> bool:
        holds = super()._holds(digest, stored)
        if not holds and not self._warned:
            self._warned = True
            warn(
                "Neo4j lacks this build's graph, so the build's files answer. If no load is running, run `glsm build`."
            )
        return holds

    def _address(self) -> Address:
        return from_environment(self._settings.store)

    def _reader(self) -> Connection:
        return self.connect()

    def _asking(self, ask: Callable[[Connection], T]) -> T:
        connection = self._reader()
        try:
            return ask(connection)
        except ServerDown:  # the pooled connections may be older than a restart
            with self._lock:
                if self._connection is connection:
                    self.close()
            return ask(self._reader())


class PrivateStore(Neo4jStore):
    """On the workspace's own server, which is started, and given its graph again, when a question needs that."""

    def __init__(self, settings: GraphSettings, workspace: Path, workspace_id: str, graph: Callable[[], Graph]) -> None:
        super().__init__(settings, workspace_id)
        self.server = PrivateServer(workspace, settings)
        self._graph = graph
        self._checked: Connection | None = None

    def load(self, graph: Graph, folder: Path, previous: Graph | None) -> None:
        with self._lock, self.server.locked():
            self.close()
            if self.server.data.exists() and not ownership.is_empty(self.connect()):
                super().load(graph, folder, previous)
            else:
                self.close()
                import_graph(self.server, graph, self._settings.prefix, self._workspace_id)
                ownership.constrain(self.connect())
            self._checked = self._connection

    def _address(self) -> Address:
        return self.server.address()

    def _reader(self) -> Connection:
        with self._lock:
            if self._connection is None or self._connection is not self._checked:
                if not self._has_graph():
                    with self.server.locked():
                        if not self._has_graph():
                            with step("Loading the graph into the private Neo4j server"):
                                self.load(self._graph(), self.server.home, None)
                self._checked = self.connect()
            return self._connection or self.connect()

    def _has_graph(self) -> bool:
        try:
            return self.server.data.exists() and ownership.read_marker(self.connect()) is not None
        except ServerDown:
            self.close()
            raise


def _plain(value: Any) -> Any:
    """A node or relationship is its properties, and a path is a list of its nodes."""
    if isinstance(value, entities.Path):
        return _plain(list(value.nodes))
    if isinstance(value, entities.Entity):
        return {name: _plain(part) for name, part in value.items() if name != "glsm"}
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, temporal.DateTime):
        moment = value.to_native()
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if isinstance(value, temporal.Date | temporal.Time | temporal.Duration):
        return value.iso_format()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value
