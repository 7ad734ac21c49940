"""`recommend --why-not`: the stage at which the funnel dropped an item."""

from typing import Any

import numpy as np

from ..events.moments import Moments
from ..ranker.final_lists import FinalLists
from ..retrieval.rules import Verdict, judge, within_cap
from ..retrieval.scored import ALL, Scored
from .recommender import Recommender

RULES = {
    Verdict.HIDDEN: "It is hidden.",
    Verdict.EXPIRED: "It has expired.",
    Verdict.BLOCKED: "A rule in the settings blocks it.",
    Verdict.EXCLUDED: "--exclude names it.",
    Verdict.NOT_LISTED: "--only does not name it.",
    Verdict.OTHER_CATEGORY: "It is not in a category that --category names.",
    Verdict.TOO_FAR: "It is beyond --max-km, or has no place.",
    Verdict.DISLIKED: "The user disliked it or gave it a low review, and has not chosen it since.",
    Verdict.NOT_NEW: "The user has a history with it, and --new-only was asked for.",
}


def dropped_at(recommender: Recommender, moment: Moments, lists: FinalLists, item: str) -> dict[str, Any]:
    """`stage` is catalogue, rules, triggers, blending or ranking; or None for an item that is in the list."""
    number = recommender.present.catalogue.items.number(item)
    if number < 0:
        return {"item": item, "stage": "catalogue", "reason": "No item has this id."}
    one = Scored(np.array([0, 1]), np.array([number], np.int32), np.zeros(1, np.float32))
    if verdict := Verdict(judge(lists.candidates.gate, 0, one.item)[0]):
        return {"item": item, "stage": "rules", "rule": verdict.name.lower(), "reason": RULES[verdict]}
    if one.find(lists.ranked)[0] < 0:
        return {"item": item, **_not_a_candidate(recommender, moment, lists, one)}
    return {"item": item, **_candidate(recommender, lists, one)}


def _not_a_candidate(recommender: Recommender, moment: Moments, lists: FinalLists, one: Scored) -> dict[str, Any]:
    places = zip(lists.candidates.lists, lists.candidates.places(one)[0], strict=True)
    if proposed := [f"{name} (place {place + 1})" for name, place in places if place < ALL]:
        reason = f"Proposed by {', '.join(proposed)}, but not among the {len(lists.ranked.item)} that blending kept."
        return {"stage": "blending", "reason": reason}
    reached = [name for name, scores in recommender.proposals(moment).scores.items() if one.find(scores)[0] >= 0]
    weakly = f" It scores too low in {', '.join(reached)}." if reached else ""
    return {"stage": "triggers", "reason": f"No trigger proposed it.{weakly}"}


def _candidate(recommender: Recommender, lists: FinalLists, one: Scored) -> dict[str, Any]:
    ranked, cap = lists.ranked, recommender.settings.per_category
    entry, served = int(one.find(ranked)[0]), int(one.find(lists.items)[0])
    score = float(ranked.score[entry])
    if served >= 0:
        return {"stage": None, "score": score, "reason": f"It is in the list, at place {served + 1}."}
    if cap and not within_cap(ranked, lists.candidates.gate.shelf.category, cap)[entry]:
        reason = f"Its category is capped at {cap}, and that many of its items score higher."
        return {"stage": "rules", "rule": "per_category", "score": score, "reason": reason}
    reason = (
        f"It ranks {entry + 1} of {len(ranked.item)}, with {score:.4f}; the list ends at {lists.items.score[-1]:.4f}."
    )
    return {"stage": "ranking", "score": score, "reason": reason}
