"""The network as a scorer: fitting it with early stopping, scoring with it, and storing it."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..storage.arrays import Array
from ..storage.executor import Team, in_team
from ..storage.progress import say
from ..storage.torch_threads import one_thread
from .batch import Batch, make_batch
from .encoding import Encoded, Encoding
from .fitting import FEWEST_STEPS, Fitter
from .network import Network
from .scorer import Lesson
from .settings import RankerSettings
from .teamwork import agreed

CELLS = 2_000_000  # candidates × nodes in one scoring batch
NOISE = 0.001  # a smaller fall in held-out GAUC does not stop training
FILE = "network.safetensors"


@dataclass(frozen=True)
class Neural:
    network: Network

    def logits(self, encoded: Encoded, requests: Array, shown: Array) -> Array:
        logits = np.zeros(len(encoded.item), np.float32)
        with torch.inference_mode(), one_thread():
            for batch in self.batches(encoded, requests, shown):
                logits[batch.rows] = self.network(batch).cpu().numpy()
        return logits

    def batches(self, encoded: Encoded, requests: Array, shown: Array) -> Iterator[Batch]:
        """Requests of like size together, in batches of bounded memory."""
        inputs, device = encoded.inputs, self.network.output.weight.device
        if len(requests) == 1:
            yield make_batch(encoded, requests, shown[requests], device)
            return
        candidates, nodes = (np.diff(offsets)[requests] for offsets in (inputs.offsets, inputs.pool.offsets))
        order, first, widest, deepest = np.lexsort((nodes, np.log2(candidates + 1).astype(int))), 0, 0, 128
        for k, request in enumerate(order):
            widest, deepest = max(widest, candidates[request]), max(deepest, nodes[request])
            if (k + 1 - first) * widest * deepest >= CELLS or k + 1 == len(order):
                chosen = requests[order[first : k + 1]]
                yield make_batch(encoded, chosen, shown[chosen], device)
                first, widest, deepest = k + 1, 0, 128

    def save(self, folder: Path) -> None:
        save_file(self.network.state_dict(), folder / FILE)


def load(folder: Path, encoding: Encoding, settings: RankerSettings) -> Neural:
    with torch.random.fork_rng(devices=[]):
        network = Network(encoding, settings)
    network.load_state_dict(load_file(folder / FILE))
    return Neural(network.eval())


def fit(lesson: Lesson) -> tuple[Neural, Neural]:
    """Learn from the early lists until the late ones lose by it, then make a last pass that includes those."""
    return in_team(partial(_fit, lesson))


def _fit(lesson: Lesson, team: Team) -> tuple[Neural, Neural]:
    examples, early, late, epochs = lesson.examples, lesson.early, lesson.late, lesson.settings.epochs
    with torch.random.fork_rng():
        torch.manual_seed(lesson.seed)
        fitter = Fitter(Network(lesson.encoding, lesson.settings), examples, lesson.encoded, lesson.seed, team)
        best, proof = -np.inf, fitter.average
        for epoch in range(1, epochs + 1):
            score = agreed(team, lesson.judge(Neural(fitter.run(early, f"Pass {epoch}", FEWEST_STEPS))))
            say(f"Pass {epoch} of at most {epochs}: held-out GAUC {score:.4f}")
            if score < best - NOISE:
                break
            best, proof = max(best, score), deepcopy(fitter.average)
        for network in (fitter.network, fitter.average):
            network.load_state_dict(proof.state_dict())
        latest = early[np.argsort(examples.time[early])[-len(late) :]]
        final = fitter.run(np.concatenate([latest, late]), "Last pass")
    return Neural(final.cpu()), Neural(proof.cpu())
