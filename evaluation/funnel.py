"""The funnel's figures on held-out time: each trigger, the candidates, and the final lists over the whole catalogue."""

from typing import Any

import numpy as np

from ..events.log import Log
from ..ranker.examples import expansion_in
from ..ranker.final_lists import final_lists
from ..ranker.funnel_lists import MODES, Asked, asked_in, open_shelf, wanted_by_mode, with_triggers
from ..ranker.model import Model
from ..ranker.periods import Period
from ..retrieval.funnel import FILLER, Proposals
from ..retrieval.rules import best_eligible, first_eligible
from ..retrieval.scored import Scored
from ..retrieval.triggers.interface import Asking
from ..retrieval.triggers.settings import FunnelSettings
from ..storage.arrays import Array
from ..storage.executor import in_threads

CHUNK = 128
TASKS = {"recommend": "all", "discover": "new"}


def evaluate_funnel(
    log: Log, period: Period, model: Model, settings: FunnelSettings, n: int = 20, users: int = 2000, seed: int = 0
) -> dict[str, Any]:
    """Figures for `recommend` and for `discover` (new items only), each None if nobody chose such an item.

    A user asks once, at their first visit of the period, and all that they choose until its end is wanted. The model,
    like `period.build`, must have seen nothing from `period.start` on.
    """
    head = model.second
    if head is None:
        raise ValueError("The model has no second head.")
    build, shelf = with_triggers(period.build, settings), open_shelf(log)
    hot = Scored.read(build.triggers[FILLER], "ranking")

    def chunk(asked: Asked) -> dict[str, dict[str, Scored]]:
        """For each mode, every list that the figures need."""
        proposals = Proposals(Asking(build, log.catalogue, asked.moments, settings))
        found, habits, made = expansion_in(build, asked.moments.user, model.hops), proposals.asking.habits, {}
        for mode, wanted in wanted_by_mode(proposals, asked.wanted).items():
            lists = final_lists(model, head, proposals, shelf, MODES[mode], n, lambda _: found)
            made[mode] = {
                "wanted": wanted,
                "own": habits.scored(habits.liked),
                "final": lists.items,
                "candidates": lists.candidates.items,
                "baseline.hot list": first_eligible(lists.candidates.gate, hot, np.zeros(len(asked)), n),
                **{f"trigger.{name}": one for name, one in lists.candidates.lists.items()},
            }
        everything = proposals.gate(shelf, MODES["all"])
        made["all"]["baseline.own items, with decay"] = best_eligible(everything, made["all"]["own"], n)
        return made

    parts = in_threads(chunk, asked_in(log, period.start, period.stop, users, seed, training=False).chunks(CHUNK))
    figures: dict[str, Any] = {"n": n, "depth": max(settings.candidates, 2 * n)}
    for task, mode in TASKS.items():
        lists = {
            name: Scored.stacked([part[mode][name] for part in parts]) for name in (parts[0][mode] if parts else ())
        }
        judged = lists and len(lists["wanted"].item)
        figures[task] = _figures(lists, settings.shares or head.shares[mode], n, log.n_items) if judged else None
    return figures


def recalls(lists: Scored, wanted: Scored) -> Array:
    """For each user who wanted anything, the share of it that their list holds."""
    return _shares(wanted.find(lists) >= 0, wanted)


def ndcgs(lists: Scored, wanted: Scored, n: int) -> Array:
    """For each user who wanted anything, NDCG@n of their list, which is best first."""
    gain, hit = 1 / np.log2(2 + np.arange(n)), (lists.find(wanted) >= 0) & (lists.place < n)
    gained, asked = np.bincount(lists.row[hit], gain[lists.place[hit]], lists.n_rows), wanted.sizes > 0
    return np.asarray(gained[asked] / np.cumsum(gain)[np.minimum(wanted.sizes[asked], n) - 1])


def _shares(found: Array, wanted: Scored) -> Array:
    asked = wanted.sizes > 0
    return np.asarray(np.bincount(wanted.row[found], minlength=wanted.n_rows)[asked] / wanted.sizes[asked])


def _quality(lists: Scored, wanted: Scored, n: int) -> dict[str, float]:
    each = ndcgs(lists, wanted, n)
    error = float(each.std() / np.sqrt(len(each)))
    return {"recall": float(recalls(lists, wanted).mean()), "ndcg": float(each.mean()), "ndcg_error": error}


def _figures(lists: dict[str, Scored], shares: dict[str, float], n: int, n_items: int) -> dict[str, Any]:
    def group(prefix: str) -> dict[str, Scored]:
        return {name.removeprefix(prefix): one for name, one in lists.items() if name.startswith(prefix)}

    wanted, final, own = lists["wanted"], lists["final"], lists["own"]
    found = {name: wanted.find(one) >= 0 for name, one in group("trigger.").items()}
    finders, total = sum(found.values()), sum(shares.get(name, 0) for name in found) or 1
    repeat = wanted.find(own) >= 0

    def recall_of(part: Scored) -> float | None:
        return float(recalls(final, part).mean()) if len(part.item) else None

    return {
        "users": int((wanted.sizes > 0).sum()),
        "triggers": [
            {
                "trigger": name,
                "share": shares.get(name, 0) / total,
                "recall": float(_shares(hits, wanted).mean()),
                "unique_recall": float(_shares(hits & (finders == 1), wanted).mean()),
            }
            for name, hits in found.items()
        ],
        "candidate_recall": float(recalls(lists["candidates"], wanted).mean()),
        **_quality(final, wanted, n),
        "coverage": len(np.unique(final.item)) / n_items,
        "new_share": float((final.find(own) < 0).sum() / max(len(final.item), 1)),
        "wanted_new_share": float((~repeat).mean()),
        "recall_new": recall_of(wanted.where(~repeat)),
        "recall_repeat": recall_of(wanted.where(repeat)),
        "baselines": [{"baseline": name, **_quality(one, wanted, n)} for name, one in group("baseline.").items()],
    }
