"""Gradient steps on the network."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from ..storage.arrays import Array, spans
from ..storage.errors import UserError
from ..storage.executor import Team
from ..storage.progress import track
from .batch import make_batch
from .encoding import Encoded
from .examples import Examples
from .losses import list_loss
from .network import Network
from .settings import RankerSettings
from .teamwork import add_gradients

FEWEST_STEPS = 60  # in a pass, so that a small log is not under-trained


def choose_device(settings: RankerSettings) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise UserError("ranker.device is cuda, but torch finds no GPU. Set it to auto.")
    return torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")


class Fitter:
    """Steps on one network. What it yields is a running average of the weights, which generalises better."""

    def __init__(self, network: Network, examples: Examples, encoded: Encoded, seed: int, team: Team) -> None:
        self.settings, self.examples, self.encoded = network.settings, examples, encoded
        self.team = team
        self.random = np.random.default_rng(seed)
        self.device = choose_device(self.settings)
        self.network = network.to(self.device).train()
        self.average = deepcopy(network).eval()
        self.average.embeddings.item = network.embeddings.item  # too large to average at every step
        self.sparse = sparse = network.embeddings.item.weight
        self.dense: list[torch.Tensor] = [weight for weight in network.parameters() if weight is not sparse]
        self.averaged: list[torch.Tensor] = [weight for weight in self.average.parameters() if weight is not sparse]
        rate = self.settings.learning_rate
        self.optimizers = [
            torch.optim.AdamW(self.dense, rate, weight_decay=0.05, fused=True),
            torch.optim.SparseAdam([sparse], rate),
        ]
        self.steps = 0

    def run(self, lists: Array, name: str, steps: int = 0) -> Network:
        """One pass over the lists, or as many as make `steps`."""
        batches = self._batches(lists)
        while len(batches) < steps:
            batches += self._batches(lists)
        for chosen in track(batches, name):
            self._backward(chosen)
            add_gradients(self.team, self.dense, self.sparse)
            self.steps += 1
            for optimizer in self.optimizers:
                optimizer.step()
                optimizer.zero_grad()
            with torch.no_grad():
                torch._foreach_lerp_(self.averaged, self.dense, max(5 / (self.steps + 4), 0.01))
        return self.average

    def _backward(self, chosen: Array) -> None:
        """The gradients of this process's share of a step. The shares' add up to those of the whole step."""
        examples, offsets, (rank, size) = self.examples, self.encoded.inputs.offsets, self.team
        rows, starts = spans(offsets[chosen], offsets[chosen + 1])
        nameless = torch.rand(len(rows)) < self.settings.id_dropout
        first, last = len(chosen) * rank // size, len(chosen) * (rank + 1) // size
        if first == last:
            return
        batch = make_batch(self.encoded, chosen[first:last], examples.shown[chosen[first:last]], self.device)
        batch = replace(batch, nameless=nameless[starts[first] : starts[last]].to(self.device))
        label, weight = (torch.from_numpy(v[batch.rows]).to(self.device) for v in (examples.label, examples.weight))
        loss = list_loss(batch, self.network(batch), label, weight, len(chosen), float(examples.weight[rows].sum()))
        (loss + self.network.interests.auxiliary_loss / size).backward()
        self.network.interests.auxiliary_loss = 0.0

    def _batches(self, lists: Array) -> list[Array]:
        """Shuffled batches. Within a few at a time, lists of like length go together, which saves padding."""
        size = int(np.clip(len(lists) // FEWEST_STEPS, min(16, self.settings.batch), self.settings.batch))
        shuffled = self.random.permutation(lists)
        nodes = np.diff(self.encoded.inputs.pool.offsets)[shuffled]
        shuffled = shuffled[np.lexsort((nodes, self.examples.shown[shuffled], np.arange(len(lists)) // (4 * size)))]
        return [shuffled[first : first + size] for first in self.random.permutation(np.arange(0, len(lists), size))]
