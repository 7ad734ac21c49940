"""glsm cypher"""

import json
import sys
from typing import Annotated, Any

import typer

from ..storage.errors import UserError
from ..storage.progress import say
from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import print_json, print_table


def cypher(
    query: Annotated[str, typer.Argument(help="The query, or - to read it from standard input.")],
    texts: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="NAME=TEXT", help="A value for $NAME, as text, like every id."),
    ] = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a read-only Cypher query on either store. docs/cypher.md has the graph model and examples."""
    if wrong := [text for text in texts or () if "=" not in text]:
        raise UserError(f"--param takes NAME=TEXT, such as user=u1, not {wrong[0]!r}.")
    parameters = dict(text.split("=", 1) for text in texts or ())
    with open_engine(workspace, assignments) as engine:
        rows = engine.cypher(sys.stdin.read() if query == "-" else query, parameters)
    if as_json:
        print_json(rows)
    elif rows:
        print_table({name: _cell(value) for name, value in row.items()} for row in rows)
    else:
        say("No rows.")


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
