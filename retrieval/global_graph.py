"""The global graph (GLSM §3.2.1): the sum of all local graphs."""

from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array, groups_of
from .local_graph import LocalGraphs


class GlobalGraph(NamedTuple):
    """Directed `NEXT` edges as compressed sparse rows; an item's targets are in order of number."""

    offsets: Array  # int64 [items + 1]
    target: Array  # int32
    count: Array  # type: ignore[assignment]  # int32


def global_graph(graphs: LocalGraphs, n_items: int) -> GlobalGraph:
    from scipy.sparse import csr_array

    first_node = graphs.offsets[groups_of(graphs.edge_offsets)]
    ends = graphs.item[first_node + graphs.source], graphs.item[first_node + graphs.target]
    summed = csr_array((graphs.edge_count, ends), shape=(n_items, n_items))
    return GlobalGraph(summed.indptr.astype(np.int64), summed.indices.astype(np.int32), summed.data.astype(np.int32))
