"""`Engine.rank` for one request, through Cypher, and `Engine.rank_requests` for many, through the array kernel."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack
from uuid import uuid4

import numpy as np
import polars as pl

from ..events.requests import read_requests
from ..storage.arrays import Array, offsets_of
from ..storage.errors import UserError
from ..storage.progress import step
from ..storage.threads import in_threads
from .context import COLUMNS, Context, as_id, request_row, request_rows
from .present import Present
from .reader import Reader
from .training import model_of

if TYPE_CHECKING:
    from ..ranker.model import Model

MAX_CANDIDATES = 100_000
PIECE = 4096  # a longer request is scored in pieces, which changes no score
SHARD_REQUESTS, SHARD_ROWS = 512, 32_768


def rank(
    reader: Reader, user: str, items: Iterable[str], *, request: str | None = None, **context: Unpack[Context]
) -> dict[str, Any]:
    """A score for each of the items, best first."""
    ids = list(dict.fromkeys(map(as_id, [items] if isinstance(items, str) else items)))
    if len(ids) > MAX_CANDIDATES:
        raise UserError(f"A request holds at most {MAX_CANDIDATES:,} items, not {len(ids):,}. Use `rank --requests`.")
    row = request_row(user, context, reader.settings.events.time_zone)
    present = reader.present()
    name, model = model_of(reader)
    if _is_backtest(present, model, row).all() and model.until is not None:
        present = reader.present_before(model.until)
    moment, numbers, scores = present.moments(row), present.catalogue.items.numbers(ids), np.empty(len(ids))
    for first in range(0, len(ids), PIECE):
        piece = numbers[first : first + PIECE]
        found = present.stored_expansion(moment, piece, model.hops)
        encoded = model.encode(present.build, present.catalogue, moment, np.array([0, len(piece)]), piece, found)
        scores[first : first + PIECE] = model.scores(encoded)
    titles = present.catalogue.titles(numbers)
    scored = sorted(zip((-scores).tolist(), ids, titles, (numbers >= 0).tolist(), strict=True))
    return {
        "request": request or uuid4().hex,
        "model": name,
        "variant": None,
        "calibrated": model.calibrated,
        **present.describe(row, moment),
        "items": [
            {"item": item, "score": -minus, "title": title, "known": known} for minus, item, title, known in scored
        ],
    }


def rank_requests(reader: Reader, requests: Any, **context: Unpack[Context]) -> pl.DataFrame:
    """Score a file or frame of request, user, item and any context. Returns request, item and score, row for row."""
    reader.require()
    table = read_requests(requests, ["request", "user", "item"], reader.settings.events)
    present, model = reader.present(), model_of(reader)[1]
    rows = request_rows(table, context, reader.settings.events.time_zone).with_columns(table["item"])
    backtest, scores = _is_backtest(present, model, rows), np.empty(len(table))
    with step(f"Scoring {len(table):,} rows"):
        scores[~backtest] = _scores(present, model, rows.filter(pl.Series(~backtest)))
        if backtest.any() and model.until is not None:
            scores[backtest] = _scores(reader.present_before(model.until), model, rows.filter(pl.Series(backtest)))
    return table.select("request", "item", score=scores)


def _is_backtest(present: Present, model: "Model", rows: pl.DataFrame) -> Array:
    """Requests whose future the current build has seen. A model trained up to a cut gets a build from that cut."""
    if model.until is None:
        return np.zeros(len(rows), np.bool_)
    return (rows["time"] <= present.build.end).fill_null(False).to_numpy()


def _scores(present: Present, model: "Model", rows: pl.DataFrame) -> Array:
    """Rows that share a user and a context are one request, whatever they are called."""
    context = COLUMNS.names()
    requests = (
        rows.with_row_index("row")
        .with_columns(piece=pl.int_range(pl.len()).over(context) // PIECE)
        .group_by(*context, "piece")
        .agg("row")
        .sort(*context, "piece")
    )
    if requests.is_empty():
        return np.empty(0)
    offsets, order = offsets_of(requests["row"].list.len().to_numpy()), requests["row"].explode().to_numpy()
    moments, items = present.moments(requests), present.catalogue.items.numbers(rows["item"])[order]
    shard = np.arange(len(requests)) // SHARD_REQUESTS + offsets[:-1] // SHARD_ROWS
    bounds = [*np.unique(shard, return_index=True)[1].tolist(), len(requests)]

    def score(k: int) -> Array:
        part, span = moments.take(slice(bounds[k], bounds[k + 1])), offsets[bounds[k] : bounds[k + 1] + 1]
        found, candidates = present.expansion(part, model.hops), items[span[0] : span[-1]]
        return model.scores(model.encode(present.build, present.catalogue, part, span - span[0], candidates, found))

    scores = np.empty(len(rows))
    scores[order] = np.concatenate(in_threads(score, range(len(bounds) - 1)))
    return scores
