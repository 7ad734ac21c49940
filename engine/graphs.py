"""The graph store as people use it: their own Cypher, a check before a load, Browser, and removing a graph."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import polars as pl

from ..events.schema import DAY, Action
from ..graphstore.settings import GraphSettings
from ..graphstore.stores import describe
from ..storage.errors import GlsmError, UserError
from .workspace import Workspace

if TYPE_CHECKING:
    from ..graphstore.bolt import Connection
    from ..graphstore.server import PrivateServer
    from .reader import Reader

# Bytes for a node and for a relationship, with their properties and indexes, as `benchmarks/graph_loads.py` finds them.
NEO4J_BYTES, EMBEDDED_BYTES = (310, 120), (65, 15)


def cypher(workspace: "Reader", query: str, parameters: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    """Run a read-only Cypher query on the graph store. Each row is a dict of JSON values."""
    zone = ZoneInfo(workspace.settings.events.time_zone)
    return [_json(row, zone) for row in workspace.present().built.store.cypher(query, parameters)]


def _json(value: Any, zone: ZoneInfo) -> Any:
    if isinstance(value, dict):
        return {name: _json(part, zone) for name, part in value.items()}
    if isinstance(value, list):
        return [_json(part, zone) for part in value]
    if isinstance(value, datetime):
        return value.astimezone(zone).isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal):  # what Ladybug makes of a sum of integers
        return int(value) if value == int(value) else float(value)
    return str(value)


def check_store(workspace: Workspace) -> None:
    """Raise what a load would, if the store cannot be reached or its labels are taken. Changes and starts nothing."""
    store = workspace.settings.graph.store
    if store == "neo4j":
        from ..graphstore.java import check_tools

        check_tools()
    elif store != "embedded":
        from ..graphstore.ownership import check_labels

        with _connection(workspace) as connection:
            check_labels(connection, workspace.id)


def check(workspace: Workspace, events: pl.DataFrame | pl.LazyFrame) -> dict[str, Any]:
    """Check the store, and estimate the graph that it would hold with these events added to the stored ones."""
    check_store(workspace)
    settings = workspace.settings
    parts = [workspace.store.events(), events.lazy()] if workspace.exists else [events.lazy()]
    log = pl.concat([_positive(part) for part in parts])
    if settings.graph.history_days is not None:
        log = log.filter(pl.col("time") >= pl.col("time").max() - int(settings.graph.history_days * DAY))
    user, item = pl.col("user"), pl.col("item")
    follows = (user == user.shift()) & (item != item.shift())
    counts = log.sort("user", "time", pl.struct("user", "time", "item").hash()).select(
        users=user.n_unique(),
        items=item.n_unique(),
        user_items=pl.struct(user, item).n_unique(),
        edges=pl.struct(user, item, before=item.shift()).filter(follows).n_unique(),
        next=pl.struct(item, before=item.shift()).filter(follows).n_unique(),
    )
    users, items, user_items, edges, following = counts.collect().row(0)
    nodes = users + items + user_items
    relationships = 2 * user_items + edges + following + min(user_items, users * settings.retrieval.centers)
    node_bytes, relationship_bytes = EMBEDDED_BYTES if settings.graph.store == "embedded" else NEO4J_BYTES
    return {
        "store": describe(settings.graph),
        "nodes": nodes,
        "relationships": relationships,
        "disk_bytes": nodes * node_bytes + relationships * relationship_bytes,
    }


def _positive(events: pl.LazyFrame) -> pl.LazyFrame:
    """Every review counts, which errs on the large side."""
    return events.filter(pl.col("action") <= Action.REVIEW).select("user", "item", "time").drop_nulls()


def private_server(workspace: Workspace) -> "PrivateServer":
    from ..graphstore.server import PrivateServer

    return PrivateServer(workspace.path, workspace.settings.graph)


def start(workspace: "Reader") -> dict[str, Any]:
    """Start the private server. If it is the workspace's store and has lost the graph, that is loaded again."""
    if not workspace.exists:
        with workspace.writing():
            pass
    if workspace.settings.graph.store == "neo4j" and workspace.builds.current():
        cypher(workspace, "RETURN 1")
    private_server(workspace).start()
    return private_status(workspace)


