"""`Engine.recommend` for one request, through Cypher, and `Engine.recommend_batch` for many, through arrays."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from ..events.requests import read_requests
from ..retrieval.rules import Filters, warn_of_unknown
from ..storage.arrays import Array
from ..storage.errors import UserError
from ..storage.executor import in_shards
from ..storage.progress import step
from .calls import Arm, Call, Corrector, groups, log_answer, open_call
from .context import Context, as_id, request_rows
from .present import Present
from .reader import Reader
from .snapshot import Snapshot
from .trace import stage, tracing

if TYPE_CHECKING:
    from .recommender import Recommender

MAX_LENGTH = 10_000
SHARD_ROWS = 25_000  # candidates
Ids = str | Iterable[str] | None


def recommend(
    reader: Reader,
    user: str,
    n: int = 20,
    *,
    new_only: bool = False,
    category: Ids = None,
    max_km: float | None = None,
    exclude: Ids = None,
    only: Ids = None,
    explain: bool = False,
    why_not: str | None = None,
    request: str | None = None,
    **context: Unpack[Context],
) -> dict[str, Any]:
    """The best min(n, eligible) items of the whole catalogue, best first.

    `explain` adds each item's reasons. `why_not` adds the stage at which that item was dropped.
    """
    filters = _filters(n, new_only, category, max_km, exclude, only)
    with tracing():
        call = open_call(reader, "recommend", user, request, context)
        warn_of_unknown(call.present.catalogue, filters)
        answer, rows = recommended(call, filters, n, explain, why_not)
        if call.request:
            funnel = call.arm.funnel.model_dump(exclude_unset=True)
            sources = [one["source"] for one in answer["items"]]
            asked = {"n": int(n), "filters": asdict(filters), "funnel": funnel, "sources": sources}
            log_answer(reader, call, answer, rows, asked)
    return answer


def recommended(
    call: Call, filters: Filters, n: int, explain: bool, why_not: str | None
) -> tuple[dict[str, Any], Array]:
    """The answer, and the place among the scored candidates of each of its items."""
    recommender, moment = _recommender(call.present, call.arm), call.moment
    call.present.prefetch(moment, call.arm.model.hops)
    with stage("ranking"):
        lists = recommender.lists(call.correct, filters, n)
        answer = call.answer(False, recommender.described(lists))
    recommender = _recommender(call.present.snapshot(), call.arm)  # reasons ask nothing more of the graph store
    if explain:
        from .reasons import reasons

        for one, why in zip(answer["items"], reasons(recommender, moment, lists), strict=True):
            one["explanation"] = why
    if why_not is not None:
        from .why_not import dropped_at

        answer["why_not"] = dropped_at(recommender, moment, lists, as_id(why_not))
    return answer, lists.items.find(lists.candidates.items)


def recommend_batch(
    reader: Reader,
    users: Any,
    n: int = 20,
    *,
    new_only: bool = False,
    category: Ids = None,
    max_km: float | None = None,
    exclude: Ids = None,
    only: Ids = None,
    **context: Unpack[Context],
) -> pl.DataFrame:
    """A list for each row of a file or frame of user and any context. Returns user, item, score and source.

    Rows that repeat get one list. Where a user is there in several contexts, a column `row` tells their lists apart.
    """
    reader.require()
    filters = _filters(n, new_only, category, max_km, exclude, only)
    table = read_requests(users, ["user"], reader.settings.events)
    rows = request_rows(table, context, reader.settings.events.time_zone)
    rows = rows.with_row_index("row", 1).unique(rows.columns, keep="first", maintain_order=True)
    warn_of_unknown(reader.present().catalogue, filters)
    parts = []
    for arm, present, among in groups(reader, rows, "recommend"):
        with step(f"Recommending for {among.sum():,} users"):
            parts += _batch(present, arm, rows.filter(pl.Series(among)), filters, n)
    schema = {"user": pl.String, "item": pl.String, "score": pl.Float64, "source": pl.String, "row": pl.UInt32}
    lists = pl.concat([pl.DataFrame(schema=schema), *parts]).sort("row", maintain_order=True)
    return lists.drop("row") if rows["user"].is_unique().all() else lists


def _batch(present: Present, arm: Arm, rows: pl.DataFrame, filters: Filters, n: int) -> list[pl.DataFrame]:
    snapshot, moments = present.snapshot(), present.moments(rows)
    recommender = _recommender(snapshot, arm)
    size = max(1, SHARD_ROWS // max(arm.funnel.candidates, 2 * n))

    def shard(first: int) -> pl.DataFrame:
        part = rows.slice(first, size)
        correct = Corrector(arm.checkpoint, snapshot, part, moments.take(slice(first, first + size)))
        lists = recommender.lists(correct, filters, n)
        items = lists.items
        return part[items.row].select(
            "user",
            item=snapshot.catalogue.items.ids.gather(items.item),
            score=pl.Series(items.score.astype(np.float64)),
            source=pl.Series(lists.candidates.sources(items), dtype=pl.String),
            row="row",
        )

    return in_shards(shard, range(0, len(rows), size))


def _recommender(present: Snapshot, arm: Arm) -> "Recommender":
    from .recommender import Recommender

    if arm.model.second is None:
        raise UserError("The current model has no second head, which `recommend` needs. Run `glsm train`.")
    return Recommender(present, arm.model, arm.model.second, arm.funnel)


def _filters(n: int, new_only: bool, category: Ids, max_km: float | None, exclude: Ids, only: Ids) -> Filters:
    if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_LENGTH:
        raise UserError(f"n is a whole number from 1 to {MAX_LENGTH:,}, not {n!r}.")

    def ids(given: Ids) -> list[str] | None:
        return None if given is None else [as_id(one) for one in ([given] if isinstance(given, str | int) else given)]

    return Filters(bool(new_only), ids(category), max_km, ids(exclude) or (), ids(only))
