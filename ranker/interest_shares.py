"""How much of a score comes from long-term and how much from short-term interest, by leaving each out in turn."""

from dataclasses import replace

import numpy as np

from ..events.catalogue import Catalogue
from ..events.vocabulary import Vocabulary
from ..storage.arrays import Array
from .inputs import Inputs, Tokens
from .model import Model


def long_term_shares(model: Model, inputs: Inputs, catalogue: Catalogue, scenes: Vocabulary) -> Array:
    """For each candidate, long-term interest's part of the two changes in the first head's logit. NaN if neither."""

    def logits(given: Inputs) -> Array:
        encoded = model.encoding.encode(given, catalogue, scenes)
        return model.scorer.logits(encoded, np.arange(len(given)), np.zeros(len(given), np.bool_)).astype(np.float64)

    whole = logits(inputs)
    no_long = replace(_unknown(inputs, "long_", "own_"), pool=_emptied(inputs.pool), own=_emptied(inputs.own))
    no_short = replace(_unknown(inputs, "short_"), recent=_emptied(inputs.recent))
    long, short = np.abs(whole - logits(no_long)), np.abs(whole - logits(no_short))
    return np.asarray(np.divide(long, long + short, out=np.full(len(long), np.nan), where=long + short > 1e-6))


def _emptied(tokens: Tokens) -> Tokens:
    return Tokens(np.zeros_like(tokens.offsets), *(column[:0] for column in tokens[1:]))


def _unknown(inputs: Inputs, *prefixes: str) -> Inputs:
    hidden = [name.startswith(prefixes) for name in inputs.names]
    return replace(inputs, features=np.where(hidden, np.float32(np.nan), inputs.features))
