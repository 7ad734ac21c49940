"""The figures of several rankers on the same lists. The first is the one under test."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..ranker.metrics import list_aucs, list_ndcgs, log_losses
from ..storage.arrays import Array, offsets_of
from .estimates import auc, mean, ratio
from .held_out import HeldOut

DEPTH = 10  # of NDCG
FIFTHS = 5
HISTORIES = {"none": 0, "1–9": 1, "10–49": 10, "50–199": 50, "200–999": 200, "1,000+": 1000}  # each one's shortest


class Scores(NamedTuple):
    """For each candidate."""

    order: Array
    probability: Array | None = None


def compare(held: HeldOut, rankers: Mapping[str, Scores]) -> dict[str, Any]:
    lists, rate = held.lists, float(held.lists.label.mean(dtype=np.float64))
    aucs = {name: list_aucs(lists.offsets, lists.label, scores.order) for name, scores in rankers.items()}
    whole = _slice(held, "all", aucs)
    band = np.searchsorted(list(HISTORIES.values()), held.history, "right") - 1
    by_history = [
        _slice(held, label, {name: np.where(band == number, values, np.nan) for name, values in aucs.items()})
        for number, label in enumerate(HISTORIES)
    ]
    by_item = [_of_items(held, "new", ~held.repeat, rankers), _of_items(held, "repeat", held.repeat, rankers)]
    return {
        "lists": {
            "kind": "shown" if held.shown else "sampled",
            "lists": len(lists),
            "judged": whole["lists"],
            "users": int(held.user.max()) + 1,
            "candidates": len(lists.item),
            "chosen_rate": rate,
            "constant_log_loss": float(log_losses(lists.label, np.full(len(lists.item), rate)).mean()),
        },
        "models": [
            {"model": name, "gauc": whole["gauc"][name], "lead": whole["lead"].get(name), **_measures(held, scores)}
            for name, scores in rankers.items()
        ],
        "by_item": [one for one in by_item if one["lists"]],
        "by_history": [one for one in by_history if one["lists"]],
    }


def _measures(held: HeldOut, scores: Scores) -> dict[str, Any]:
    label, user, chance = held.lists.label, held.user[held.request], scores.probability
    if chance is not None and not held.shown:
        chance = _at_rate(chance, float(label.mean(dtype=np.float64)))
    return {
        "auc": auc(label, scores.order, user).interval(0, 1),
        "ndcg": mean(list_ndcgs(held.lists.offsets, label, scores.order, DEPTH), held.user).interval(0, 1),
        "log_loss": None if chance is None else mean(log_losses(label, chance), user).interval(0),
        "calibration": None if chance is None else _calibration(label, chance, user),
    }


def _at_rate(chance: Array, rate: float) -> Array:
    """The odds times the one factor that gives this mean. In sampled lists the rate is a result of the sampling."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    logits = logit(np.clip(chance, 1e-12, 1 - 1e-12))
    return np.asarray(expit(logits + brentq(lambda shift: expit(logits + shift).mean() - rate, -60, 60)))


def _calibration(label: Array, chance: Array, user: Array) -> dict[str, Any]:
    def rates(rows: Array) -> dict[str, Any]:
        return {
            "predicted": float(chance[rows].mean()),
            "observed": mean(label[rows], user[rows]).interval(0, 1),
            "ratio": ratio(chance[rows], label[rows], user[rows]).interval(0),
        }

    order = np.argsort(chance, kind="stable")
    return {**rates(order), "fifths": [rates(rows) for rows in np.array_split(order, FIFTHS) if len(rows)]}


def _of_items(held: HeldOut, name: str, kind: Array, rankers: Mapping[str, Scores]) -> dict[str, Any]:
    """The chosen items of one kind, against all that their lists passed over."""
    label = held.lists.label
    rows = kind | (label == 0)
    offsets = offsets_of(np.bincount(held.request[rows], minlength=len(held.lists)))
    return _slice(held, name, {key: list_aucs(offsets, label[rows], one.order[rows]) for key, one in rankers.items()})


def _slice(held: HeldOut, name: str, aucs: Mapping[str, Array]) -> dict[str, Any]:
    """Each ranker's GAUC, and the first one's lead over each of the others."""
    first, *others = aucs
    gaucs = {key: mean(values, held.user) for key, values in aucs.items()}
    return {
        "slice": name,
        "lists": int(np.isfinite(aucs[first]).sum()),
        "gauc": {key: gauc.interval(0, 1) for key, gauc in gaucs.items()},
        "lead": {key: (gaucs[first] - gaucs[key]).interval(-1, 1) for key in others},
    }
