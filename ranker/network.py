"""The ranker's network (GLSM eq. 2): interests, target and features go through a small top network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from .batch import Batch
from .embeddings import Embeddings
from .encoding import Encoding
from .interests import InterestModel, Interests
from .settings import RankerSettings


def _interests(settings: RankerSettings, scenes: int, profile: int) -> InterestModel:
    if settings.interest == "glsm":
        return Interests(settings, scenes, profile)
    from .baselines import BASELINES

    return BASELINES[settings.interest](settings)


class Network(nn.Module):
    def __init__(self, encoding: Encoding, settings: RankerSettings) -> None:
        super().__init__()
        width, hidden = settings.width, settings.hidden
        self.settings = settings
        profile = width + encoding.request.width * settings.features
        self.embeddings = Embeddings(encoding, width)
        self.interests = _interests(settings, 3 * encoding.size("scene"), profile)
        self.scene = nn.Embedding(3 * encoding.size("scene"), width)
        nn.init.normal_(self.scene.weight, std=0.05)
        joined = width * (1 + self.interests.parts * (2 if settings.attention == "dot" else 1))
        # The first layer in two halves, so that what belongs to the request is computed once.
        self.candidate_layer = nn.Linear(joined + encoding.candidate.width * settings.features, hidden)
        self.request_layer = nn.Linear(profile + width, hidden, bias=False)
        self.second_layer = nn.Linear(hidden, hidden // 2)
        self.output = nn.Linear(hidden // 2, 1)
        # Sampled and shown lists share all but these, which start at zero: a few impressions cannot move them far.
        self.shown_hidden = nn.Parameter(torch.zeros(hidden))
        self.shown_output = nn.Parameter(torch.zeros(hidden // 2))

    def forward(self, batch: Batch) -> Tensor:
        """A logit for each candidate."""
        hidden = self.encode(batch)
        logits: Tensor = self.output(hidden)[:, 0] + batch.shown[batch.request, 0] * (hidden @ self.shown_output)
        return logits

    def encode(self, batch: Batch) -> Tensor:
        """The last hidden layer, [R, hidden / 2]."""
        target = self.embeddings.targets(batch)
        profile = self.embeddings.profile(batch.profile).sum(1)
        if self.settings.features:
            profile = torch.cat([profile, batch.request_features], 1)
        interest = self.interests(batch, self.embeddings, target, profile)
        parts = [target, interest.flatten(1)]
        if self.settings.attention == "dot":
            parts.append((interest * target[:, None]).flatten(1))
        if self.settings.features:
            parts.append(batch.features)
        request = self.request_layer(torch.cat([profile, self.scene(batch.scene)], 1))
        request = request + batch.shown * self.shown_hidden
        hidden = silu(self.candidate_layer(torch.cat(parts, 1)) + request.index_select(0, batch.request))
        return silu(self.second_layer(hidden))
