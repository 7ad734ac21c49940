"""Arrays and tables on disk, in forms that open by memory-mapping and hold no code."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def save_arrays(folder: Path, arrays: Mapping[str, Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)


def load_arrays(folder: Path) -> dict[str, Array]:
    # Copy-on-write, because numba would compile every kernel a second time for read-only arrays.
    return {path.stem: np.asarray(np.load(path, mmap_mode="c")) for path in folder.glob("*.npy")}


def save_table(path: Path, table: pl.DataFrame) -> None:
    table.rechunk().write_ipc(path, compression="uncompressed", compat_level=pl.CompatLevel.newest())


def load_table(path: Path) -> pl.DataFrame:
    import pyarrow as pa

    return pl.DataFrame(pl.from_arrow(pa.ipc.open_file(pa.memory_map(str(path))).read_all(), rechunk=False))


def offsets_of(sizes: Array) -> Array:
    """Where each group starts in a flat array, with the total last."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.asarray(sizes).cumsum(out=offsets[1:])
    return offsets


def spans(starts: Array, ends: Array) -> tuple[Array, Array]:
    """The indices of these half-open ranges, one after another, and the offsets of each range among them."""
    sizes = ends - starts
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes), offsets


def groups_of(offsets: Array) -> Array:
    """The group of each element of a flat array."""
    return np.arange(len(offsets) - 1, dtype=np.int32).repeat(offsets[1:] - offsets[:-1])


def blocks(offsets: Array, size: int) -> list[slice]:
    """The groups in runs of about `size` elements. There is always one, and no group is split."""
    cuts = np.unique(np.searchsorted(offsets, np.arange(size, offsets[-1], size))).tolist()
    last = len(offsets) - 1
    return [slice(*ends) for ends in pairwise([0, *(cut for cut in cuts if cut < last), last])]


def joined_offsets(parts: Sequence[Array]) -> Array:
    """The offsets of these parts' groups, one part after another."""
    return offsets_of(np.concatenate([np.diff(offsets) for offsets in parts]))


def sparse(offsets: Array, column: Array, value: Array, width: int) -> Any:
    """Groups as the rows of a SciPy matrix, with no copy: wide offsets would make it widen the columns too."""
    from scipy.sparse import csr_array

    narrow = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets
    return csr_array((value, column, narrow), (len(offsets) - 1, width))
