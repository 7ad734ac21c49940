"""The funnel's last stage: candidates are scored by the second head, boosted, capped and cut."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..retrieval.expansion import Expansion
from ..retrieval.funnel import Candidates, Proposals, candidates
from ..retrieval.rules import Filters, Shelf, boosted, within_cap
from ..retrieval.scored import Scored
from ..storage.arrays import Array
from .model import Model
from .second_head import Evidence, SecondHead, evidence_of

OFF_CONTEXT = 0.01  # the boost, for a stranger, of an item that has nothing to do with their place or query


@dataclass(frozen=True, eq=False)
class FinalLists:
    candidates: Candidates
    ranked: Scored  # every candidate, best first
    items: Scored  # those of them that make the lists


def gather_evidence(model: Model, proposals: Proposals, items: Scored, found: Expansion) -> Evidence:
    asking, n = proposals.asking, items.n_rows
    inputs = model.featurizer.inputs(asking.build, asking.catalogue, asking.moments, items.offsets, items.item, found)
    encoded = model.encoding.encode(inputs, asking.catalogue, asking.build.log.numbering.scenes)
    return evidence_of(inputs, model.scorer.logits(encoded, np.arange(n), np.zeros(n, np.bool_)), proposals, items)


def final_lists(
    model: Model,
    head: SecondHead,
    proposals: Proposals,
    shelf: Shelf,
    filters: Filters,
    n: int,
    expansion: Callable[[Array], Expansion],
    corrected: Callable[[Scored, Evidence, Array], Array] | None = None,
) -> FinalLists:
    """The best min(n, eligible) items for each request.

    `expansion` gives the requests' graphs for these candidates. `corrected` may change the head's scores.
    """
    shares = head.shares["new" if filters.new_only else "all"]
    blended = candidates(proposals, proposals.gate(shelf, filters), shares, n)
    items = blended.items
    if len(items.item):
        evidence = gather_evidence(model, proposals, items, expansion(items.item))
        scores = corrected(items, evidence, head.scores(evidence)) if corrected else head.scores(evidence)
        boost = shelf.boost[items.item] * np.where(proposals.off_context(items), OFF_CONTEXT, 1)
        items = items.rescored(boosted(scores, boost))
    kept = ranked = items.best()
    if cap := proposals.asking.settings.per_category:
        kept = ranked.where(within_cap(ranked, shelf.category, cap))
    return FinalLists(blended, ranked, kept.where(kept.place < n))
