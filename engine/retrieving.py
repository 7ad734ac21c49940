"""`Engine.retrieve`: Algorithm 2, spelled out for people."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from ..events.requests import format_time
from ..events.schema import ACTION_NAMES
from ..graphstore.model import GraphStore, Neighborhoods
from ..graphstore.stores import retrieval_query
from ..retrieval.centers import Centers
from ..retrieval.expansion import neighborhoods
from ..retrieval.index import distances_among
from ..retrieval.local_graph import LocalGraphs
from ..storage.arrays import Array
from .context import Context, as_id, request_fields, request_frame
from .present import Present
from .reader import Reader
from .trace import stage, tracing


def retrieve(
    reader: Reader,
    user: str,
    item: str | None = None,
    *,
    top_k: int | None = None,
    hops: int | None = None,
    **context: Unpack[Context],
) -> dict[str, Any]:
    """The part of a user's long history that bears on `item`: the nearest centers, each with the nodes around it.

    With no item, all of the user's centers, most important first. `own` holds the item's own node and its neighbours.
    """
    settings = reader.settings.retrieval
    if top_k is not None or hops is not None:
        settings = reader.settings.changed({"retrieval.top_k": top_k, "retrieval.hops": hops}).retrieval
    fields, present = request_fields(user, context, reader.settings.events.time_zone), reader.present()
    if fields["time"] is None:
        fields["time"] = reader.default_time(present, fields["user"])
    request = request_frame(fields)
    moment, user = present.moments(request), as_id(user)
    graph, centers = present.graphs(moment)
    item = None if item is None else as_id(item)
    number = present.catalogue.items.number(item)

    ranks = np.flatnonzero(centers.node[0] >= 0)
    distance = None
    if item is not None and len(ranks):
        distance = _distances(present, number, graph.item[centers.node[0, ranks]])
        ranks = np.argsort(np.round(distance**2, 5), kind="stable")[: settings.top_k]

    ids = present.catalogue.items.names(graph.item)
    starts, targets = [ids[node] for node in centers.node[0, ranks]], [item] if item in ids and item else []
    with tracing() as trace, stage("history"):
        stored = None
        if starts and present.in_store(moment):
            digest = int(present.built.digests[moment.user[0]])
            question = partial(_by_cypher, present.built.store, user, digest, starts, settings.hops, targets)
            stored = present.built.courier.ask(question)
        around, own = stored or (_by_kernel(graph, ids, starts, settings.hops), _by_kernel(graph, ids, targets, 1))

    nodes = _Described(present, graph, ids)
    return {
        **present.describe(request, moment),
        "item": item,
        "known_item": None if item is None else number >= 0,
        "build": present.built.name,
        "source": "cypher" if stored else "arrays",
        "degraded": bool(trace.fallbacks),
        "top_k": settings.top_k,
        "hops": settings.hops,
        "centers": [
            nodes.one(start) | _standing(centers, rank, distance) | {"neighbors": nodes.many(around.get(start, {}))}
            for start, rank in zip(starts, ranks.tolist(), strict=True)
        ],
        "own": nodes.many(own.get(item or "", {})),
    }


def show_cypher(reader: Reader, answer: dict[str, Any]) -> str:
    """The query behind an answer of `retrieve`, with its values written out."""
    centers = [center["item"] for center in answer["centers"]]
    return retrieval_query(reader.settings.graph, answer["user"], centers, answer["hops"])


def _distances(present: Present, target: int, items: Array) -> Array:
    row = present.build.vector_rows(np.array([target]), present.catalogue.category)[0]
    return distances_among(present.built.index, present.build.vectors[row], items).astype(np.float64)


def _by_cypher(
    store: GraphStore, user: str, digest: int, centers: list[str], hops: int, targets: list[str]
) -> tuple[Neighborhoods, Neighborhoods] | None:
    around = store.around_centers(user, digest, centers, hops)
    own = store.around_items(user, digest, targets) if targets else {}
    return None if around is None or own is None else (around, own)


def _by_kernel(graph: LocalGraphs, ids: list[str], starts: list[str], hops: int) -> Neighborhoods:
    found = neighborhoods(graph, np.array([ids.index(start) for start in starts], np.int32), hops)
    return {start: {ids[n]: hop for n, hop in nodes.items()} for start, nodes in zip(starts, found, strict=True)}


def _standing(centers: Centers, rank: int, distance: Array | None) -> dict[str, Any]:
    return {
        "distance": None if distance is None else round(float(distance[rank]), 5),
        "importance": round(float(centers.importance[0, rank]), 5),
        "cluster": int(centers.cluster[0, rank]),
    }


class _Described:
    """One graph's nodes as JSON objects, each made once."""

    def __init__(self, present: Present, graph: LocalGraphs, ids: list[str]) -> None:
        self.graph, self.zone = graph, present.build.log.numbering.settings.time_zone
        self.labels = present.catalogue.table.select("title", "category")[graph.item].rows()
        self.position = {name: n for n, name in enumerate(ids)}
        self.made: dict[str, dict[str, Any]] = {}

    def one(self, item: str) -> dict[str, Any]:
        if item not in self.made:
            n = self.position[item]
            self.made[item] = {
                "item": item,
                "title": self.labels[n][0],
                "category": self.labels[n][1],
                "count": int(self.graph.count[n]),
                "last_time": format_time(int(self.graph.last_time[n]), self.zone),
                "action": ACTION_NAMES[self.graph.action[n]],
            }
        return self.made[item]

    def many(self, reached: dict[str, int]) -> list[dict[str, Any]]:
        nearest_first = sorted((hops, item) for item, hops in reached.items() if item in self.position)
        return [self.one(item) | {"hops": hops} for hops, item in nearest_first]
