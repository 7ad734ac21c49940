"""glsm export"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import print_json


class What(StrEnum):
    EMBEDDINGS = "embeddings"
    CENTERS = "centers"


def export(
    what: Annotated[What, typer.Argument(metavar="embeddings|centers")],
    output: Annotated[Path, typer.Option(help="The file; its suffix names the format.")],
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write each item's embedding, or each user's center nodes, for other systems."""
    from ..events.output import check_output, write_table

    check_output(output.expanduser())
    with open_engine(workspace, assignments) as engine:
        table = engine.embeddings() if what is What.EMBEDDINGS else engine.centers()
    write_table(table, output)
    if as_json:
        print_json({"rows": len(table), "output": str(output)})
    else:
        print(f"Wrote {len(table):,} {what} to {output}")
