"""A snapshot: what scoring reads of the present. It holds no file or connection, so it can go to another machine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..events.catalogue import Catalogue
from ..events.moments import Moments
from ..retrieval.build import Build
from ..retrieval.centers import Centers, find_centers
from ..retrieval.expansion import Expansion, expand
from ..retrieval.local_graph import LocalGraphs, local_graphs
from ..retrieval.making import Recipe


@dataclass(frozen=True, eq=False)
class Snapshot:
    build: Build
    catalogue: Catalogue  # the build's, with later changes and new items
    recipe: Recipe
    scene_by_hour: Sequence[str]

    def scenes(self, requests: pl.DataFrame, moments: Moments) -> list[str]:
        """Each request's scene by name: the one given, or its hour's."""
        given, hours = requests["scene"].to_list(), moments.hour.tolist()
        return [scene or self.scene_by_hour[hour % 24] for scene, hour in zip(given, hours, strict=True)]

    def graphs(self, moments: Moments) -> tuple[LocalGraphs, Centers]:
        """Each request's local graph and centers: the build's or, for an earlier time, as they stood then."""
        build, log, recipe, user = self.build, self.build.log, self.recipe, moments.user
        centers, past = build.centers.take(user), np.flatnonzero((moments.time <= build.end) & (user >= 0))
        if not len(past):
            return build.graphs.take(user), centers
        graphs = local_graphs(log.events, *recipe.spans(log, user, np.minimum(moments.time, build.end + 1)))
        seeds = recipe.seeds(log, user[past])
        centers.put(past, find_centers(graphs.take(past), build.vectors, seeds, recipe.retrieval))
        return graphs, centers

    def expansion(self, moments: Moments, hops: int) -> Expansion:
        """Any number of requests' expansions, through the array kernel."""
        return expand(*self.graphs(moments), hops)
