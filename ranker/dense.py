"""The features as one matrix, for the kinds of model that read no history tokens."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array, groups_of, spans
from .encoding import Encoded, Encoding, Scale

SHOWN = "list.shown"
PIECE_ROWS = 50_000


class Dense(NamedTuple):
    rows: Array  # the candidates' rows in the inputs
    request: Array  # each one's request
    values: Array  # float32 [rows, columns]


def dense_names(encoding: Encoding) -> list[str]:
    """The candidate's columns, then the request's, then whether the list was shown."""

    def names(scale: Scale, owner: str) -> list[str]:
        named = scale.table["name"].to_list()
        return [*named, *(f"{owner}_flag.{k}" for k in range(scale.width - len(named)))]

    return [*names(encoding.candidate, "candidate"), *names(encoding.request, "request"), SHOWN]


def dense(encoded: Encoded, requests: Array, shown: Array) -> Dense:
    inputs = encoded.inputs
    rows, offsets = spans(inputs.offsets[requests], inputs.offsets[requests + 1])
    request = requests[groups_of(offsets)]
    parts = [inputs.features[rows], inputs.request_features[request], shown[request, None]]
    return Dense(rows, request, np.concatenate(parts, axis=1, dtype=np.float32))


def pieces(encoded: Encoded, requests: Array, shown: Array) -> Iterator[Dense]:
    """The requests in order, a bounded number of rows at a time."""
    piece = np.cumsum(np.diff(encoded.inputs.offsets)[requests]) // PIECE_ROWS
    for part in np.split(requests, np.flatnonzero(np.diff(piece)) + 1):
        yield dense(encoded, part, shown)


def drawn(encoded: Encoded, requests: Array, most_rows: int) -> Array:
    """As many of the first requests as have about `most_rows` candidates."""
    return requests[: 1 + np.searchsorted(np.cumsum(np.diff(encoded.inputs.offsets)[requests]), most_rows)]
