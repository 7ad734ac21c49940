"""`retrieve --html`: a user's local graph, with an answer marked on it, as one page that needs no network."""

import os
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment

from ..storage.atomic import write_text
from ..storage.errors import UserError
from .context import request_row
from .reader import Reader

MOST_NODES = 300  # beyond this a picture is a blot, and its layout takes many seconds
ROLES = ("target", "chosen", "own", "retrieved", "other")  # most relevant first
# pyvis is only the carrier of this script: its own pages load styles from the network.
VIS_NETWORK = "pyvis/lib/vis-9.1.2/vis-network.min.js"


def write_picture(workspace: Reader, answer: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """Draw an answer of `Engine.retrieve`."""
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise UserError(f"The picture cannot be written to {path}. Name a file in a folder that exists.")
    template = Path(__file__).with_name("picture.html").read_text(encoding="utf-8")
    library = Path(str(distribution("pyvis").locate_file(VIS_NETWORK))).read_text(encoding="utf-8")
    page = Environment(autoescape=True).from_string(template)
    write_text(path, page.render(answer=answer, graph=_drawn(workspace, answer), library=library))


def _drawn(workspace: Reader, answer: dict[str, Any]) -> dict[str, Any]:
    present = workspace.present()
    request = request_row(answer["user"], {"time": answer["context"]["time"]}, workspace.settings.events.time_zone)
    graph, centers = present.graphs(present.moments(request))
    ids, labels = present.catalogue.items.names(graph.item), present.catalogue.table.select("title", "category")

    central = set(centers.node[0].tolist())
    hops: dict[str, int] = {}
    for node in (node for center in answer["centers"] for node in center["neighbors"]):
        hops[node["item"]] = min(node["hops"], hops.get(node["item"], node["hops"]))
    role = (  # a later role overrides an earlier one
        dict.fromkeys(hops, "retrieved")
        | {node["item"]: "own" for node in answer["own"]}
        | {center["item"]: "chosen" for center in answer["centers"]}
        | {answer["item"]: "target"}
    )
    nodes: list[dict[str, Any]] = [
        {"id": number, "item": item, "title": title, "category": category, "count": count}
        | {"role": role.get(item, "other"), "center": number in central, "hops": hops.get(item)}
        for number, (item, (title, category), count) in enumerate(
            zip(ids, labels[graph.item].rows(), graph.count.tolist(), strict=True)
        )
    ]
    total = len(nodes)
    nodes.sort(
        key=lambda node: (
            node["role"] != "target",
            not node["center"],
            ROLES.index(node["role"]),
            node["hops"] or 0,
            -node["count"],
        )
    )
    shown = {node["id"] for node in nodes[:MOST_NODES]}
    edges = zip(graph.source.tolist(), graph.target.tolist(), graph.edge_count.tolist(), strict=True)
    drawn = {
        "nodes": nodes[:MOST_NODES],
        "edges": [edge for edge in edges if edge[0] in shown and edge[1] in shown],
        "shown": len(shown),
        "total": total,
        "target": answer["item"],
        "nearest": [],
    }
    if answer["item"] is not None:
        number = present.catalogue.items.number(answer["item"])
        title, category = labels.row(number) if number >= 0 else (None, None)
        drawn["target"] = title or answer["item"]
        if answer["item"] not in ids:  # it has no node of its own, so it hangs from its nearest centers
            target = {"id": total, "item": answer["item"], "title": title, "category": category}
            drawn["nodes"].append(target | {"count": 0, "role": "target", "center": False, "hops": None})
            drawn["nearest"] = [[total, ids.index(center["item"])] for center in answer["centers"][:3]]
    return drawn
