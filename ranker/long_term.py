"""Long-term interest (GLSM §3.2.3 and §3.2.4).

    α_i      = attention(E_i, target)            eq. 7    [B, C, nodes]
    E_center = Σ α_i E_i over a center's nodes   eq. 8    [B, C, centers, width], never made
    β_j      = attention(E_center_j, target)     eq. 9    [B, C, centers]
    E_long   = Σ β_j E_center_j over the top K   eq. 10   [B, C, width]

With membership M [B, centers, nodes], eq. 10 is ((β @ M) * α) @ E, and β needs only (α * (query @ Eᵀ)) @ Mᵀ.
Sums are divided by their number of terms, so that a long history does not drown the other inputs.
"""

import torch
from torch import Tensor, nn

from .attention import Attention


class LongTerm(nn.Module):
    def __init__(self, width: int, interacting: bool) -> None:
        super().__init__()
        self.over_nodes = Attention(width, interacting)
        self.over_centers = Attention(width, interacting)

    def forward(self, target: Tensor, nodes: Tensor, reach: Tensor, nearest: Tensor) -> tuple[Tensor, Tensor]:
        """E_long and β. target [B, C, width], nodes [B, N, width], reach [B, N, centers], nearest [B, C, centers]."""
        sizes = reach.sum(1, keepdim=True)
        members = reach / sizes.clamp(min=1)
        keys = nodes.transpose(1, 2)
        query, bias = self.over_nodes(target)
        alpha = torch.sigmoid(torch.baddbmm(bias, query, keys))
        query, bias = self.over_centers(target)
        nearest = nearest * (sizes > 0)
        beta = torch.sigmoid(torch.baddbmm(bias, alpha * (query @ keys), members)) * nearest
        shares = beta / nearest.sum(2, keepdim=True).clamp(min=1)
        return ((shares @ members.transpose(1, 2)) * alpha) @ nodes, beta

    def own(self, target: Tensor, nodes: Tensor, candidate: Tensor) -> Tensor:
        """A candidate's own nodes as one more center: target [R, width], nodes [n, width], each one's candidate [n]."""
        query, bias = self.over_nodes(target.index_select(0, candidate))
        alpha = torch.sigmoid((query * nodes).sum(1, keepdim=True) + bias)
        sizes = torch.bincount(candidate, minlength=len(target)).clamp(min=1)
        center = torch.zeros_like(target).index_add(0, candidate, alpha * nodes) / sizes[:, None]
        query, bias = self.over_centers(target)
        return torch.sigmoid((query * center).sum(1, keepdim=True) + bias) * center
