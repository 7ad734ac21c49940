"""Batches of requests as tensors. B requests, C candidates in the longest list, R candidates in all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..storage.arrays import Array
from ..storage.compiled import kernel
from .encoding import Encoded
from .inputs import Tokens


class Entries(NamedTuple):
    """History entries, one after another."""

    item: Tensor
    category: Tensor
    action: Tensor
    age: Tensor
    group: Tensor  # the request, or for own nodes the candidate, that each belongs to
    place: Tensor  # its position in that group
    longest: int


@dataclass(frozen=True)
class Batch:
    rows: Array  # [R] the candidates' rows in the inputs
    request: Tensor  # [R] each candidate's request
    place: Tensor  # [R] its position in that request
    longest: int  # C
    item: Tensor  # [R]
    tags: Tensor  # [R, tags]
    features: Tensor  # [R, features]
    nearest: Tensor  # [R, centers] 1 for the candidate's top-K centers
    request_features: Tensor  # [B, features]
    profile: Tensor  # [B, labels]
    scene: Tensor  # [B]
    shown: Tensor  # [B, 1] 1 where the list was shown, 0 where its negatives are sampled
    pool: Entries
    reach: Tensor  # [pool entries, centers] 1 where a center reaches the node
    own: Entries
    recent: Entries
    recent_scene: Tensor  # [recent entries]
    nameless: Tensor | None = None  # [R] in training, ids to hide, so that features alone can carry an item

    def __len__(self) -> int:
        return len(self.scene)

    def by_request(self, values: Tensor) -> Tensor:
        """[R, …] as [B, C, …], padded with zeros."""
        return padded(values, self.request, self.place, len(self), self.longest)

    def by_candidate(self, values: Tensor) -> Tensor:
        """[B, C, …] as [R, …]."""
        flat = values.flatten(0, 1)
        return flat if len(flat) == len(self.rows) else flat.index_select(0, self.request * self.longest + self.place)


def padded(values: Tensor, group: Tensor, place: Tensor, groups: int, longest: int) -> Tensor:
    """Entries that are in order of group and place, as [groups, longest, …]."""
    if len(values) != groups * longest:
        room = values.new_zeros(groups * longest, *values.shape[1:])
        values = room.index_copy(0, group * longest + place, values)
    return values.view(groups, longest, *values.shape[1:])


@kernel
def _layout(offsets: Array, groups: Array) -> tuple[Array, Array, Array, int]:
    """For each member of these groups: its row, its group's place among them, its place there. And the largest size."""
    sizes = offsets[groups + 1] - offsets[groups]
    rows = np.empty(sizes.sum(), np.int64)
    group, place, n, longest = np.empty_like(rows), np.empty_like(rows), 0, 1
    for g in range(len(groups)):
        longest = max(longest, sizes[g])
        for k in range(sizes[g]):
            rows[n], group[n], place[n] = offsets[groups[g]] + k, g, k
            n += 1
    return rows, group, place, longest


def make_batch(encoded: Encoded, requests: Array, shown: Array, device: torch.device) -> Batch:
    inputs, on_cpu = encoded.inputs, device.type == "cpu"

    def tensor(values: Array) -> Tensor:
        made = torch.from_numpy(values if values.dtype == np.float32 else values.astype(np.int64, copy=False))
        return made if on_cpu else made.to(device)

    def layout(offsets: Array, groups: Array) -> tuple[Array, Tensor, Tensor, int]:
        rows, group, place, longest = _layout(offsets, groups)
        return rows, tensor(group), tensor(place), longest

    def entries(tokens: Tokens, groups: Array) -> tuple[Entries, Array]:
        rows, group, place, longest = layout(tokens.offsets, groups)
        item, category, action, age = (tensor(column[rows]) for column in tokens[1:5])
        return Entries(item, category, action, age, group, place, longest), tokens.tag[rows]

    rows, request, place, longest = layout(inputs.offsets, requests)
    (pool, reach), (recent, scenes) = entries(inputs.pool, requests), entries(inputs.recent, requests)
    centers = max(int(reach.max(initial=0)).bit_length(), 1)

    def bits(masks: Array) -> Tensor:
        unpacked = np.unpackbits(masks.view(np.uint8).reshape(-1, 8), axis=1, count=centers, bitorder="little")
        return tensor(unpacked.astype(np.float32))

    return Batch(
        rows,
        request,
        place,
        longest,
        tensor(encoded.item[rows]),
        tensor(encoded.tags[rows]),
        tensor(inputs.features[rows]),
        bits(inputs.nearest[rows]),
        tensor(inputs.request_features[requests]),
        tensor(encoded.profile[requests]),
        tensor(inputs.scene[requests]),
        tensor(shown[:, None].astype(np.float32)),
        pool,
        bits(reach),
        entries(inputs.own, rows)[0],
        recent,
        tensor(scenes),
    )
