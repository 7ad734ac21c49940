"""The global graph (GLSM §3.2.1): the sum of all local graphs."""

from typing import Any, NamedTuple

import numpy as np

from ..storage.arrays import Array, sparse
from .local_graph import LocalGraphs


class GlobalGraph(NamedTuple):
    """Directed `NEXT` edges as compressed sparse rows; an item's targets are in order of number."""

    offsets: Array  # int64 [items + 1]
    target: Array  # int32
    count: Array  # type: ignore[assignment]  # int32

    @staticmethod
    def of(matrix: Any) -> "GlobalGraph":
        target, count = (column.astype(np.int32, copy=False) for column in (matrix.indices, matrix.data))
        return GlobalGraph(matrix.indptr.astype(np.int64), target, count)

    def matrix(self) -> Any:
        return sparse(self.offsets, self.target, self.count, len(self.offsets) - 1)


def global_graph(graphs: LocalGraphs, n_items: int) -> GlobalGraph:
    from scipy.sparse import csr_array

    ends = tuple(graphs.item[node] for node in graphs.ends())
    return GlobalGraph.of(csr_array((graphs.edge_count, ends), shape=(n_items, n_items)))
