"""Low-rank factors of who chose what. Their dot products say how often two items, or two categories, go together."""

import numpy as np

from ..storage.arrays import Array

MAX_PAIRS = 5_000_000  # a larger log's basis comes from a sample of its users
POWER_ROUNDS = 2


def factorize(row: Array, column: Array, weight: Array, shape: tuple[int, int], rank: int, seed: int) -> Array:
    """Factors [columns + 1, rank] of the matrix with these entries; the last row, of zeros, is for the unknown.

    Rows and columns are scaled by their sums, so that neither heavy users nor popular items take up the rank.
    A randomised SVD (Halko et al. 2011) finds the leading directions.
    """
    from scipy.sparse import csr_array

    factors = np.zeros((shape[1] + 1, rank), np.float32)
    if not len(row):
        return factors
    scale = np.sqrt(np.bincount(row, weight)[row] * np.bincount(column, weight)[column])
    matrix = csr_array(((weight / scale).astype(np.float32), (row, column)), shape=shape)
    matrix = matrix[np.flatnonzero(np.diff(matrix.indptr))]
    random = np.random.default_rng(seed)
    if matrix.nnz > MAX_PAIRS:
        matrix = matrix[np.flatnonzero(random.random(matrix.shape[0]) < MAX_PAIRS / matrix.nnz)]
    # Columns that only one row touches say nothing of what goes together, yet would claim the largest values.
    shared = np.flatnonzero(np.bincount(matrix.indices, minlength=shape[1]) > 1)
    core = matrix[:, shared]
    if not core.nnz:
        return factors
    basis = random.standard_normal((core.shape[0], min(rank + 8, *core.shape)), np.float32)
    for _ in range(POWER_ROUNDS + 1):
        basis = np.linalg.qr(core @ (core.T @ basis))[0]
    projected = core.T @ basis
    leading = np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :rank]
    factors[:-1, : leading.shape[1]] = matrix.T @ (basis @ leading)
    return factors
