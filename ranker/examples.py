"""Examples: labelled lists with their inputs, period by period."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..events.log import Log
from ..retrieval.build import Build
from ..retrieval.expansion import Expansion, expand
from ..storage.arrays import Array
from ..storage.executor import in_shards
from .inputs import Featurizer, Inputs, joined
from .lists import Lists

CHUNK = 512


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    time: Array  # for each list
    shown: Array  # for each list
    label: Array  # for each candidate, as in `Lists`
    weight: Array
    exposure: Array

    def __len__(self) -> int:
        return len(self.time)


def expansion_in(build: Build, user: Array, hops: int) -> Expansion:
    return expand(build.graphs.take(user), build.centers.take(user), hops)


def examples_of(log: Log, build: Build, lists: Lists, featurizer: Featurizer) -> Examples:
    """`build` must be older than every list, and numbered as `log` is."""

    def chunk(first: int) -> Inputs:
        part = lists.take(np.arange(first, min(first + CHUNK, len(lists))))
        found = expansion_in(build, part.moments.user, featurizer.retrieval.hops)
        return featurizer.inputs(build, log.catalogue, part.moments, part.offsets, part.item, found)

    inputs = joined(in_shards(chunk, range(0, len(lists), CHUNK)))
    return Examples(inputs, lists.moments.time, lists.shown, lists.label, lists.weight, lists.exposure)


def gathered(parts: Sequence[Examples]) -> Examples:
    columns = ("time", "shown", "label", "weight", "exposure")
    arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in columns)
    return Examples(joined([part.inputs for part in parts]), *arrays)
