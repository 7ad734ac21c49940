"""`Engine.embeddings` and `Engine.centers`: a build's results as tables, for other systems."""

import numpy as np
import polars as pl

from .reader import Reader


def embeddings(reader: Reader) -> pl.DataFrame:
    """Each built item's graph embedding, of unit length: item, embedding. An item with nothing to go by is left out."""
    build = reader.present().build
    vectors = build.vectors[: build.log.n_items]
    table = pl.DataFrame({"item": build.log.catalogue.items.ids, "embedding": vectors})
    return table.filter(pl.Series(np.asarray(vectors.any(1))))


def centers(reader: Reader) -> pl.DataFrame:
    """Each user's center nodes, the most important first: user, item, rank (from 1), importance, cluster."""
    build = reader.present().build
    user, rank = np.nonzero(build.centers.node >= 0)
    item = build.graphs.item[build.graphs.offsets[user] + build.centers.node[user, rank]]
    return pl.DataFrame(
        {
            "user": build.log.users.ids.gather(user),
            "item": build.log.catalogue.items.ids.gather(item),
            "rank": rank + 1,
            "importance": build.centers.importance[user, rank],
            "cluster": build.centers.cluster[user, rank],
        }
    )
