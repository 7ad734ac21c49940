"""glsm inputs"""

from typing import Annotated

import typer

from ..engine.forgetting import inputs, remove_input
from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import print_fields, print_json, print_table

app = typer.Typer(help="List what was ingested, or undo an ingest.", no_args_is_help=True)


@app.command("list")
def list_inputs(workspace: WorkspaceOption = None, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Show each ingest, oldest first."""
    listed = inputs(open_engine(workspace, assignments))
    if as_json:
        print_json(listed)
    elif listed:
        rows = [one | {"sources": ", ".join(one["sources"][:3]) + ", …" * (len(one["sources"]) > 3)} for one in listed]
        print_table(rows, ["id", "ingested", "events", "repeated", "items", "users", "set_aside", "sources"])
    else:
        print("Nothing has been ingested.")


@app.command()
def remove(
    number: Annotated[int, typer.Argument(metavar="ID", help="An id from `glsm inputs list`.")],
    no_build: Annotated[bool, typer.Option("--no-build", help="Leave the new build for later.")] = False,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo an ingest, as if it had never been run, and build again."""
    answer = remove_input(open_engine(workspace, assignments), number, build=not no_build)
    (print_json if as_json else print_fields)(answer)
