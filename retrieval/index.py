"""The FAISS index over item vectors."""

from pathlib import Path
from typing import Any

import numpy as np

from ..storage.arrays import Array

FILE = "items.faiss"


def write_index(vectors: Array, folder: Path) -> None:
    import faiss

    index = faiss.IndexFlatL2(vectors.shape[1])
    index.add(vectors)
    faiss.write_index(index, str(folder / FILE))


def open_index(folder: Path) -> Any:
    import faiss

    return faiss.read_index(str(folder / FILE), faiss.IO_FLAG_MMAP_IFC)


def distances_among(index: Any, target: Array, items: Array) -> Array:
    """The exact distance from `target` to each of `items`. The search reads no other item of the index."""
    import faiss

    ids = np.ascontiguousarray(items, np.int64)
    among = faiss.SearchParameters(sel=faiss.IDSelectorArray(ids))  # type: ignore[call-arg]
    squared, found = index.search(target[None], len(ids), params=among)
    distances = np.empty(len(ids), np.float32)
    distances[np.argsort(ids)] = np.sqrt(squared[0, np.argsort(found[0])])
    return distances
