"""node2vec (Grover and Leskovec 2016): biased walks along `NEXT`, then skip-gram."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel
from .global_graph import GlobalGraph

TOKENS_PER_ITEM = (6, 300)  # the least that a large graph gets, and the most that a small one needs
MAX_TOKENS = 30_000_000


def walks(graph: GlobalGraph, tokens: int, length: int, p: float, q: float, seed: int) -> Array:
    """Walks [walks, length] of about `tokens` steps in all, padded with -1 after a dead end."""
    degree = np.diff(graph.offsets)
    sources = np.flatnonzero(degree)
    least, most = (share * len(sources) for share in TOKENS_PER_ITEM)
    count = max(1, min(max(tokens, min(least, MAX_TOKENS)), most) // length)
    # Every item starts as many walks as any other, give or take one, so rare items are learned too.
    random = np.random.default_rng(seed)
    starts = random.permutation(np.resize(random.permutation(sources), count))
    return walk_from(graph.offsets, graph.target, np.cumsum(graph.count, dtype=np.int64), starts, length, p, q, seed)


@kernel
def walk_from(
    offsets: Array, target: Array, running: Array, starts: Array, length: int, p: float, q: float, seed: int
) -> Array:
    """`running` is the cumulative sum of edge counts. Rejection applies the bias, so no table of edge pairs is made."""
    np.random.seed(seed)
    paths = np.full((len(starts), length), -1, np.int32)
    for row in range(len(starts)):
        before, here = -1, starts[row]
        paths[row, 0] = here
        for step in range(1, length):
            first, last = offsets[here], offsets[here + 1]
            if first == last:
                break
            base = running[first - 1] if first else 0
            while True:
                draw = np.random.randint(base, running[last - 1])
                there = target[first + np.searchsorted(running[first:last], draw, side="right")]
                if before < 0 or last - first == 1 or (p == 1 and q == 1):
                    break
                near = target[offsets[before] : offsets[before + 1]]
                linked = near[min(np.searchsorted(near, there), len(near) - 1)] == there
                bias = 1 / p if there == before else 1.0 if linked else 1 / q
                if np.random.random() * max(1.0, 1 / p, 1 / q) < bias:
                    break
            paths[row, step] = there
            before, here = here, there
    return paths


@dataclass(frozen=True)
class _Sentences:
    paths: Array

    def __iter__(self) -> Iterator[list[int]]:
        for first in range(0, len(self.paths), 4096):
            block = self.paths[first : first + 4096]
            for path, size in zip(block.tolist(), (block >= 0).sum(1).tolist(), strict=True):
                yield path[:size]


def skip_gram(paths: Array, n_items: int, size: int, window: int, seed: int, one_thread: bool) -> tuple[Array, Array]:
    """Vectors [items, size], and which items were on a walk."""
    from gensim.models import Word2Vec

    visits = np.bincount(paths[paths >= 0], minlength=n_items)
    seen = np.flatnonzero(visits)
    workers = 1 if one_thread else os.cpu_count() or 1
    # One pass at a high rate: fresh walks teach more than a second look at the same ones.
    model = Word2Vec(
        vector_size=size, window=window, sg=1, negative=4, alpha=0.1, min_count=1, sample=0, workers=workers, seed=seed
    )
    model.build_vocab_from_freq(dict(zip(seen.tolist(), visits[seen].tolist(), strict=True)))
    model.train(_Sentences(paths), total_examples=len(paths), epochs=1)
    # Input plus output vectors make items that follow each other alike, not only those with like neighbours.
    learned = model.wv.vectors + model.syn1neg
    vectors = np.zeros((n_items, size), np.float32)
    vectors[model.wv.index_to_key] = learned - learned.mean(0)
    return vectors, visits > 0
