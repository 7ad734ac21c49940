"""How close a candidate lies to part of a user's history: in a build's vector spaces, and on the map."""

from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel

SIMILARITIES = ("most", "mean", "mass", "dot")
NEARNESS = ("nearest", "mean", "within_200m", "within_1km", "within_5km")


class Members(NamedTuple):
    """Weighted sets of history items. A candidate sees the members of its group whose `reach` meets its `mask`."""

    offsets: Array
    item: Array
    weight: Array  # float32
    reach: Array  # uint64
    group: Array  # for each candidate
    mask: Array  # uint64 for each candidate


@kernel
def similarities(members: Members, rows: Array, targets: Array, table: Array) -> Array:
    """[candidates, SIMILARITIES]. `rows` and `targets` are the members' and the candidates' rows of `table`.

    The largest cosine, the weighted mean cosine, the weight of the very similar, and the mean dot product. A member
    with the candidate's own row is left out, since the counters already tell of it.
    """
    out = np.full((len(targets), len(SIMILARITIES)), np.nan, np.float32)
    width, most = table.shape[1], np.diff(members.offsets).max() if len(targets) else 0
    block, dots, inverse = np.empty((width, most), np.float32), np.empty(most, np.float32), np.empty(most, np.float32)
    loaded, zero = -1, np.float32(0)
    for c in range(len(targets)):
        first, n = (
            members.offsets[members.group[c]],
            members.offsets[members.group[c] + 1] - members.offsets[members.group[c]],
        )
        target, length = table[targets[c]], zero
        for d in range(width if n else 0):
            length += target[d] * target[d]
        if length == 0:
            continue
        if loaded != members.group[c]:  # transposed, so that the loops below run along the members
            loaded = members.group[c]
            for m in range(n):
                squares = zero
                for d in range(width):
                    block[d, m] = table[rows[first + m], d]
                    squares += block[d, m] * block[d, m]
                inverse[m] = 1 / np.sqrt(squares) if squares else 0
        for m in range(n):
            dots[m] = 0
        for d in range(width):
            value, line = target[d], block[d]
            for m in range(n):
                dots[m] += value * line[m]
        weights, reach, row = (
            members.weight[first : first + n],
            members.reach[first : first + n],
            rows[first : first + n],
        )
        scale, mask, own = np.float32(1 / np.sqrt(length)), members.mask[c], targets[c]
        total = mean = mass = dot = zero
        best = np.int32(0)
        for m in range(n):
            weight = weights[m] * np.float32((reach[m] & mask != 0) & (row[m] != own))
            cosine = dots[m] * inverse[m] * scale
            high = max(cosine, zero)
            total += weight
            mean += weight * cosine
            mass += weight * (high * high) * (high * high)
            dot += weight * dots[m]
            best = max(best, np.int32((cosine + np.float32(2)) * np.float32(1e6)) * np.int32(weight > 0))
        if total > 0:
            out[c, 0], out[c, 1] = best / 1e6 - 2, mean / total
            out[c, 2], out[c, 3] = np.log(mass / total + 1e-4), np.arcsinh(1e3 * dot / total)
    return out


@kernel
def nearness(members: Members, points: Array, targets: Array, items: Array) -> Array:
    """[candidates, NEARNESS]: log distances, and the share of weight at three radii. Points are in kilometres."""
    out = np.full((len(targets), len(NEARNESS)), np.nan, np.float32)
    for c in range(len(targets)):
        total = mean = close = walk = ride = 0.0
        nearest = np.inf
        for m in range(members.offsets[members.group[c]], members.offsets[members.group[c] + 1]):
            squared = 0.0
            for d in range(3):
                squared += (points[m, d] - targets[c, d]) ** 2
            if members.reach[m] & members.mask[c] and members.item[m] != items[c] and not np.isnan(squared):
                weight, nearest = members.weight[m], min(nearest, squared)
                total += weight
                mean += weight * np.sqrt(squared)
                close += weight / (1 + squared / 0.04) ** 2
                walk += weight / (1 + squared) ** 2
                ride += weight / (1 + squared / 25) ** 2
        if total:
            out[c, 0], out[c, 1] = np.log(np.sqrt(nearest) + 0.02), np.log(mean / total + 0.02)
            for k, near in enumerate((close, walk, ride)):
                out[c, 2 + k] = np.log(near / total + 1e-5)
    return out
