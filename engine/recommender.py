"""The funnel, run on the present."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from sys import intern
from typing import Any
from weakref import WeakKeyDictionary

from ..events.moments import Moments
from ..ranker.final_lists import FinalLists, final_lists
from ..ranker.model import Model
from ..ranker.second_head import Evidence, SecondHead
from ..retrieval.expansion import Expansion
from ..retrieval.funnel import Proposals, stock
from ..retrieval.rules import Filters
from ..retrieval.scored import Scored
from ..retrieval.triggers.interface import Asking
from ..retrieval.triggers.settings import FunnelSettings
from ..retrieval.triggers.tags import tags_of
from ..storage.arrays import Array
from .built import Built
from .calls import Corrector
from .present import Present
from .snapshot import Snapshot
from .trace import stage

CACHED_ITEMS = 100_000
Successors = dict[str, dict[str, int]]
Ask = Callable[[Callable[[], Successors | None]], Successors | None]

_shelf = lru_cache(maxsize=4)(stock)
_successors: WeakKeyDictionary[Built, Successors] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Recommender:
    """On a `Present`, a single request's graph queries go through Cypher. On a `Snapshot`, arrays answer."""

    present: Snapshot
    model: Model
    head: SecondHead
    settings: FunnelSettings

    def proposals(self, moments: Moments) -> Proposals:
        present, asked = self.present, None
        if isinstance(present, Present) and present.stored:
            asked = partial(successors, present.built, present.built.courier.ask)
        return Proposals(Asking(present.build, present.catalogue, moments, self.settings, asked))

    def lists(self, correct: Corrector, filters: Filters, n: int) -> FinalLists:
        present, hops, moments = self.present, self.model.hops, correct.moments

        def expansion(items: Array) -> Expansion:
            if isinstance(present, Present):
                return present.stored_expansion(moments, items, hops)
            return present.expansion(moments, hops)

        def corrected(items: Scored, evidence: Evidence, scores: Array) -> Array:
            return correct(items.row, items.item, evidence.names, evidence.values, scores)

        with stage("triggers"):
            proposals = self.proposals(moments)
        shelf = _shelf(present.build, present.catalogue, self.settings.rules)
        return final_lists(self.model, self.head, proposals, shelf, filters, n, expansion, corrected)

    def described(self, lists: FinalLists) -> list[dict[str, Any]]:
        """One request's list as JSON objects."""
        catalogue, items = self.present.catalogue, lists.items
        columns = {
            "item": catalogue.items.names(items.item),
            "score": items.score.tolist(),
            "source": lists.candidates.sources(items).tolist(),
            "title": catalogue.titles(items.item),
            "category": catalogue.table["category"][items.item].to_list(),
            "tags": [tags_of(self.present.build, item) for item in items.item],
        }
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def successors(built: Built, ask: Ask, items: list[str], limit: int) -> Successors | None:
    """The store's answer, which holds until the next build."""
    known = _successors.setdefault(built, {})
    if missing := [item for item in items if item not in known]:
        with stage("successors"):
            answer = ask(lambda: built.store.successors(int(built.digests[-1]), missing, limit))
        if answer is None:
            return None
        for item in missing:  # interned, since the same popular items follow most others
            known[item] = {intern(name): count for name, count in answer.get(item, {}).items()}
        if len(known) > CACHED_ITEMS:
            _successors[built] = {}
    return {item: known[item] for item in items}
