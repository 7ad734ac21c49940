"""glsm retrieve"""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..storage.progress import say
from .options import JsonOption, SetOption, TimeOption, WorkspaceOption, open_engine
from .output import plain, print_json, print_table

SHOWN_NEIGHBORS = 3


def retrieve(
    user: Annotated[str, typer.Option(help="Whose history.")],
    item: Annotated[str | None, typer.Option(help="The target. Without one, all of the user's centers.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Centers to expand [default: 15].")] = None,
    hops: Annotated[int | None, typer.Option(help="How far to expand them [default: 2].")] = None,
    show_cypher: Annotated[bool, typer.Option("--show-cypher", help="Print the query instead of its answer.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also draw the user's graph in this file.")] = None,
    time: TimeOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the part of a user's long history that bears on an item."""
    with open_engine(workspace, assignments) as engine:
        answer = engine.retrieve(user, item, top_k=top_k, hops=hops, time=time)
        if html:
            from ..engine.picture import write_picture

            write_picture(engine, answer, html)
            say(f"Wrote {html}")
        query = engine.show_cypher(answer) if show_cypher else None
    if as_json:
        print_json(answer | ({"cypher": query} if query else {}))
    elif query:
        print(query)
    else:
        print_history(answer)


def print_history(answer: dict[str, Any], most: int | None = None) -> None:
    if not answer["centers"]:
        print(f"User {plain(answer['user'])} has no history in the graph.")
    if answer["known_item"] is False:
        say(f"Item {plain(answer['item'])} is unknown, so these are the most important centers.")
    rows = [center | _reach(center["neighbors"]) for center in answer["centers"][:most]]
    print_table(rows, ["item", "title", "category", "distance", "importance", "count", "nodes", "nearest nodes"])
    if answer["own"]:
        own, reach = answer["own"][0], _reach(answer["own"])
        print(f"\nThe item's own node: count {own['count']}, last on {own['last_time'][:10]}", end="")
        print(f"; next to {plain(reach['nearest nodes'])}" if reach["nearest nodes"] else "")


def _reach(nodes: list[dict[str, Any]]) -> dict[str, Any]:
    nearest = sorted((node for node in nodes if node["hops"]), key=lambda node: (node["hops"], -node["count"]))
    names = list(dict.fromkeys(node["title"] or node["item"] for node in nearest))
    more = "; …" if len(names) > SHOWN_NEIGHBORS else ""
    return {"nodes": len(nodes), "nearest nodes": "; ".join(names[:SHOWN_NEIGHBORS]) + more}