def private_status(workspace: Workspace) -> dict[str, Any]:
    server = private_server(workspace)
    running = server.running()
    if running is None:
        return {"running": False}
    return {
        "running": True,
        "uri": f"bolt://127.0.0.1:{running.bolt}",
        "browser": f"http://127.0.0.1:{running.http}/browser/",
        "username": "neo4j",
        "password_file": str(server.password_file),
        "pid": running.pid,
    }


def neo4j_status(workspace: Workspace) -> dict[str, Any]:
    """Whether the server is up, and what it holds under the workspace's labels. Starts nothing."""
    store = workspace.settings.graph.store
    status: dict[str, Any] = {"store": describe(workspace.settings.graph)}
    status |= private_status(workspace) if store in ("embedded", "neo4j") else {"running": True, "uri": store}
    if store != "embedded" and status["running"]:
        try:
            with _connection(workspace) as connection:
                status["graph"] = _holding(workspace, connection)
        except UserError:
            raise
        except GlsmError as error:
            status |= {"running": False, "problem": str(error)}
    return status


def browse(workspace: "Reader", user: str | None = None, page: str | None = None) -> dict[str, Any]:
    """The address of Neo4j Browser with a query for one user's graph, by default any user's, typed in."""
    from ..graphstore.browser import browser_address
    from ..graphstore.queries import prefixed

    settings = _neo4j_settings(workspace)
    match = "MATCH (u:User)" if user is None else "MATCH (u:User {id: $user})"
    query = prefixed(f"{match} WHERE EXISTS {{ (u)-[:CENTER]->() }} RETURN u.id AS id LIMIT 1", settings.prefix)
    found = cypher(workspace, query, {"user": user and user.strip()})
    if not found and user is not None:
        raise UserError(f"User {user!r} has no graph in {describe(settings)}. Leave out --user to see another's.")
    if not found:
        raise UserError(f"There is no graph in {describe(settings)}. Run `glsm build` to load it.")
    with _connection(workspace) as connection:
        address = {"url": browser_address(connection, found[0]["id"], page), "user": found[0]["id"]}
    private = settings.store == "neo4j"
    return address | {"password_file": str(private_server(workspace).password_file) if private else None}


def drop(workspace: Workspace, confirm: Callable[[dict[str, Any]], bool]) -> dict[str, Any] | None:
    """Remove the glsm graph under the workspace's labels, whoever owns it, if `confirm` agrees to its description.

    The workspace need not exist. Returns what was removed.
    """
    from ..graphstore import ownership

    if _neo4j_settings(workspace).store == "neo4j":
        workspace.require()
    with _connection(workspace) as connection:
        holding = _holding(workspace, connection)
        if holding is None:
            ownership.drop_constraints(connection)  # all that a first load leaves if it is cut short at once
            return None
        if not confirm(holding):
            raise UserError("Nothing was removed.")
        ownership.drop(connection)
        return holding


def _holding(workspace: Workspace, connection: "Connection") -> dict[str, Any] | None:
    from ..graphstore.ownership import read_marker

    marker = read_marker(connection)
    if marker is None:
        return None
    labels = {"users": "User", "items": "Item", "user_items": "UserItem"}
    counts = {name: connection.read(f"MATCH (n:{label}) RETURN count(n)")[0][0] for name, label in labels.items()}
    return counts | {"complete": marker.digest is not None, "this_workspace": marker.workspace == workspace.id}


def _neo4j_settings(workspace: Workspace) -> GraphSettings:
    if workspace.settings.graph.store == "embedded":
        workspace.require()
        raise UserError("This workspace uses the embedded store. Move it to Neo4j with `glsm build --graph neo4j`.")
    return workspace.settings.graph


@contextmanager
def _connection(workspace: Workspace) -> Iterator["Connection"]:
    from ..graphstore.address import from_environment
    from ..graphstore.bolt import Connection

    settings = workspace.settings.graph
    address = private_server(workspace).address() if settings.store == "neo4j" else from_environment(settings.store)
    with closing(Connection(address, settings.prefix, settings.timeout_seconds)) as connection:
        yield connection
