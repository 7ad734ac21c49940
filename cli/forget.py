"""glsm forget"""

from pathlib import Path
from typing import Annotated

import typer

from ..events.requests import read_requests
from .options import JsonOption, SetOption, WorkspaceOption, open_engine
from .output import plain, print_fields, print_json


def forget(
    user: Annotated[list[str] | None, typer.Option("--user", metavar="ID", help="A user. Repeat it for more.")] = None,
    users: Annotated[Path | None, typer.Option("--users", metavar="FILE", help="A table with a user column.")] = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase users from the events, profiles, builds and graph, for good. Later inputs will not bring them back."""
    engine = open_engine(workspace, assignments)
    listed = read_requests(users, ["user"], engine.settings.events)["user"].to_list() if users else []
    answer = engine.forget([*(user or ()), *listed])
    if as_json:
        print_json(answer)
        return
    unknown, remains = answer.pop("unknown"), answer.pop("remains")
    print_fields({"erased": answer})
    if unknown:
        print(plain(f"No events or profile were stored for: {', '.join(unknown[:20])}{', …' * (len(unknown) > 20)}"))
    print("What remains:", *remains, sep="\n  ")
