"""`recommend --explain`: why each item of one list is there."""

from typing import Any

import numpy as np

from ..events.catalogue import Catalogue
from ..events.moments import Moments
from ..ranker.final_lists import FinalLists
from ..ranker.interest_shares import long_term_shares
from ..retrieval.funnel import FILLER, Proposals
from ..retrieval.paths import Paths
from ..retrieval.scored import ALL, Scored
from ..retrieval.triggers.interface import Reach
from ..retrieval.triggers.registry import triggers
from ..storage.arrays import Array
from .recommender import Recommender

HISTORY = 3  # items shown


def reasons(recommender: Recommender, moment: Moments, lists: FinalLists) -> list[dict[str, Any]]:
    """For each item: the triggers that proposed it, the history and the path behind it, and the shares of interest."""
    present, model, items = recommender.present, recommender.model, lists.items
    if not len(items.item):
        return []
    catalogue, proposals = present.catalogue, recommender.proposals(moment)
    graph, centers = present.graphs(moment)
    paths = Paths(graph, centers.node[0], present.build.next, proposals.asking.liked)
    found = present.expansion(moment, model.hops)
    inputs = model.featurizer.inputs(present.build, catalogue, moment, items.offsets, items.item, found)
    shares = long_term_shares(model, inputs, catalogue, present.build.log.numbering.scenes)
    columns = items.item, lists.candidates.places(items), _behind(proposals, items), shares.tolist()
    explained = []
    for item, places, history, share in zip(*columns, strict=True):
        path = paths.to(item)
        history = history or [step for step, _ in path[:-1] if step in proposals.asking.liked.item][-1:]
        explained.append(
            {
                "triggers": _proposers(list(lists.candidates.lists), places),
                "history": [_named(catalogue, one) for one in history],
                "path": [_named(catalogue, one) | {"edge": edge} for one, edge in path],
                "interest": None if np.isnan(share) else {"long_term": share, "short_term": 1 - share},
            }
        )
    return explained


def _named(catalogue: Catalogue, item: int) -> dict[str, Any]:
    return {"item": catalogue.items.names([item])[0], "title": catalogue.titles(np.array([item]))[0]}


def _proposers(names: list[str], places: Array) -> list[dict[str, Any]]:
    proposers = [
        {"trigger": names[k], "place": int(places[k]) + 1, "reason": triggers()[names[k]].reason}
        for k in np.argsort(places, kind="stable")
        if places[k] < ALL
    ]
    return proposers or [{"trigger": FILLER, "place": None, "reason": "fills the list"}]


def _behind(proposals: Proposals, items: Scored) -> list[list[int]]:
    """For each item, the user's items that gave it most of its trigger scores; first itself, if it is one of them."""
    own = np.flatnonzero(items.find(proposals.asking.liked) >= 0)
    parts = [(own, items.item[own], np.full(len(own), len(proposals.answers) + 1.0))]
    for name, answer in proposals.answers.items():
        if isinstance(answer, Reach) and answer.table is not None and triggers()[name].from_items:
            seeds = answer.seeds
            apart = Scored(np.arange(len(seeds.item) + 1), seeds.item, seeds.score).times(answer.table)
            entry = Scored(np.array([0, len(apart.item)]), apart.item, apart.score).find(items)
            top = max(float(proposals.scores[name].highest()[0]), 1e-30)
            parts.append((entry[entry >= 0], seeds.item[apart.row][entry >= 0], apart.score[entry >= 0] / top))
    row, item, score = (np.concatenate(column) for column in zip(*parts, strict=True))
    best = Scored.of(row, item, score, len(items.item)).best(HISTORY)
    return [one.tolist() for one in np.split(best.item, best.offsets[1:-1])]
