"""Fusing long- and short-term interest (GLSM §3.4, and the alternatives of Table 3).

    gate = squash(W1 σ(W2 profile))                    eq. 15, 16
    E_u  = [gate ⊙ E_long, (1 - gate) ⊙ E_short]       eq. 17

Eq. 16's softmax over the width leaves long-term interest about 1/width, so the default squashes with a sigmoid.
"""

import torch
from torch import Tensor, nn


class Fusion(nn.Module):
    def __init__(self, kind: str, width: int, profile: int) -> None:
        super().__init__()
        self.kind = kind
        self.parts = 2 if kind in ("gate", "softmax_gate", "concat") else 1
        self.gate = nn.Sequential(nn.Linear(profile, width), nn.Sigmoid(), nn.Linear(width, width))
        self.balance = nn.Parameter(torch.zeros(()))

    def forward(self, long: Tensor, short: Tensor, profile: Tensor) -> Tensor:
        """[B, C, parts, width] from both interests [B, C, width] and the profile [B, any]."""
        match self.kind:
            case "add":
                parts = [long + short]
            case "weight":
                parts = [torch.lerp(short, long, torch.sigmoid(self.balance))]
            case "multiply":
                parts = [long * short]
            case "concat":
                parts = [long, short]
            case _:
                logits = self.gate(profile.detach())[:, None]  # the gate's gradient stops short of the profile
                gate = torch.softmax(logits, 2) if self.kind == "softmax_gate" else torch.sigmoid(logits)
                parts = [gate * long, (1 - gate) * short]
        return torch.stack(parts, 2)
