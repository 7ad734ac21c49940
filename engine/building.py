"""`Engine.build`: from the event store to a current build and a loaded graph store."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..events.log import Log
from ..events.store import Mark
from ..graphstore.stores import describe, open_store
from ..retrieval.build import Build, save_build
from ..retrieval.embedding import repeatable
from ..retrieval.graph_tables import digests, graph_tables
from ..retrieval.index import write_index
from ..retrieval.making import Kept, make_build
from ..retrieval.triggers.registry import fit_triggers, trigger_status
from ..storage.arrays import save_arrays
from ..storage.errors import UserError
from ..storage.manifest import write_manifest
from ..storage.progress import step
from .built import FORMAT, Built
from .graphs import check_store
from .settings import Settings
from .workspace import Workspace


def build(
    workspace: Workspace, full: bool = False, graph: str | None = None, graph_prefix: str | None = None
) -> dict[str, Any]:
    """Build graphs, embeddings, center nodes and trigger tables from all stored events, and make them current.

    Unless `full`, an earlier build's vectors are kept while the log has not grown much. `graph` moves the workspace
    to another store, and is remembered once the graph is there.
    """
    workspace.require()
    choice = {"graph.store": graph, "graph.prefix": graph_prefix}
    before = workspace.settings
    try:
        workspace.apply(choice)
        check_store(workspace)
        with workspace.writing():
            summary = _build(workspace, full)
            workspace.remember(choice)
    except BaseException:
        workspace.settings = before
        raise
    return summary


def _build(workspace: Workspace, full: bool) -> dict[str, Any]:
    settings, mark, current = workspace.settings, workspace.store.mark(), workspace.builds.current()
    previous = Built(workspace, current) if current else None
    with step("Reading events"):
        log = workspace.log(mark)
    if not len(log):
        raise UserError("There are no events to build from. Run `glsm ingest FILE` first.")
    kept = previous if previous and not full and _still_fits(previous, settings, mark, log) else None
    made = make_build(log, settings.recipe, Kept.of(kept.build) if kept else None)
    with step("Making trigger tables"):
        made = replace(made, triggers=fit_triggers(made, settings.funnel, kept.build if kept else None))
    manifest = {
        "mark": mark.to_json(),
        "end": made.end,
        "events": len(log),
        "embedded_events": kept.manifest["embedded_events"] if kept else len(log),
        "full": kept is None,
        "repeatable": kept is None and repeatable(made.next, settings.embedding),
        "nodes": len(made.graphs.item),
        "edges": len(made.graphs.source),
        "triggers": trigger_status(made, settings.funnel),
        "settings": settings.model_dump(mode="json"),
    }
    with workspace.builds.draft() as (name, folder):
        _write(workspace, made, folder, previous, kept)
        write_manifest(folder, "build", FORMAT, manifest)
    workspace.builds.use(name)
    workspace.builds.prune(keep=[current, *workspace.pinned("build")])  # a reader may be opening `current` just now
    counts = {key: manifest[key] for key in ("full", "events", "nodes", "edges")}
    return {"build": name, **counts, "graph": settings.graph.store}


def _still_fits(previous: Built, settings: Settings, mark: Mark, log: Log) -> bool:
    """Whether the previous build's vectors and its untouched users' centers can be kept."""
    alike = (previous.settings.recipe, previous.settings.events) == (settings.recipe, settings.events)
    limit = previous.manifest["embedded_events"] * (1 + settings.retrieval.retrain_growth)
    return alike and mark.extends(previous.mark) and len(log) <= limit


def _write(workspace: Workspace, made: Build, folder: Path, previous: Built | None, kept: Built | None) -> None:
    marks = digests(made)
    save_build(made, folder)
    save_arrays(folder, {"digests": marks})
    write_index(made.vectors[: made.log.n_items], folder)
    graph, settings = graph_tables(made, marks), workspace.settings.graph
    # Files are taken over only where the log has just grown, so nothing that was erased lives on in them.
    store = open_store(settings, workspace.path, workspace.id, kept.folder if kept else folder, lambda: graph)
    with step(f"Loading the graph into {describe(settings)}"), closing(store):
        store.load(graph, folder, previous.graph() if previous and settings.store != "embedded" else None)
