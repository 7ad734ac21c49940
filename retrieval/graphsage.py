"""GraphSAGE (Hamilton et al. 2017) with two mean-aggregating layers, trained to tell edges from random pairs.

    h⁰(v) = own(v) + category(v)
    hᵏ(v) = Wᵏ [hᵏ⁻¹(v), mean of hᵏ⁻¹(u) over sampled neighbours u]

`own` is dropped at random in training and absent for an item with no edges, whose category alone then places it.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Adam, Optimizer, SparseAdam

from ..storage.arrays import Array
from ..storage.torch_threads import one_thread

BATCH = 256
BLOCK = 8192
TEMPERATURE = 0.2
DROPPED = 0.2


class Neighbors:
    """Draws neighbours in proportion to edge counts. A node with none, such as a category, is its own neighbour."""

    def __init__(self, links: Any, n_nodes: int, seed: int) -> None:
        self.target = links.indices
        self.offsets = np.pad(links.indptr, (0, n_nodes - links.shape[0]), "edge")
        self.running = np.concatenate([[0], np.cumsum(links.data, dtype=np.float64)])
        self.random = np.random.default_rng(seed)

    def draw(self, nodes: Array, count: int) -> Array:
        low, high = (self.running[self.offsets[nodes + end]][..., None] for end in (0, 1))
        point = low + self.random.random((*nodes.shape, count)) * (high - low)
        edge = np.minimum(np.searchsorted(self.running, point, side="right") - 1, len(self.target) - 1)
        return np.where(high > low, self.target[edge], nodes[..., None])


@one_thread()
def graphsage(links: Any, category: Array, n_categories: int, size: int, fan: int, steps: int, seed: int) -> Array:
    """Rows [items + categories, size] from `links`, the symmetric sparse matrix of edge counts."""
    n_nodes = len(category) + n_categories
    neighbors = Neighbors(links, n_nodes, seed)
    linked = np.diff(neighbors.offsets) > 0
    filed = np.concatenate([np.where(category < 0, n_categories, category), np.arange(n_categories)])
    generator = torch.Generator().manual_seed(seed)

    def weights(rows: int, spread: float) -> Tensor:
        return (torch.randn(rows, size, generator=generator) * spread).requires_grad_()

    own, kind = weights(n_nodes, 0.05), weights(n_categories + 1, 0.1)
    first, second = weights(2 * size, size**-0.5), weights(2 * size, size**-0.5)

    def inputs(nodes: Array, dropped: float) -> Tensor:
        kept = torch.from_numpy(linked[nodes] & (neighbors.random.random(nodes.shape) >= dropped))
        alone = functional.embedding(torch.from_numpy(nodes), own, sparse=True) * kept[..., None]
        return alone + functional.embedding(torch.from_numpy(filed[nodes]), kind)

    def encode(nodes: Array, dropped: float = 0) -> Tensor:
        near = np.column_stack([nodes, neighbors.draw(nodes, fan)])  # [nodes, 1 + fan]
        around = inputs(neighbors.draw(near, max(1, fan // 2)), 0).mean(2)
        hidden = torch.tanh(torch.cat([inputs(near, dropped), around], 2) @ first)
        return functional.normalize(torch.cat([hidden[:, 0], hidden[:, 1:].mean(1)], 1) @ second)

    optimizers: list[Optimizer] = [SparseAdam([own], 0.03), Adam([kind, first, second], 0.01)]
    sources = np.flatnonzero(linked)
    for _ in range(steps):
        nodes = neighbors.random.choice(sources, min(BATCH, len(sources)), replace=False)
        anchor, partner = encode(np.concatenate([nodes, neighbors.draw(nodes, 1)[:, 0]]), DROPPED).chunk(2)
        functional.cross_entropy(anchor @ partner.T / TEMPERATURE, torch.arange(len(nodes))).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    with torch.no_grad():
        blocks = [encode(np.arange(start, min(start + BLOCK, n_nodes))) for start in range(0, n_nodes, BLOCK)]
    return torch.cat(blocks).numpy()
