"""The numbers behind the GLSM paper's Figures 8 to 11, for this log. A figure that the log cannot give is None."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..ranker.examples import examples_of
from ..ranker.rules_of_thumb import popularity
from ..retrieval.build import Build
from ..retrieval.centers import interest_clusters, kmeans, silhouette
from ..storage.arrays import Array
from ..storage.hashing import hash_texts, mix
from .held_out import HeldOut
from .trial import Run

SAMPLED_USERS = 40
MOST_CLUSTERS = 40
MOST_POINTS = 400
CLEAR_HISTORY = 70  # items: enough for several clusters, and few enough to see
TARGETS = 8
EXPOSED = 5  # a list's first places
GROUPS, SCENES = 4, 6


def paper_figures(held: HeldOut, run: Run, seed: int, user: int | None) -> dict[str, Any]:
    """Two figures are of one user: `user`, or else one whose history suits a picture."""
    build, asking = run.period.build, held.lists.moments.user
    sizes = np.diff(build.graphs.offsets)[asking]
    chosen = int(np.argmin(np.abs(sizes - CLEAR_HISTORY) if user is None else asking != user))
    return {
        "user": held.log.users.ids[int(asking[chosen])],
        "silhouette": silhouettes(build, seed),
        "clusters": clusters(run, int(asking[chosen]), seed),
        "attention": attention(held, run, chosen),
        "exposure": exposure(held, {"model": run.scores, "popularity": popularity(run.inputs)}),
    }


def _items(build: Build, user: int) -> Array:
    return build.graphs.item[build.graphs.offsets[user] : build.graphs.offsets[user + 1]]


def _names(build: Build, items: Array) -> list[str]:
    return build.log.catalogue.table[items].select(pl.coalesce("title", "item")).to_series().to_list()


def silhouettes(build: Build, seed: int) -> dict[str, Any] | None:
    """Figure 8: eq. 18 by number of clusters, on the same users throughout, drawn from the longest quarter."""
    sizes, random = np.diff(build.graphs.offsets), np.random.default_rng(seed)
    if sizes.max() < 6:
        return None
    shortest = int(np.quantile(sizes[sizes >= 6], 0.75))
    users = random.permutation(np.flatnonzero(sizes >= shortest))[:SAMPLED_USERS]
    histories = [build.vectors[random.permutation(_items(build, user))[:MOST_POINTS]] for user in users]
    counts = range(2, min(MOST_CLUSTERS, shortest // 2) + 1)
    values = [float(np.mean([silhouette(one, kmeans(one, k, seed)[0], k) for one in histories])) for k in counts]
    return {"users": len(users), "shortest": shortest, "clusters": list(counts), "values": values}


def clusters(run: Run, user: int, seed: int) -> list[dict[str, Any]] | None:
    """Figure 9: a user's items on their two principal axes, clustered as the build did."""
    build, settings = run.period.build, run.model.featurizer.retrieval
    items = _items(build, user)
    if len(items) < 3:
        return None
    points = build.vectors[items]
    start = mix(hash_texts(build.log.users.ids.gather([user])), np.array([seed])).astype(np.uint32)[0]
    cluster = interest_clusters(points, settings.clusters, settings.silhouette, start)[0]
    centered = points - points.mean(0)
    flat = centered @ np.linalg.svd(centered, full_matrices=False)[2][:2].T
    center = np.isin(np.arange(len(items)), build.centers.node[user])
    table = pl.DataFrame({"name": _names(build, items), "x": flat[:, 0], "y": flat[:, 1], "cluster": cluster})
    return table.with_columns(center=center).sort("center", maintain_order=True).tail(MOST_POINTS).to_dicts()


def attention(held: HeldOut, run: Run, chosen: int) -> dict[str, Any] | None:
    """Figure 10: eq. 9's weight for each center, for targets from different interests of one list's user."""
    model, build, asked = run.model, run.period.build, held.lists.take(np.array([chosen]))
    ranker, user = model.featurizer.settings, int(asked.moments.user[0])
    nodes = build.centers.node[user][build.centers.node[user] >= 0]
    if (ranker.model, ranker.interest, model.featurizer.retrieval.history) != ("glsm", "glsm", "graph") or len(
        nodes
    ) < 2:
        return None
    from ..ranker.center_weights import center_weights

    centers, cluster = _items(build, user)[nodes], build.centers.cluster[user, : len(nodes)]
    targets = centers[np.unique(cluster, return_index=True)[1][:TARGETS]]  # each cluster's most important center
    blank = np.zeros(len(targets), np.float32)
    asked = replace(asked, offsets=np.array([0, len(targets)]), item=targets, label=blank, weight=blank, exposure=blank)
    inputs = examples_of(held.log, build, asked, model.featurizer).inputs
    weights = center_weights(model, model.encoding.encode(inputs, held.log.catalogue, held.log.numbering.scenes))
    order = np.argsort(cluster, kind="stable")
    return {
        "targets": _names(build, targets),
        "centers": _names(build, centers[order]),
        "clusters": cluster[order].tolist(),
        "weights": weights[:, order].T.tolist(),
    }


def exposure(held: HeldOut, rankers: dict[str, Array]) -> dict[str, Any] | None:
    """Figure 11: in each scene, a category's share of what was chosen, and of each ranker's first places.

    The categories are those whose share of the choices depends most on the scene. Without categories, items stand in.
    """
    catalogue, lists = held.log.catalogue, held.lists
    by_category = len(catalogue.categories) > 1
    names = catalogue.table.select(pl.col("category") if by_category else pl.coalesce("title", "item")).to_series()
    scene = held.log.numbering.scenes.ids.gather(lists.moments.scene[held.request])
    rows = pl.DataFrame({"list": held.request, "scene": scene, "group": names.gather(lists.item), **rankers})
    first = pl.col(*rankers).rank("ordinal", descending=True).over("list") <= EXPOSED
    series = ["chosen", *rankers]
    counts = rows.with_columns(first, chosen=lists.label > 0).group_by("scene", "group").agg(pl.sum(*series))
    totals = counts.group_by("scene").agg(pl.sum("chosen")).filter(pl.col("chosen") > 0)
    scenes = totals.sort("chosen", "scene", descending=True)["scene"].head(SCENES).to_list()
    if len(scenes) < 2:
        return None
    counts = counts.filter(pl.col("scene").is_in(scenes))
    expected = pl.sum("chosen").over("scene") * pl.sum("chosen").over("group") / pl.sum("chosen")
    surprises = counts.select("group", surprise=((pl.col("chosen") - expected) ** 2 / (expected + 1)))
    groups = surprises.drop_nulls().group_by("group").sum().sort("surprise", "group", descending=True)["group"]
    shares = counts.with_columns(pl.col(series) / pl.sum(*series).over("scene"))
    found = shares.rows_by_key(["group", "scene"], named=True, unique=True)
    starts = held.log.numbering.scene_settings.starts
    scenes.sort(key=lambda name: (starts.get(name, 24), name))
    return {
        "of": "category" if by_category else "item",
        "places": EXPOSED,
        "scenes": scenes,
        "groups": {
            group: {name: [found.get((group, scene), {}).get(name, 0.0) for scene in scenes] for name in series}
            for group in groups.head(GROUPS)
        },
    }
