"""Short-term interest (GLSM §3.3).

    Ẽ_i     = GRU over one scene's recent actions   eq. 11
    E_scene = Σ Ẽ_i                                 eq. 12   [B, scenes, width]
    γ_s     = attention(E_scene, target)            eq. 13   [B, C, scenes]
    E_short = Σ γ_s E_scene                         eq. 14   [B, C, width]

Each scene has its own run of the GRU, and as in eq. 11 they share its weights. The request's own scene joins the
attention: it moves the query, and adds a learned amount to the weight of the same scene in the history.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from .attention import Attention
from .batch import padded


class ShortTerm(nn.Module):
    def __init__(self, width: int, scenes: int, interacting: bool) -> None:
        super().__init__()
        self.scenes = scenes
        self.gru = nn.GRU(width, width)
        self.over_scenes = Attention(width, interacting)
        self.current = nn.Parameter(torch.zeros(scenes, width))
        self.same_scene = nn.Parameter(torch.ones(()))

    def forward(self, target: Tensor, actions: Tensor, request: Tensor, scene: Tensor, now: Tensor) -> Tensor:
        """target [B, C, width]; actions [n, width], oldest first, each with its request and scene; now [B]."""
        if not len(actions):
            return torch.zeros_like(target)
        runs, run, sizes = torch.unique(request * self.scenes + scene, return_inverse=True, return_counts=True)
        summaries = self._states_summed(actions, run, sizes) / sizes[:, None].sqrt()
        owner = runs // self.scenes
        place = _places(owner)
        shape = len(target), int(place.max()) + 1
        same = (runs % self.scenes == now[owner]) * self.same_scene
        summaries, same = padded(summaries, owner, place, *shape), padded(same, owner, place, *shape)
        query, bias = self.over_scenes(target + self.current[now][:, None])
        gamma = torch.sigmoid(torch.baddbmm(bias + same[:, None], query, summaries.transpose(1, 2)))
        return gamma @ summaries

    def _states_summed(self, actions: Tensor, run: Tensor, sizes: Tensor) -> Tensor:
        """Runs are packed step by step, longest first, so that the GRU spends nothing on padding."""
        by_run = torch.argsort(run, stable=True)
        step = _places(run[by_run])
        rank = torch.argsort(torch.argsort(sizes, descending=True, stable=True))
        order = by_run[torch.argsort(step * len(sizes) + rank[run[by_run]])]
        states = self.gru(PackedSequence(actions.index_select(0, order), torch.bincount(step).cpu()))[0].data
        return actions.new_zeros(len(sizes), actions.shape[1]).index_add(0, run[order], states)


def _places(group: Tensor) -> Tensor:
    """The position of each entry among its equals, in a sorted tensor."""
    return torch.arange(len(group), device=group.device) - torch.searchsorted(group, group)
