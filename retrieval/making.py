"""Making a build from a log: Algorithm 1, then the statistics."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..events.catalogue import members
from ..events.log import Events, Log
from ..events.moments import ends_before
from ..events.schema import DAY
from ..events.vocabulary import Vocabulary
from ..storage.arrays import Array, blocks, sparse
from ..storage.executor import in_shards, in_threads
from ..storage.hashing import hash_texts, mix
from ..storage.progress import step
from .build import Build, Spaces
from .centers import Centers, find_centers
from .embedding import EmbeddingSettings, embed, extend
from .factors import factorize
from .global_graph import GlobalGraph, global_graph
from .local_graph import LocalGraphs, local_graphs
from .settings import RetrievalSettings
from .statistics import statistics

SHARD = 200_000  # events, or nodes, of the users in one piece of work
ITEM_RANK = 64
CATEGORY_RANK = 32


@dataclass(frozen=True)
class Recipe:
    """Besides the events, all that a build is a function of."""

    retrieval: RetrievalSettings
    embedding: EmbeddingSettings
    history_days: float | None
    seed: int

    def spans(self, log: Log, users: Array, until: Array) -> tuple[Array, Array]:
        """Where the events start and stop that make the users' graphs at these times."""
        start, stop = log.spans(users)
        end = ends_before(log.events.time, start, stop, until)
        if self.history_days is not None:
            start = ends_before(log.events.time, start, end, until - int(self.history_days * DAY))
        return start, end

    def seeds(self, log: Log, users: Array) -> Array:
        return mix(hash_texts(log.users.ids.gather(users)), np.full(len(users), self.seed)).astype(np.uint32)


class Kept(NamedTuple):
    """What a later build takes over from an earlier one, which need not stay in memory for it."""

    items: Vocabulary
    vectors: Array
    placed: Array  # whether each item, and then the unknown one, was in any graph
    users: Vocabulary
    events: Array  # how many each user, and then the unknown one, had
    centers: Centers

    @staticmethod
    def of(build: Build) -> "Kept":
        log, placed = build.log, np.zeros(build.log.n_items + 1, np.bool_)
        placed[build.graphs.item] = True
        events = np.append(np.diff(log.offsets), 0)
        return Kept(log.catalogue.items, build.vectors, placed, log.users, events, build.centers)


def make_build(log: Log, recipe: Recipe, kept: Kept | None = None) -> Build:
    """A full build, or one that keeps what the same recipe made from part of this log."""
    users = np.arange(len(log.users))
    with step("Linking graphs"):
        start, end = recipe.spans(log, users, np.full(len(users), log.end + 1))
        shards = [(start[rows], end[rows]) for rows in blocks(log.offsets, SHARD)]
        graphs = LocalGraphs.stacked(in_shards(partial(_shard_graphs, log.events), shards))
        transitions = global_graph(graphs, log.n_items)
    with step("Embedding items"):
        vectors = _vectors(log, transitions, recipe, kept)
    with step("Finding center nodes"):
        centers = _centers(log, graphs, vectors, recipe, kept)
    with step("Counting statistics"):
        stats = statistics(log, graphs)
        factors = in_threads(lambda make: make(log, graphs, recipe.seed), [_item_factors, _category_factors])
    return Build(log, log.end, transitions, graphs, centers, Spaces(vectors, *factors), stats)


def _shard_graphs(events: Events, spans: tuple[Array, Array]) -> LocalGraphs:
    return local_graphs(events, *spans)


def _shard_centers(vectors: Array, settings: RetrievalSettings, shard: tuple[LocalGraphs, Array]) -> Centers:
    graphs, seeds = shard
    return find_centers(graphs, vectors, seeds, settings)


def _vectors(log: Log, transitions: GlobalGraph, recipe: Recipe, kept: Kept | None) -> Array:
    category, n_categories = log.catalogue.category[:-1], len(log.catalogue.categories)
    if kept is None:
        return embed(transitions, category, n_categories, recipe.embedding, recipe.seed)
    old = kept.items.numbers(log.catalogue.items.ids)
    return extend(kept.vectors[old], kept.placed[old], transitions, category, n_categories)


def _centers(log: Log, graphs: LocalGraphs, vectors: Array, recipe: Recipe, kept: Kept | None) -> Centers:
    def found(users: Array, theirs: LocalGraphs) -> Centers:
        seeds = recipe.seeds(log, users)
        shards = [(theirs.part(rows), seeds[rows]) for rows in blocks(theirs.offsets, SHARD)]
        parts = in_shards(partial(_shard_centers, vectors, recipe.retrieval), shards)
        return Centers._make(map(np.concatenate, zip(*parts, strict=True)))

    # A window moves for every user, touched or not.
    if kept is None or recipe.history_days is not None:
        return found(np.arange(len(log.users)), graphs)
    old = kept.users.numbers(log.users.ids)
    touched = np.flatnonzero(np.diff(log.offsets) != kept.events[old])
    centers = kept.centers.take(old)
    centers.put(touched, found(touched, graphs.take(touched)))
    return centers


def _item_factors(log: Log, graphs: LocalGraphs, seed: int) -> Array:
    return factorize(sparse(graphs.offsets, graphs.item, np.log2(1 + graphs.count), log.n_items), ITEM_RANK, seed)


def _category_factors(log: Log, graphs: LocalGraphs, seed: int) -> Array:
    chosen = sparse(graphs.offsets, graphs.item, np.ones(len(graphs.item), np.float32), log.n_items)
    items = chosen @ members(log.catalogue.category[:-1], len(log.catalogue.categories))[:-1].T
    items.sort_indices()
    items.data = np.log2(1 + items.data, dtype=np.float64)
    return factorize(items, CATEGORY_RANK, seed)
