"""Item embeddings from the global graph (GLSM §3.2.1), and the placing of items that training did not reach."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..events.catalogue import members
from ..storage.arrays import Array
from ..storage.settings import Section
from .global_graph import GlobalGraph

CATEGORY_PULL = 0.5  # a placed item counts its category as this many edges


class EmbeddingSettings(Section):
    method: Literal["node2vec", "graphsage"] = Field("node2vec", description="How item embeddings are learned.")
    size: int = Field(32, ge=2, le=512, description="Dimensions of an embedding.")
    p: float = Field(1.0, ge=0.01, le=100, description="node2vec: a larger p makes a walk step back less often.")
    q: float = Field(1.0, ge=0.01, le=100, description="node2vec: a larger q keeps a walk nearer to its start.")
    walk_length: int = Field(12, ge=2, le=200, description="node2vec: most items in a walk.")
    window: int = Field(3, ge=1, le=20, description="node2vec: skip-gram's window.")
    tokens: int = Field(1_000_000, ge=1000, description="node2vec: most walk steps, unless the graph needs more.")
    neighbors: int = Field(8, ge=1, le=64, description="GraphSAGE: neighbours sampled for a node in each layer.")
    steps: int = Field(300, ge=1, description="GraphSAGE: training steps.")
    max_items: int = Field(
        1_000_000, ge=2, description="node2vec: the busiest items, which it trains. Their neighbours place the rest."
    )
    threads_above: int = Field(
        1_000_000, ge=0, description="Items above which node2vec uses every core, and no longer repeats exactly."
    )


def repeatable(graph: GlobalGraph, settings: EmbeddingSettings) -> bool:
    """Whether `embed` gives the same vectors every time."""
    return settings.method == "graphsage" or min(len(graph.offsets) - 1, settings.max_items) <= settings.threads_above


def embed(graph: GlobalGraph, category: Array, n_categories: int, settings: EmbeddingSettings, seed: int) -> Array:
    """Unit rows [items + categories + 1, size]: the items, the categories, then zeros for the unknown."""
    if not len(graph.target):
        return np.zeros((len(category) + n_categories + 1, settings.size), np.float32)
    if settings.method == "graphsage":
        from .graphsage import graphsage

        rows = graphsage(
            undirected(graph), category, n_categories, settings.size, settings.neighbors, settings.steps, seed
        )
        return _unit(np.vstack([rows, np.zeros((1, settings.size), np.float32)]))

    from .node2vec import skip_gram, walks

    paths = walks(
        _busiest(graph, settings.max_items), settings.tokens, settings.walk_length, settings.p, settings.q, seed
    )
    vectors, known = skip_gram(paths, len(category), settings.size, settings.window, seed, repeatable(graph, settings))
    return extend(_unit(vectors), known, graph, category, n_categories)


def _busiest(graph: GlobalGraph, most: int) -> GlobalGraph:
    """The edges among the `most` items that have most transitions; all edges, if those items share none."""
    if len(graph.offsets) - 1 <= most:
        return graph
    matrix = graph.matrix()
    busy = np.zeros(matrix.shape[0], np.bool_)
    busy[np.argsort(-(matrix.sum(0) + matrix.sum(1)), kind="stable")[:most]] = True
    kept = np.flatnonzero(busy.repeat(np.diff(graph.offsets)) & busy[graph.target])
    return (
        GlobalGraph(np.searchsorted(kept, graph.offsets), graph.target[kept], graph.count[kept]) if len(kept) else graph
    )


def extend(vectors: Array, known: Array, graph: GlobalGraph, category: Array, n_categories: int) -> Array:
    """As `embed`, keeping the `known` rows of `vectors` [items, size]. Neighbours and category place the others."""
    items = np.where(known[:, None], vectors, 0).astype(np.float32)
    filing, missing = members(category, n_categories), np.flatnonzero(~known)
    if len(missing):
        prior = CATEGORY_PULL * _unit(filing @ items)[category[missing]]
        directed = graph.matrix()
        links = (directed[missing] + directed[:, missing].T).astype(np.float32).tocsr()
        for _ in range(2):  # the second round reaches items whose neighbours are all new too
            items[missing] = _unit(links @ items + prior)
    categories = _unit(filing @ items)
    if len(missing):
        lonely = missing[np.diff(links.indptr) == 0]
        items[lonely] = categories[category[lonely]]
    return np.vstack([items, categories])


def undirected(graph: GlobalGraph) -> Any:
    """The graph as a sparse matrix, with each edge both ways."""
    directed = graph.matrix().astype(np.float32)
    return (directed + directed.T).tocsr()


def _unit(rows: Array) -> Array:
    return np.ascontiguousarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12), np.float32)
