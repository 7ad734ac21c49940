"""Arrays and tables on disk, in forms that open by memory-mapping and hold no code."""

from collections.abc import Mapping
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
    table.write_ipc(path, compression="uncompressed")


def load_table(path: Path) -> pl.DataFrame:
    return pl.read_ipc(path)
