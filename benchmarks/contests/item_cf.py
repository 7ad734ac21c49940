"""The top 100 similar items of every item, beside implicit's item-item cosine."""

from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix

from glsm.retrieval.likelihood import alike

from .common import chosen, graphs_of, timed


def run(options):
    graphs, n_items = graphs_of(options.data)
    pairs = chosen(graphs)
    matrix = csr_matrix((pairs.score.astype(float), pairs.item, pairs.offsets), (pairs.n_rows, n_items))
    ours = timed(lambda: alike(pairs, n_items, 100))[0]
    theirs = timed(lambda: CosineRecommender(K=100, num_threads=options.threads).fit(matrix, show_progress=False))[0]
    yield "item-based filtering, top 100", ours, theirs, f"{matrix.nnz:,} user-item pairs"
