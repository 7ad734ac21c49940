"""The loss of a batch of lists."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from .batch import Batch

POINTWISE_SHARE = 0.2


def list_loss(batch: Batch, logits: Tensor, label: Tensor, weight: Tensor, lists: int, total: float) -> Tensor:
    """Mostly, each positive against each negative of its list, which is what a list's AUC counts.

    A share of plain log loss keeps scores comparable between lists. The batch may be part of a step, which has
    `lists` lists and weights that add up to `total`.
    """
    scores, positive, negative = (batch.by_request(v) for v in (logits, label * weight, (1 - label) * weight))
    best = positive.topk(max(int((positive > 0).sum(1).max()), 1), dim=1)
    pairs = best.values[:, :, None] * negative[:, None]
    margins = scores[:, None] - scores.gather(1, best.indices)[:, :, None]
    counted = (positive > 0).sum(1) * negative.sum(1)
    pairwise = ((pairs * softplus(margins)).sum((1, 2)) / counted.clamp(min=1)).sum() / lists
    pointwise = binary_cross_entropy_with_logits(logits, label, weight, reduction="sum") / max(total, 1)
    return torch.lerp(pairwise, pointwise, POINTWISE_SHARE)
