"""`Engine.rank` for one request, through Cypher, and `Engine.rank_requests` for many, through the array kernel."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from ..events.requests import read_requests
from ..retrieval.expansion import Expansion
from ..storage.arrays import Array, groups_of, offsets_of
from ..storage.errors import UserError
from ..storage.executor import in_shards
from ..storage.progress import step
from .calls import Arm, Call, Corrector, groups, log_answer, open_call
from .context import COLUMNS, Context, as_id, request_rows
from .present import Present
from .reader import Reader
from .trace import stage, tracing

if TYPE_CHECKING:
    from ..ranker.model import Model

MAX_CANDIDATES = 100_000
PIECE = 4096  # a longer request is scored in pieces, which changes no score
SHARD_REQUESTS, SHARD_ROWS = 512, 32_768


def rank(
    reader: Reader, user: str, items: Iterable[str], *, request: str | None = None, **context: Unpack[Context]
) -> dict[str, Any]:
    """A score for each of the items, best first. With a `request` id, the answer goes into the served log."""
    ids = list(dict.fromkeys(map(as_id, [items] if isinstance(items, str) else items)))
    if len(ids) > MAX_CANDIDATES:
        raise UserError(f"A request holds at most {MAX_CANDIDATES:,} items, not {len(ids):,}. Use `rank --requests`.")
    with tracing():
        call = open_call(reader, "rank", user, request, context)
        answer, order = ranked(call, ids)
        log_answer(reader, call, answer, order, {})
    return answer


def ranked(call: Call, ids: list[str]) -> tuple[dict[str, Any], Array]:
    """The answer, and the place among `ids` of each of its items."""
    present, model = call.present, call.arm.model
    numbers, scores = present.catalogue.items.numbers(ids), np.empty(len(ids))
    for first in range(0, len(ids), PIECE):
        piece = numbers[first : first + PIECE]
        found = present.stored_expansion(call.moment, piece, model.hops)
        scores[first : first + PIECE] = _scored(model, call.correct, np.array([0, len(piece)]), piece, found)
    titles, known = present.catalogue.titles(numbers), (numbers >= 0).tolist()
    scored = sorted(zip((-scores).tolist(), ids, range(len(ids)), strict=True))
    items = [{"item": item, "score": -minus, "title": titles[k], "known": known[k]} for minus, item, k in scored]
    return call.answer(model.calibrated, items), np.array([k for _, _, k in scored], np.int64)


def rank_requests(reader: Reader, requests: Any, **context: Unpack[Context]) -> pl.DataFrame:
    """Score a file or frame of request, user, item and any context. Returns request, item and score, row for row."""
    reader.require()
    table = read_requests(requests, ["request", "user", "item"], reader.settings.events)
    rows = request_rows(table, context, reader.settings.events.time_zone).with_columns(table["item"])
    scores = np.empty(len(table))
    for arm, present, among in groups(reader, rows, "rank"):
        with step(f"Scoring {among.sum():,} rows"):
            scores[among] = _scores(present, arm, rows.filter(pl.Series(among)))
    return table.select("request", "item", score=scores)


def _scored(model: "Model", correct: Corrector, offsets: Array, items: Array, found: Expansion) -> Array:
    build, catalogue = correct.present.build, correct.present.catalogue
    with stage("features"):
        inputs = model.featurizer.inputs(build, catalogue, correct.moments, offsets, items, found)
    with stage("model"):
        scores = model.scores(model.encoding.encode(inputs, catalogue, build.log.numbering.scenes))
    return correct(groups_of(offsets), items, inputs.names, inputs.features, scores)


def _scores(present: Present, arm: Arm, rows: pl.DataFrame) -> Array:
    """Rows that share a user and a context are one request, whatever they are called."""
    context = COLUMNS.names()
    requests = (
        rows.with_row_index("row")
        .with_columns(piece=pl.int_range(pl.len()).over(context) // PIECE)
        .group_by(*context, "piece")
        .agg("row")
        .sort(*context, "piece")
    )
    offsets, order = offsets_of(requests["row"].list.len().to_numpy()), requests["row"].explode().to_numpy()
    moments, items = present.moments(requests), present.catalogue.items.numbers(rows["item"])[order]
    shard = np.arange(len(requests)) // SHARD_REQUESTS + offsets[:-1] // SHARD_ROWS
    bounds = [*np.unique(shard, return_index=True)[1].tolist(), len(requests)]
    snapshot = present.snapshot()

    def score(k: int) -> Array:
        part, span = moments.take(slice(bounds[k], bounds[k + 1])), offsets[bounds[k] : bounds[k + 1] + 1]
        correct = Corrector(arm.checkpoint, snapshot, requests[bounds[k] : bounds[k + 1]], part)
        found = snapshot.expansion(part, arm.model.hops)
        return _scored(arm.model, correct, span - span[0], items[span[0] : span[-1]], found)

    scores = np.empty(len(rows))
    scores[order] = np.concatenate(in_shards(score, range(len(bounds) - 1)))
    return scores
