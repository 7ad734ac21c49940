"""Making a build from a log: Algorithm 1, then the statistics."""

from dataclasses import dataclass

import numpy as np

from ..events.log import Log
from ..events.moments import ends_before
from ..events.schema import DAY
from ..storage.arrays import Array, groups_of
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

ITEM_RANK = 64
CATEGORY_RANK = 32


@dataclass(frozen=True)
class Recipe:
    """Besides the events, all that a build is a function of."""

    retrieval: RetrievalSettings
    embedding: EmbeddingSettings
    history_days: float | None
    seed: int

    def graphs(self, log: Log, users: Array, until: Array) -> LocalGraphs:
        """The users' local graphs from their events before these times."""
        start, stop = log.spans(users)
        end = ends_before(log.events.time, start, stop, until)
        if self.history_days is not None:
            start = ends_before(log.events.time, start, end, until - int(self.history_days * DAY))
        return local_graphs(log.events, start, end)

    def centers(self, log: Log, users: Array, graphs: LocalGraphs, vectors: Array) -> Centers:
        seeds = mix(hash_texts(log.users.ids.gather(users)), np.full(len(users), self.seed)).astype(np.uint32)
        return find_centers(graphs, vectors, seeds, self.retrieval)


def make_build(log: Log, recipe: Recipe, previous: Build | None = None) -> Build:
    """A full build or, given one made by the same recipe from part of this log, one that keeps its vectors."""
    users = np.arange(len(log.users))
    with step("Linking graphs"):
        graphs = recipe.graphs(log, users, np.full(len(users), log.end + 1))
        transitions = global_graph(graphs, log.n_items)
    with step("Embedding items"):
        vectors = _vectors(log, transitions, recipe, previous)
    with step("Finding center nodes"):
        centers = _centers(log, graphs, vectors, recipe, previous)
    with step("Counting statistics"):
        spaces = Spaces(vectors, *_factors(log, graphs, recipe.seed))
        return Build(log, log.end, transitions, graphs, centers, spaces, statistics(log, graphs))


def _vectors(log: Log, transitions: GlobalGraph, recipe: Recipe, previous: Build | None) -> Array:
    category, n_categories = log.catalogue.category[:-1], len(log.catalogue.categories)
    if previous is None:
        return embed(transitions, category, n_categories, recipe.embedding, recipe.seed)
    old = previous.log.catalogue.items.numbers(log.catalogue.items.ids)
    had_node = np.bincount(previous.graphs.item, minlength=previous.log.n_items + 1) > 0
    return extend(previous.vectors[old], had_node[old], transitions, category, n_categories)


def _centers(log: Log, graphs: LocalGraphs, vectors: Array, recipe: Recipe, previous: Build | None) -> Centers:
    users = np.arange(len(log.users))
    # A window moves for every user, touched or not.
    if previous is None or recipe.history_days is not None:
        return recipe.centers(log, users, graphs, vectors)
    old = previous.log.users.numbers(log.users.ids)
    touched = np.flatnonzero(np.diff(log.offsets) != np.append(np.diff(previous.log.offsets), 0)[old])
    centers = previous.centers.take(old)
    centers.put(touched, recipe.centers(log, touched, graphs.take(touched), vectors))
    return centers


def _factors(log: Log, graphs: LocalGraphs, seed: int) -> tuple[Array, Array]:
    user, n_users, n_categories = groups_of(graphs.offsets), len(log.users), len(log.catalogue.categories)
    by_item = factorize(user, graphs.item, np.log2(1 + graphs.count), (n_users, log.n_items), ITEM_RANK, seed)
    category = log.catalogue.category[graphs.item]
    pairs, items = np.unique((user.astype(np.int64) << 32 | category)[category >= 0], return_counts=True)
    shape = (n_users, n_categories)
    return by_item, factorize(pairs >> 32, pairs & 0xFFFFFFFF, np.log2(1 + items), shape, CATEGORY_RANK, seed)
