"""One step along `NEXT`, from the user's centers and latest items."""

import numpy as np

from ...storage.arrays import offsets_of
from ..scored import Scored
from .interface import Asking, Reach, Source, Tables, Trigger

CENTERS = 5
LATEST = 10
SUCCESSORS = 30
CENTER_WEIGHT = 0.3  # beside 1 for the latest item, 1/2 for the one before, and so on


def fit(source: Source) -> Tables | None:
    graph = source.build.next
    counts = Scored(graph.offsets, graph.target, graph.count.astype(np.float32))
    return counts.blockwise(lambda part, _: part.best(SUCCESSORS).shares()).named("next") if len(graph.target) else None


def propose(asking: Asking, tables: Tables) -> Reach:
    build, habits = asking.build, asking.habits
    latest = habits.scored(habits.latest * ~habits.disliked).best(LATEST)
    known = np.flatnonzero(asking.moments.user >= 0)
    node = build.centers.node[asking.moments.user[known], :CENTERS]
    row = known[np.nonzero(node >= 0)[0]]
    centers = build.graphs.item[build.graphs.offsets[asking.moments.user[row]] + node[node >= 0]]
    seeds = Scored.grouped(
        np.concatenate([latest.row, row]),
        np.concatenate([latest.item, centers]),
        np.concatenate([1 / (1 + latest.place), np.full(len(row), CENTER_WEIGHT)]),
        len(asking),
    )
    # A center may be newer than a moment in the past, or disliked since the build.
    seeds = seeds.where((seeds.item < build.log.n_items) & (seeds.find(asking.liked) >= 0))
    stored = _from_store(asking, seeds) if len(seeds.item) else None
    return Reach(seeds, Scored.read(tables, "next")) if stored is None else Reach(stored.scores())


def _from_store(asking: Asking, seeds: Scored) -> Reach | None:
    """The same step by Cypher: a table with a row for each seed. None where no store can answer for this build."""
    items = asking.build.log.catalogue.items
    ids = items.names(seeds.item)
    answer = asking.successors(sorted(set(ids)), SUCCESSORS) if asking.successors else None
    if answer is None:
        return None
    rows = [answer.get(name, {}) for name in ids]
    table = Scored(
        offsets_of(np.array([len(row) for row in rows])),
        items.numbers([name for row in rows for name in row]),
        np.array([count for row in rows for count in row.values()], np.float32),
    )
    return Reach(Scored(seeds.offsets, np.arange(len(ids), dtype=np.int32), seeds.score), table.best().shares())


TRIGGER = Trigger(
    reason="often chosen next",
    needs="users who went from one item to another",
    fit=fit,
    propose=propose,
    from_items=True,
)
