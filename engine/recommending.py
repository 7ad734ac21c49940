"""`Engine.recommend` for one request, through Cypher, and `Engine.recommend_batch` for many, through arrays."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack
from uuid import uuid4

import numpy as np
import polars as pl

from ..events.requests import read_requests
from ..retrieval.rules import Filters, warn_of_unknown
from ..storage.errors import UserError
from ..storage.progress import step
from ..storage.threads import in_threads
from .context import Context, as_id, request_row, request_rows
from .present import Present
from .ranking import _is_backtest
from .reader import Reader
from .training import model_of

if TYPE_CHECKING:
    from ..ranker.model import Model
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
    row = request_row(user, context, reader.settings.events.time_zone)
    present = reader.present()
    name, model = model_of(reader)
    if _is_backtest(present, model, row).all() and model.until is not None:
        present = reader.present_before(model.until)
    warn_of_unknown(present.catalogue, filters)
    recommender, moment = _recommender(reader, present, model), present.moments(row)
    lists = recommender.lists(moment, filters, n, stored=True)
    items = recommender.described(lists)
    answer = {"request": request or uuid4().hex, "model": name, "variant": None, "calibrated": False}
    answer |= present.describe(row, moment)
    if explain:
        from .reasons import reasons

        items = [
            one | {"explanation": why} for one, why in zip(items, reasons(recommender, moment, lists), strict=True)
        ]
    if why_not is not None:
        from .why_not import dropped_at

        return {**answer, "items": items, "why_not": dropped_at(recommender, moment, lists, as_id(why_not))}
    return {**answer, "items": items}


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
    present, model = reader.present(), model_of(reader)[1]
    warn_of_unknown(present.catalogue, filters)
    backtest = pl.Series(_is_backtest(present, model, rows))
    with step(f"Recommending for {len(rows):,} users"):
        parts = _batch(reader, present, model, rows.filter(~backtest), filters, n)
        if backtest.any() and model.until is not None:
            parts += _batch(reader, reader.present_before(model.until), model, rows.filter(backtest), filters, n)
    schema = {"user": pl.String, "item": pl.String, "score": pl.Float64, "source": pl.String, "row": pl.UInt32}
    lists = pl.concat([pl.DataFrame(schema=schema), *parts]).sort("row", maintain_order=True)
    return lists.drop("row") if rows["user"].is_unique().all() else lists


def _batch(
    reader: Reader, present: Present, model: "Model", rows: pl.DataFrame, filters: Filters, n: int
) -> list[pl.DataFrame]:
    recommender = _recommender(reader, present, model)
    size = max(1, SHARD_ROWS // max(reader.settings.funnel.candidates, 2 * n))

    def shard(first: int) -> pl.DataFrame:
        part = rows.slice(first, size)
        lists = recommender.lists(present.moments(part), filters, n, stored=False)
        items = lists.items
        return part[items.row].select(
            "user",
            item=present.catalogue.items.ids.gather(items.item),
            score=pl.Series(items.score.astype(np.float64)),
            source=pl.Series(lists.candidates.sources(items), dtype=pl.String),
            row="row",
        )

    return in_threads(shard, range(0, len(rows), size))


def _recommender(reader: Reader, present: Present, model: "Model") -> "Recommender":
    from .recommender import Recommender

    if model.second is None:
        raise UserError("The current model has no second head, which `recommend` needs. Run `glsm train`.")
    return Recommender(present, model, model.second, reader.settings.funnel)


def _filters(n: int, new_only: bool, category: Ids, max_km: float | None, exclude: Ids, only: Ids) -> Filters:
    if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_LENGTH:
        raise UserError(f"n is a whole number from 1 to {MAX_LENGTH:,}, not {n!r}.")

    def ids(given: Ids) -> list[str] | None:
        return None if given is None else [as_id(one) for one in ([given] if isinstance(given, str | int) else given)]

    return Filters(bool(new_only), ids(category), max_km, ids(exclude) or (), ids(only))
