"""`Engine.forget`, `inputs` and `remove_input`: taking users, or a whole ingest, out again."""

import shutil
from collections.abc import Iterable
from typing import Any

import polars as pl

from ..events import erasing
from ..events.cleaning import left_out
from ..events.reading.records import written
from ..events.requests import format_time
from ..events.store import Mark
from ..storage.atomic import DRAFT_PREFIX
from ..storage.errors import GlsmError, UserError
from ..storage.progress import step
from . import graphs
from .building import build as build_from_store
from .built import build_manifest
from .workspace import Workspace


def inputs(workspace: Workspace) -> list[dict[str, Any]]:
    """What each ingest stored, oldest first."""
    return [
        {
            "id": one.id,
            "ingested": format_time(one.ingested // 10**6 * 10**6, workspace.settings.events.time_zone),
            "sources": one.sources,
            "events": one.rows("events"),
            "repeated": one.rows("repeats"),
            "items": one.rows("items"),
            "users": one.rows("users"),
            "features": one.features,
            "set_aside": one.set_aside,
        }
        for one in workspace.store.inputs()
    ]


def remove_input(workspace: Workspace, number: int, build: bool = True) -> dict[str, Any]:
    """Undo an ingest, as if it had never been run. Events that a later ingest also brought stay."""
    workspace.require()
    with workspace.writing():
        before = workspace.store.summary().events
        erasing.remove_input(workspace.store, int(number))
        after = workspace.store.summary().events
        if build:
            _rebuild(workspace, "The input is removed", "Then run `glsm build`.")
    answer: dict[str, Any] = {"input": int(number), "events_removed": before - after, "events": after}
    if workspace.models.current():
        answer["note"] = "The model is unchanged. If it learned from this input, run `glsm train`."
    return answer


def forget(workspace: Workspace, users: str | Iterable[str]) -> dict[str, Any]:
    """Erase users from every file of the workspace and from its graph, and keep them out of later inputs.

    The graph is built again once for each call, so name many users in one.
    """
    named = [users] if isinstance(users, str | int) else users
    ids = list(dict.fromkeys((written(user) or "").strip() for user in named))
    if not ids or not all(ids):
        raise UserError("Name the users to forget, as in `glsm forget --user u1`. An id cannot be empty.")
    workspace.require()
    # Each step is safe to repeat, so that a run cut short is finished by the next.
    with workspace.writing():
        with step("Erasing"):
            erased = erasing.erase_users(workspace.store, ids)
            # Its transaction logs hold whatever it ever stored. The graph is imported afresh when next needed.
            graphs.private_server(workspace).erase()
        _rebuild(workspace, "The users' events are erased", "Then run this command again, to erase them there too.")
        workspace.builds.prune(keep=[name for name in workspace.pinned("build") if _is_clean(workspace, name)])
        for abandoned in workspace.path.glob(f"*/{DRAFT_PREFIX}*/"):  # of a build or a training that was killed
            shutil.rmtree(abandoned)
        served = workspace.served.erase(ids)
    return {
        "users": len(ids),
        "events": erased.events,
        "profiles": erased.profiles,
        "set_aside": erased.set_aside,
        "served": served,
        "unknown": erased.unknown,
        "remains": _remains(workspace),
    }


def _is_clean(workspace: Workspace, name: str) -> bool:
    """Whether a build is there, and holds nothing that the store no longer does."""
    folder = workspace.builds.root / name
    return folder.exists() and workspace.store.mark().extends(Mark.from_json(build_manifest(folder)["mark"]))


def _rebuild(workspace: Workspace, done: str, mend: str) -> None:
    """Replace the current build, if it holds what the store no longer does."""
    name = workspace.builds.current()
    if name is None:
        return
    if _is_clean(workspace, name):
        return
    try:
        if _has_learnable_events(workspace):
            build_from_store(workspace, full=True)
        else:
            _drop_builds(workspace)
    except GlsmError as error:
        raise type(error)(f"{done}, but the graph is not built again. {error} {mend}") from error


def _has_learnable_events(workspace: Workspace) -> bool:
    events, store = workspace.store.events(), workspace.store
    unwanted = left_out(events, store.users(), store.settings)["user"]
    return not events.select("user").filter(~pl.col("user").is_in(unwanted.implode())).head(1).collect().is_empty()


def _drop_builds(workspace: Workspace) -> None:
    if workspace.settings.graph.store != "embedded":
        graphs.drop(workspace, lambda holding: bool(holding["this_workspace"]))
    (workspace.builds.root / "CURRENT").unlink()
    workspace.builds.prune(keep=[])


def _remains(workspace: Workspace) -> list[str]:
    remains = ["A salted hash of each id, so that a later export does not bring them back."]
    if names := workspace.models.names():
        remains.append(
            f"Trained models ({', '.join(names)}) hold no user id, but their weights may have learned from these users."
            " The next `glsm train` makes one that has not."
        )
    if workspace.settings.graph.store not in ("embedded", "neo4j"):
        remains.append(
            "Your Neo4j server's graph no longer has them, but its transaction logs, freed records and backups may,"
            " until you prune the logs and compact the store."
        )
    return remains
