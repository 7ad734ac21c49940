"""`Engine.explain`: what was served for a request, what became of it, and the same request answered again."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from ..events.requests import format_time
from ..events.store import Mark
from ..retrieval.rules import Filters
from ..retrieval.triggers.settings import FunnelSettings
from ..storage.errors import UserError
from .built import Built
from .calls import Arm, Call
from .context import as_id
from .corrections import Head
from .labels import labels_of, reactions_to
from .present import Present
from .ranking import ranked
from .reader import Reader
from .recommending import recommended
from .served import ServedList

SAME = 1e-6  # sums in another order may move a score this much
DESCRIBED, NOTABLE = 20, 4  # items of a ranking, and features of each


def explain(reader: Reader, request: str, user: str | None = None) -> dict[str, Any]:
    """A logged answer with its labels, replayed on the build, model, checkpoint and events that it had then.

    `user` tells apart the lists of several users that share a request id.
    """
    reader.require()
    request, zone = as_id(request), reader.settings.events.time_zone
    lists = reader.served.lists("request = ?1 AND user = coalesce(?2, user)", [request, user and as_id(user)])
    if lists.is_empty():
        raise UserError(
            f"Request {request!r} is not in the served log. That holds the answers of `glsm serve`, and of Python "
            f"calls with a request id, for up to {reader.settings.serving.retention_days:g} days."
        )
    if lists["user"].n_unique() > 1:
        raise UserError(f"{lists['user'].n_unique():,} users were served under request {request!r}. Add --user.")
    number = lists["number"][-1]
    one = reader.served.get([number])[number]
    items = [
        {"item": item, "score": score, "model_score": base}
        for item, score, base in zip(one.items, one.scores.tolist(), one.base.tolist(), strict=True)
    ]
    for item, source in zip(items, one.call.get("sources", ()), strict=False):
        item["source"] = source
    _add_outcomes(reader, one, number, items)
    context = {name: value for name, value in one.call["fields"].items() if name != "user"}
    return {
        **{name: getattr(one, name) for name in ("request", "user", "route", "build", "model", "checkpoint")},
        "variant": one.variant or None,
        "served": format_time(one.logged, zone),
        "last_event": one.call["mark"]["live"],
        "degraded": one.call["degraded"],
        "context": context | {"time": format_time(one.time, zone)},
        "filters": one.call.get("filters"),
        "replay": _add_replay(reader, one, items),
        "items": items,
    }


def _add_outcomes(reader: Reader, one: ServedList, number: int, items: list[dict[str, Any]]) -> None:
    lists = reader.served.lists("user = ? AND number >= ?", [one.user, number])
    reactions = reactions_to(reader, lists)[0].filter(number=number)
    for item in items:
        item |= {"outcome": None, "label": None}
    for row in reactions.iter_rows(named=True):
        outcomes = (name for name in ("ordered", "clicked", "disliked", "shown") if row[name])
        items[row["place"]]["outcome"] = next(outcomes, None)
    for place, label in labels_of(lists, reactions).select("place", "label").iter_rows():
        items[place]["label"] = int(label)


def _add_replay(reader: Reader, one: ServedList, items: list[dict[str, Any]]) -> dict[str, Any]:
    mark = Mark.from_json(one.call["mark"])
    if not reader.store.mark().extends(mark) or one.build not in reader.builds.names():
        return {"same": None, "reason": "Its build is gone, because users or inputs have been erased since."}
    head, built = Head(one.model, one.route), Built(reader, one.build)
    if not mark.extends(built.mark):
        return {"same": None, "reason": "It was served while users or inputs were being erased."}
    present = replace(Present.of(built), stored=False).advanced(reader.store, mark)
    checkpoint = reader.checkpoints.read(head, one.checkpoint) if one.checkpoint else None
    funnel = FunnelSettings.model_validate_json(json.dumps(one.call.get("funnel", {})))
    arm = Arm(one.variant, funnel, head, reader.model(one.model), checkpoint)
    call = Call.of(reader, None, one.call["fields"], arm, present)
    if one.route == "rank":
        answer, _ = ranked(call, one.items)
        _add_features(call, items[:DESCRIBED])
    else:
        answer, _ = recommended(call, Filters(**one.call["filters"]), one.call["n"], True, None)
    again = {item["item"]: item for item in answer["items"]}
    gap = 0.0
    for item in items:
        replayed = again.get(item["item"], {})
        item |= {name: replayed[name] for name in ("title", "category", "tags", "explanation") if name in replayed}
        item["replayed_score"] = replayed.get("score")
        gap = max(gap, abs(item["score"] - replayed.get("score", 0)))
    return {"same": gap <= SAME and len(again) == len(items), "largest_difference": gap}


def _add_features(call: Call, items: list[dict[str, Any]]) -> None:
    """The features in which each item lay furthest from the candidates that the model learned from."""
    present, model = call.present, call.arm.model
    numbers = present.catalogue.items.numbers([item["item"] for item in items])
    if len(numbers):
        found, offsets = present.expansion(call.moment, model.hops), np.array([0, len(numbers)])
        scaled = model.encode(present.build, present.catalogue, call.moment, offsets, numbers, found).inputs.features
        names = model.encoding.candidate.table["name"].to_list()
        for item, row in zip(items, scaled[:, : len(names)], strict=True):
            item["features"] = {names[k]: float(row[k]) for k in np.argsort(-np.abs(row), kind="stable")[:NOTABLE]}
