"""SimRank beside NetworkX's, at the cheapest pruning that keeps 90% of each item's exact top 20."""

from time import perf_counter

import networkx as nx
import numpy as np

from glsm.retrieval.triggers.simrank import DECAY, simrank

from .common import chosen, graphs_of, timed

USERS = 600  # NetworkX holds a dense matrix of all nodes


def run(options):
    pairs = chosen(graphs_of(options.data)[0])
    pairs = pairs.take(np.flatnonzero(pairs.sizes)[:USERS])
    items, numbers = np.unique(pairs.item, return_inverse=True)
    pairs, n = pairs._replace(item=numbers.astype(np.int32)), len(items)
    graph = nx.Graph(zip((n + pairs.row).tolist(), pairs.item.tolist(), strict=True))
    start = perf_counter()
    found = nx.simrank_similarity(graph, importance_factor=DECAY)
    theirs = perf_counter() - start
    exact = np.array([[found[a][b] if a != b else 0 for b in range(n)] for a in range(n)])
    bar = np.sort(exact, 1)[:, -20] - 1e-7  # an item that ties with the twentieth counts
    for rounds, keep in ((1, 24), (2, 24), (2, 64), (3, 128), (3, 256), (4, 512), (5, 1024)):
        ours, top = timed(lambda rounds=rounds, keep=keep: simrank(pairs, n, rounds, keep).best(20), 1)
        same = (exact[top.row, top.item] >= bar[top.row]).sum() / (20 * n)
        if same >= 0.9:
            break
    yield "SimRank", ours, theirs, f"{len(graph):,} nodes; {same:.0%} of the top 20; {rounds} rounds, keeping {keep}"
