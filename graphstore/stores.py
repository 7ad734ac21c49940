"""Choosing a store from the settings. Only the chosen store's library is imported."""

from collections.abc import Callable, Sequence
from pathlib import Path

from . import queries
from .model import Graph, GraphStore
from .settings import GraphSettings


def open_store(
    settings: GraphSettings, workspace: Path, workspace_id: str, folder: Path, graph: Callable[[], Graph]
) -> GraphStore:
    """The store of the build in `folder`. `graph` gives that build's graph, should the store have lost it.

    Nothing is opened, started or reached before the first question.
    """
    if settings.store == "embedded":
        from .embedded import EmbeddedStore

        return EmbeddedStore(folder, graph)
    from .neo4j_store import Neo4jStore, PrivateStore

    if settings.store == "neo4j":
        return PrivateStore(settings, workspace, workspace_id, graph)
    return Neo4jStore(settings, workspace_id)


def describe(settings: GraphSettings) -> str:
    if settings.store == "embedded":
        return "the embedded store (Ladybug)"
    name = "the private Neo4j server" if settings.store == "neo4j" else f"Neo4j at {settings.store}"
    return f"{name}, with the label prefix {settings.prefix}" if settings.prefix else name


def retrieval_query(settings: GraphSettings, user: str, centers: Sequence[str], hops: int) -> str:
    """The query that retrieval runs, with its values written out."""
    query = queries.prefixed(queries.around_centers(hops, settings.store == "embedded"), settings.label_prefix)
    return queries.inlined(query, {"user": user, "items": centers})
