"""node2vec beside PecanPy, whose time is that of the most walks that predict held-out links no better than glsm."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import roc_auc_score

from glsm.retrieval.embedding import EmbeddingSettings, embed, undirected
from glsm.retrieval.global_graph import GlobalGraph, global_graph
from glsm.storage.arrays import groups_of

from .common import graphs_of, timed

# PecanPy compiles its walks anew in every call, so that time is part of its figure.
PECANPY = """
import sys, time, numpy as np
from pecanpy.pecanpy import SparseOTF
folder, threads, walks, length, size = sys.argv[1], *map(int, sys.argv[2:])
graph = SparseOTF(workers=threads, random_state=0)
graph.read_npz(folder + "/graph.npz", weighted=True)
start = time.perf_counter()
vectors = graph.embed(dim=size, num_walks=walks, walk_length=length, window_size=5)
print(time.perf_counter() - start)
np.save(folder + "/vectors.npy", vectors)
"""


def run(options):
    graphs, n = graphs_of(options.data)
    whole, random, settings = global_graph(graphs, n), np.random.default_rng(0), EmbeddingSettings()
    source, target = groups_of(whole.offsets), whole.target
    # A pair is held out in both directions at once.
    pair = np.unique(np.minimum(source, target) * np.int64(n) + np.maximum(source, target), return_inverse=True)[1]
    held = (random.random(pair.max() + 1) < 0.1)[pair]
    graph = GlobalGraph.of(csr_array((whole.count[~held], (source[~held], target[~held])), (n, n)))
    others = random.permutation(target[held])  # as popular as the true targets

    def link_auc(vectors):
        unit = vectors[:n] / np.maximum(np.linalg.norm(vectors[:n], axis=1, keepdims=True), 1e-9)
        scores = [(unit[source[held]] * unit[ends]).sum(1) for ends in (target[held], others)]
        return roc_auc_score(np.repeat([1, 0], held.sum()), np.concatenate(scores))

    ours, vectors = timed(lambda: embed(graph, np.full(n, -1, np.int32), 0, settings, 0), 1)
    with TemporaryDirectory() as folder:
        both = undirected(graph)
        np.savez(
            Path(folder, "graph.npz"),
            IDs=np.arange(n).astype(str),
            indptr=both.indptr,
            indices=both.indices,
            data=both.data,
        )
        bar, rungs = link_auc(vectors), []
        for walks in (3, 5, 7, 10, 14, 20, 28, 40):
            command = [options.pecanpy, "-c", PECANPY, folder, *map(str, (options.threads, walks, 40, settings.size))]
            seconds = float(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)
            rungs.append((seconds, link_auc(np.load(Path(folder, "vectors.npy"))), walks))
            if rungs[-1][1] > bar:
                break
    seconds = next((seconds for seconds, auc, _ in reversed(rungs) if auc <= bar), rungs[0][0])
    ladder = "; ".join(f"{auc:.3f} in {taken:.1f} s with {walks} walks" for taken, auc, walks in rungs[-2:])
    yield "node2vec", ours, seconds, f"link AUC {bar:.3f}; PecanPy {ladder}"
