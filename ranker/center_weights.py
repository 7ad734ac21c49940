"""How much a trained network attends to each of a user's center nodes (β of eq. 9)."""

import numpy as np
import torch

from ..storage.arrays import Array
from .encoding import Encoded
from .interests import Interests
from .model import Model
from .neural import Neural


def center_weights(model: Model, encoded: Encoded) -> Array:
    """[candidates, centers] for the first request. A center outside a candidate's top K weighs 0."""
    if not (isinstance(model.scorer, Neural) and isinstance(model.scorer.network.interests, Interests)):
        raise ValueError("Only the GLSM network attends to centers.")
    embeddings, interests = model.scorer.network.embeddings, model.scorer.network.interests
    with torch.inference_mode():
        batch = next(model.scorer.batches(encoded, np.array([0]), np.array([model.calibrated])))
        weights = interests.over_pool(batch, embeddings, batch.by_request(embeddings.targets(batch)))[1][0].numpy()
    return np.pad(weights, [(0, 0), (0, model.featurizer.retrieval.centers - weights.shape[1])])
