"""The models that the GLSM paper compares itself with. They share its embeddings, top network and loss.

DIN and DIEN read the latest `ranker.short_term` events. SIM reads what `retrieval.history = "category"` finds.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, softplus

from .batch import Batch, padded
from .embeddings import Embeddings
from .interests import InterestModel
from .settings import RankerSettings

UNIT_WIDTH = 36  # of DIN's activation unit, as in its paper
PAIRS = 20_000  # that go through that unit at once in scoring
HEADS = 4


class Dice(nn.Module):
    """f(s) = p·s + (1 - p)·α·s, where p = σ((s - E[s]) / √(Var[s] + ε))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.zeros(width))
        # Parameters rather than buffers, so that the running average of the weights follows them too.
        self.mean = nn.Parameter(torch.zeros(width), requires_grad=False)
        self.variance = nn.Parameter(torch.ones(width), requires_grad=False)

    def forward(self, s: Tensor) -> Tensor:
        p = torch.sigmoid(batch_norm(s, self.mean, self.variance, training=self.training and len(s) > 1, eps=1e-8))
        return s * torch.addcmul(self.alpha, p, 1 - self.alpha)


class DIN(InterestModel):
    """Zhou et al. 2018: Σ a(e, target)·e. The unit `a` reads both and their product. No softmax follows it."""

    parts = 1

    def __init__(self, settings: RankerSettings) -> None:
        super().__init__()
        self.unit = nn.Sequential(nn.Linear(3 * settings.width, UNIT_WIDTH), Dice(UNIT_WIDTH), nn.Linear(UNIT_WIDTH, 1))
        with torch.no_grad():  # a sum of many terms must not start out drowning the other inputs
            for weight in self.unit[2].parameters():
                weight.div_(max(settings.short_term, 1) ** 0.5)

    def forward(self, batch: Batch, embeddings: Embeddings, target: Tensor, profile: Tensor) -> Tensor:
        history, interest = embeddings.history(batch.recent), torch.zeros_like(target)
        sizes = torch.bincount(batch.recent.group, minlength=len(batch))
        candidate = torch.repeat_interleave(sizes[batch.request])
        shift = sizes.cumsum(0)[batch.request] - sizes[batch.request].cumsum(0)
        entry = torch.arange(len(candidate), device=target.device) + shift[candidate]
        at_once = max(len(entry), 1) if self.training else PAIRS  # Dice learns from the whole batch
        for rows, entries in zip(candidate.split(at_once), entry.split(at_once), strict=True):
            e, t = history.index_select(0, entries), target.index_select(0, rows)
            interest = interest.index_add(0, rows, self.unit(torch.cat([e, t, e * t], 1)) * e)
        return interest[:, None]


