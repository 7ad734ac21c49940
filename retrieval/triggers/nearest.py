"""The items whose vectors lie nearest to a user's, by FAISS. Two triggers share it."""

import numpy as np

from ...storage.arrays import Array, sparse
from ..scored import Scored
from .interface import Asking, Reach, Source, Tables

POOL = 20_000  # the hottest items; it bounds the search
FOUND = 400
STEPS = 512


def _rounded(vectors: Array) -> Array:
    """On this grid inner products of unit vectors are exact, so FAISS answers alike alone and in a batch."""
    return np.asarray(np.round(vectors * STEPS) / STEPS, np.float32)


def pool(source: Source, vectors: Array, lean: float) -> Tables | None:
    """The items to search among. Their vectors are scaled by heat to the power `lean`."""
    placed = np.flatnonzero((source.heat > 0) & vectors[: source.log.n_items].any(1))
    items = np.sort(placed[np.argsort(-source.heat[placed], kind="stable")[:POOL]])
    if len(items) < 2:
        return None
    scaled = vectors[items] * source.heat[items, None] ** lean
    return {"items": items.astype(np.int32), "vectors": _rounded(scaled / np.linalg.norm(scaled, axis=1).max())}


def nearest(asking: Asking, tables: Tables, seeds: Scored, vectors: Array) -> Reach:
    """Search with the weighted mean of the seeds' vectors."""
    import faiss

    seeds = seeds.where(seeds.item < asking.build.log.n_items)
    taste = sparse(seeds.offsets, seeds.item, seeds.score, len(vectors)) @ vectors
    taste /= np.maximum(np.linalg.norm(taste, axis=1, keepdims=True), 1e-30)
    k = min(FOUND, len(tables["items"]))
    # Requests and shards already run side by side, and OpenMP's idle threads would spin for longer than this takes.
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    score, found = faiss.knn(_rounded(taste), tables["vectors"], k, faiss.METRIC_INNER_PRODUCT)
    faiss.omp_set_num_threads(threads)
    lists = Scored(np.arange(len(asking) + 1) * k, tables["items"][found.ravel()], score.ravel())
    # Which of the items tied for last place FAISS returns depends on the batch.
    return Reach(lists.where((score > np.maximum(score[:, -1:] * (k == FOUND), 0)).ravel()))
