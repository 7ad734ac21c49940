"""`Engine.list_models` and `Engine.use_model`."""

from typing import Any

from ..ranker.manifest import model_manifest
from ..storage.errors import UserError
from .workspace import Workspace


def list_models(workspace: Workspace) -> list[dict[str, Any]]:
    """Each kept model's name and held-out figures, oldest first."""
    models, current = workspace.models, workspace.models.current()
    return [
        {"model": name, "current": name == current, **model_manifest(models.root / name)["report"]}
        for name in models.names()
    ]


def use_model(workspace: Workspace, model: str | int) -> None:
    """Make a kept model the current one."""
    workspace.require()
    with workspace.writing():
        if str(model) not in workspace.models.names():
            raise UserError(f"There is no model {model}. `glsm models list` shows them.")
        model_manifest(workspace.models.root / str(model))  # refuses a newer format
        workspace.models.use(str(model))
