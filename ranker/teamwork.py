"""What the processes of a team tell each other while they train one network."""

import torch
from torch import Tensor, distributed

from ..storage.executor import Team


def add_gradients(team: Team, dense: list[Tensor], sparse: Tensor) -> None:
    """Give every process the sum of all their gradients. A weight that none of them used keeps having none."""
    if team.size == 1:
        return
    used = torch.tensor([weight.grad is not None for weight in dense], dtype=torch.float32)
    parts = [used, *(torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in dense)]
    flat = torch.cat([part.flatten() for part in parts])
    distributed.all_reduce(flat)
    used, *sums = flat.split([part.numel() for part in parts])
    for weight, users, total in zip(dense, used.tolist(), sums, strict=True):
        weight.grad = total.view_as(weight).clone() if users else None
    if sparse.grad is None:
        sparse.grad = torch.zeros_like(sparse).to_sparse(1)
    distributed.all_reduce(sparse.grad)


def agreed(team: Team, value: float) -> float:
    """The first process's value, so that all take the same turn even if their processors round differently."""
    shared = torch.tensor(value, dtype=torch.float64)
    if team.size > 1:
        distributed.broadcast(shared, 0)
    return float(shared)
