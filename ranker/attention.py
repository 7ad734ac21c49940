"""The attention unit of eq. 7, 9 and 13: weight = σ(query(target) · entry + bias(target)).

As written, the unit is linear in [entry, target], so the target cannot change which entry matters most. That is the
case of a query that ignores the target. By default the query is a function of it.
"""

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width: int, interacting: bool) -> None:
        super().__init__()
        self.interacting = interacting
        self.query = nn.Linear(width, width)
        self.bias = nn.Linear(width, 1)
        with torch.no_grad():
            self.query.weight.copy_(torch.eye(width))  # starts as plain similarity to the target

    def forward(self, target: Tensor) -> tuple[Tensor, Tensor]:
        """The query [..., width] and the bias [..., 1]. They are returned apart so that callers can regroup sums."""
        query = self.query(target) if self.interacting else self.query.bias.expand_as(target)
        return query, self.bias(target)
