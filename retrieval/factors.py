"""Low-rank factors of who chose what. Their dot products say how often two items, or two categories, go together."""

from typing import Any

import numpy as np

from ..storage.arrays import Array, groups_of

MAX_PAIRS = 5_000_000  # a larger log's basis comes from a sample of its users
POWER_ROUNDS = 3
TALL = 50_000  # rows above which orthogonalising them would be most of the work


def leading_basis(matrix: Any, width: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The leading eigenvalues of `matrix @ matrix.T`, ascending, and their vectors, after Halko et al. (2011)."""
    if matrix.shape[0] > max(TALL, matrix.shape[1]):
        values, right = leading_basis(matrix.T, width, random)
        return values, matrix @ (right / np.sqrt(np.maximum(values, 1e-6 * values[-1])))
    basis = random.standard_normal((matrix.shape[0], min(width, *matrix.shape)), matrix.dtype)
    for _ in range(POWER_ROUNDS):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    projected = matrix.T @ basis
    values, turn = np.linalg.eigh(projected.T @ projected)
    return values, basis @ turn


def factorize(weights: Any, rank: int, seed: int) -> Array:
    """Factors [columns + 1, rank] of a sparse matrix; the last row, of zeros, is for the unknown.

    Rows and columns are scaled by their sums, so that neither heavy users nor popular items take up the rank.
    """
    factors, random = np.zeros((weights.shape[1] + 1, rank), np.float32), np.random.default_rng(seed)
    rows = np.flatnonzero(np.diff(weights.indptr))
    if weights.nnz > MAX_PAIRS:
        rows = rows[random.random(len(rows)) < MAX_PAIRS / weights.nnz]
    matrix = weights[rows]
    scale = np.sqrt(matrix.sum(1)[groups_of(matrix.indptr)] * weights.sum(0)[matrix.indices])
    matrix.data = (matrix.data / scale).astype(np.float32)
    # Columns that only one row touches say nothing of what goes together, yet would claim the largest values.
    core = matrix[:, np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1)]
    if core.nnz:
        leading = leading_basis(core, rank + 8, random)[1][:, ::-1][:, :rank]
        factors[:-1, : leading.shape[1]] = matrix.T @ leading
    return factors