class DIEN(InterestModel):
    """Zhou et al. 2019: a GRU extracts interest states h, and an AUGRU evolves them towards the target.

    auxiliary loss   -log σ(h_t · e_t+1) - log(1 - σ(h_t · ê)), for a sampled item ê
    attention        a_t = softmax(h_t W target)
    AUGRU            h'_t = (1 - a_t u_t) h'_t-1 + a_t u_t h̃_t
    """

    parts = 1

    def __init__(self, settings: RankerSettings) -> None:
        super().__init__()
        width = settings.width
        self.extractor = nn.GRU(width, width, batch_first=True)
        self.bilinear = nn.Linear(width, width, bias=False)
        self.from_input = nn.Linear(width, 3 * width)
        self.from_state = nn.Linear(width, 3 * width, bias=False)
        with torch.no_grad():
            self.bilinear.weight.copy_(torch.eye(width))

    def forward(self, batch: Batch, embeddings: Embeddings, target: Tensor, profile: Tensor) -> Tensor:
        recent = batch.recent

        def in_steps(values: Tensor) -> Tensor:
            return padded(values, recent.group, recent.place, len(batch), recent.longest)

        history, real = in_steps(embeddings.history(recent)), in_steps(torch.ones_like(recent.group)) > 0
        states = self.extractor(history)[0]
        if self.training:
            # The sampled item takes the real one's action and age, or those would give the real one away.
            drawn = torch.randint_like(recent.group, len(target))
            other = in_steps(embeddings.history(recent._replace(item=batch.item[drawn], category=batch.tags[drawn, 0])))
            hit, miss = ((states[:, :-1] * following[:, 1:]).sum(2) for following in (history, other))
            self.auxiliary_loss = ((softplus(-hit) + softplus(miss)) * real[:, 1:]).sum() / real[:, 1:].sum().clamp(1)
        logits = self.bilinear(batch.by_request(target)) @ states.transpose(1, 2)
        attention = torch.softmax(logits.masked_fill(~real[:, None], -1e9), 2) * real[:, None]
        return batch.by_candidate(self.evolve(states, attention))[:, None]

    def evolve(self, states: Tensor, attention: Tensor) -> Tensor:
        """The AUGRU's last state [B, C, width], from states [B, steps, width] and attention [B, C, steps]."""
        # Candidates lie along the last axis, which is the long one: each gate is then one contiguous block.
        width, requests, candidates = states.shape[2], *attention.shape[:2]
        evolved = states.new_zeros(width, requests, candidates)
        inputs = self.from_input(states).permute(1, 2, 0)[..., None].contiguous()
        for given, weight in zip(inputs, attention.permute(2, 0, 1).contiguous(), strict=True):
            held = (self.from_state.weight @ evolved.flatten(1)).view(-1, requests, candidates)
            (gates, new), (held_gates, held_new) = given.split(2 * width), held.split(2 * width)
            update, reset = torch.sigmoid(gates + held_gates).chunk(2)
            evolved = torch.lerp(evolved, torch.tanh(torch.addcmul(new, reset, held_new)), weight * update)
        return evolved.permute(1, 2, 0)


class SIM(InterestModel):
    """Pi et al. 2020, with hard search: multi-head attention over the history in the target's category.

    As in that paper, DIEN reads the short-term history, unless `ranker.short_term` is 0.
    """

    def __init__(self, settings: RankerSettings) -> None:
        super().__init__()
        width = settings.width
        self.head_width = -(-width // HEADS)
        self.query, self.key, self.value = (nn.Linear(width, HEADS * self.head_width, bias=False) for _ in range(3))
        self.output = nn.Linear(HEADS * self.head_width, width, bias=False)
        self.short_term = DIEN(settings) if settings.short_term else None
        self.parts = 2 if settings.short_term else 1

    def forward(self, batch: Batch, embeddings: Embeddings, target: Tensor, profile: Tensor) -> Tensor:
        long = self.attend(target, embeddings.history(batch.own), batch.own.group)[:, None]
        if self.short_term is None:
            return long
        short = self.short_term(batch, embeddings, target, profile)
        self.auxiliary_loss, self.short_term.auxiliary_loss = self.short_term.auxiliary_loss, 0.0
        return torch.cat([long, short], 1)

    def attend(self, target: Tensor, found: Tensor, candidate: Tensor) -> Tensor:
        """[R, width] from the targets [R, width], and the entries found [n, width] with each one's candidate [n]."""
        query, key, value = (
            values.unflatten(1, (HEADS, self.head_width))
            for values in (self.query(target).index_select(0, candidate), self.key(found), self.value(found))
        )
        logits = (query * key).sum(2) / self.head_width**0.5
        zeros, index = logits.new_zeros(len(target), HEADS), candidate[:, None].expand_as(logits)
        highest = zeros.scatter_reduce(0, index, logits.detach(), "amax", include_self=False)
        weights = torch.exp(logits - highest.index_select(0, candidate))
        totals = value.new_zeros(len(target), *value.shape[1:]).index_add(0, candidate, weights[..., None] * value)
        heads = totals / zeros.index_add(0, candidate, weights).clamp(min=1)[..., None]
        attended: Tensor = self.output(heads.flatten(1))
        return attended


BASELINES: dict[str, Callable[[RankerSettings], InterestModel]] = {"din": DIN, "dien": DIEN, "sim": SIM}
