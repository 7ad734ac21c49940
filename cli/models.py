"""glsm models"""

from typing import Annotated

import typer

from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import print_json, print_table

app = typer.Typer(help="List the trained models, or choose one.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_models(workspace: WorkspaceOption = None, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Show the kept models, with their held-out GAUC."""
    models = open_engine(workspace, assignments).list_models()
    if as_json:
        print_json(models)
    elif models:
        rows = (one | {"current": "*" if one["current"] else "", "gauc": one["held_out"]["gauc"]} for one in models)
        print_table(rows, ["model", "current", "kind", "gauc", "events", "last_time"])
    else:
        print("There is no model yet. Run `glsm train`.")


@app.command()
def use(
    model: Annotated[str, typer.Argument(help="A name from `glsm models list`.")],
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a model the current one. Running servers pick it up."""
    open_engine(workspace, assignments).use_model(model)
    if as_json:
        print_json({"model": model, "current": True})
    else:
        print(f"Model {model} is current.")
