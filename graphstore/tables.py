"""A `Graph` as the stores write it: one table for each kind of node and relationship."""

import polars as pl

from .model import Graph

FORMAT = 1  # of the graph model, as stored on the marker node


def user_items(graph: Graph) -> pl.DataFrame:
    """key (the node's row), user, item (ids), title, count, last_time, action."""
    nodes = graph.nodes
    captions = graph.items["title"].cast(pl.String).fill_null(graph.items["id"])
    return pl.DataFrame(
        {
            "key": pl.int_range(nodes.height, eager=True),
            "user": graph.users["id"].gather(nodes["user"]),
            "item": graph.items["id"].gather(nodes["item"]),
            "title": captions.gather(nodes["item"]),
            "count": nodes["count"].cast(pl.Int64),
            "last_time": nodes["last_time"].cast(pl.Int64),
            "action": nodes["action"].cast(pl.String),
        }
    )


def items(graph: Graph) -> pl.DataFrame:
    return graph.items.select(pl.col("id", "category", "title").cast(pl.String))


def next_items(graph: Graph) -> pl.DataFrame:
    """source, target (ids), count."""
    ids = graph.items["id"]
    return graph.next.select(
        source=ids.gather(graph.next["source"]),
        target=ids.gather(graph.next["target"]),
        count=pl.col("count").cast(pl.Int64),
    )


def edges(graph: Graph) -> pl.DataFrame:
    """source, target (keys), count."""
    return graph.edges.select(pl.col("source", "target", "count").cast(pl.Int64))


def centers(graph: Graph) -> pl.DataFrame:
    """user (id), key, importance, cluster."""
    return graph.centers.select(
        user=graph.users["id"].gather(graph.nodes["user"].gather(graph.centers["node"])),
        key=pl.col("node").cast(pl.Int64),
        importance=pl.col("importance").cast(pl.Float64),
        cluster=pl.col("cluster").cast(pl.Int64),
    )
