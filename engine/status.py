"""`Engine.status`: what is stored, built and trained."""

from dataclasses import asdict
from typing import Any

from ..events.requests import format_time
from ..events.store import Mark
from ..ranker.manifest import model_manifest
from .built import build_manifest
from .corrections import Checkpoints
from .workspace import Workspace


def status(workspace: Workspace) -> dict[str, Any]:
    """Counts of the stored events, and the current build and model. It works before any of them exists."""
    zone = workspace.settings.events.time_zone
    stored = asdict(workspace.store.summary())
    for key in ("first_time", "last_time"):
        stored[key] = None if stored[key] is None else format_time(stored[key], zone)
    return {
        "workspace": str(workspace.path),
        **stored,
        "graph": workspace.settings.graph.store,
        "build": _build(workspace),
        "model": _model(workspace),
        "served": _served(workspace),
    }


def _build(workspace: Workspace) -> dict[str, Any] | None:
    if (name := workspace.builds.current()) is None:
        return None
    manifest = build_manifest(workspace.builds.root / name)
    return {
        "name": name,
        **{key: manifest[key] for key in ("events", "nodes", "edges")},
        "last_time": format_time(manifest["end"], workspace.settings.events.time_zone),
        "triggers": manifest["triggers"],
        "up_to_date": Mark.from_json(manifest["mark"]) == workspace.store.mark(),
    }


def _model(workspace: Workspace) -> dict[str, Any] | None:
    if (name := workspace.models.current()) is None:
        return None
    return {"name": name, **model_manifest(workspace.models.root / name)["report"]}


def _served(workspace: Workspace) -> dict[str, Any] | None:
    """The served log, and how online learning stands for each model and route."""
    served = workspace.served
    if not served.database.path.exists():
        return None
    [(lists,)] = served.database.query("SELECT count(*) FROM lists")
    heads = {f"model {one.pop('model')}, {one.pop('route')}": one for one in Checkpoints(served).standings()}
    return {"lists": lists, "megabytes": round(served.megabytes(), 1), "online": heads}
