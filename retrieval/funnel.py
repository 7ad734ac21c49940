"""From requests to candidates: triggers, then rules, then blending."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..events.catalogue import Catalogue
from ..storage.arrays import Array
from .blending import blend, grades
from .build import Build
from .rules import Filters, Gate, Shelf, best_eligible, first_eligible, gate_of, shelf_of, topped_up
from .scored import ALL, Scored
from .triggers.interface import Asking, Fallback, Reach
from .triggers.registry import trigger_status, triggers
from .triggers.settings import Rule
from .triggers.tags import tagged

FILLER = "hot"  # the source of an item that only tops a list up
CONTEXT_DEPTH = 2000


def stock(build: Build, catalogue: Catalogue, rules: Sequence[Rule]) -> Shelf:
    words = {str(value).lower() for rule in rules if rule.column == "tag" for value in rule.values}
    return shelf_of(catalogue, rules, {word: tagged(build, word) for word in words})


class Proposals:
    """What the triggers answer for a batch, before any rule. No filter changes an item's scores."""

    def __init__(self, asking: Asking) -> None:
        build = asking.build
        on = [name for name, status in trigger_status(build, asking.settings).items() if status == "on"]
        self.asking = asking
        self.answers = {name: triggers()[name].propose(asking, build.triggers[name]) for name in on or [FILLER]}
        # All that each personal trigger reaches, in no order.
        self.scores = {name: answer.scores() for name, answer in self.answers.items() if isinstance(answer, Reach)}

    def off_context(self, items: Scored) -> Array:
        """Which items, for users with no history, fit nothing of a context that some item does fit."""
        stranger = self.asking.habits.scored(self.asking.habits.liked).sizes == 0
        fits, has_context = np.zeros(len(items.item), np.bool_), np.zeros(len(stranger), np.bool_)
        for name, answer in self.answers.items() if stranger.any() else ():
            if not triggers()[name].general:
                lists = answer.heads(CONTEXT_DEPTH) if isinstance(answer, Fallback) else self.scores[name]
                fits |= items.find(lists) >= 0
                has_context |= lists.sizes > 0
        return np.asarray((stranger & has_context)[items.row] & ~fits)

    def gate(self, shelf: Shelf, filters: Filters) -> Gate:
        return gate_of(shelf, self.asking.catalogue, self.asking.moments, self.asking.habits, filters)

    def lists(self, gate: Gate, depth: int) -> dict[str, Scored]:
        """Each trigger's best eligible items, best first."""
        return {
            name: first_eligible(gate, *answer, depth)
            if isinstance(answer, Fallback)
            else best_eligible(gate, self.scores[name], depth)
            for name, answer in self.answers.items()
        }


@dataclass(frozen=True, eq=False)
class Candidates:
    items: Scored
    lists: dict[str, Scored]  # each trigger's, in order of grade
    gate: Gate

    def places(self, items: Scored) -> Array:
        """[entries, triggers]: each item's position in each trigger's list, or `ALL` where it is not there."""
        found = [(items.find(part), part.offsets[items.row]) for part in self.lists.values()]
        return np.column_stack([np.where(entry < 0, ALL, entry - first) for entry, first in found])

    def sources(self, items: Scored) -> Array:
        """For each item, the name of the trigger that places it highest."""
        places = self.places(items)
        return np.array([*self.lists, FILLER])[np.where(places.min(1) < ALL, places.argmin(1), -1)]


def candidates(proposals: Proposals, gate: Gate, learned: Mapping[str, float], n: int) -> Candidates:
    """Enough candidates for each moment to give a list of min(n, eligible) items."""
    settings = proposals.asking.settings
    shares, n = settings.shares or learned, min(n, len(gate.shelf.barred))
    size = max(settings.candidates, 2 * n)
    lists = proposals.lists(gate, size)
    blended = blend(lists, shares, settings.blending, size, n)
    spare = proposals.asking.build.triggers[FILLER]["ranking_item"]
    if any(rule.boost > 1 for rule in settings.rules):
        blended = _with_boosted(gate, blended, spare, n)
    # A caller's short list is ranked whole, whether or not a trigger thought of its items.
    wanted = max(n, len(gate.only)) if len(gate.only) <= size else n
    items = topped_up(gate, blended, spare, wanted, settings.per_category or ALL)
    return Candidates(items, {name: lists[name] for name in grades(lists, shares)}, gate)


def _with_boosted(gate: Gate, blended: Scored, hottest: Array, n: int) -> Scored:
    """Add the n hottest of the boosted items, which a fallback's ready ranking may hold far down."""
    raised = hottest[gate.shelf.boost[hottest] > 1]
    ranking = Scored(np.array([0, len(raised)]), raised, np.zeros(len(raised), np.float32))
    extra = first_eligible(gate, ranking, np.zeros(blended.n_rows), n)
    row, item = np.concatenate([blended.row, extra.row]), np.concatenate([blended.item, extra.item])
    return Scored.of(row, item, np.ones(len(row)), blended.n_rows)
