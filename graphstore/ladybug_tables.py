"""What goes into a Ladybug file: the whole graph, or a piece with no more than retrieval's queries read."""

import numpy as np
import polars as pl

from ..storage.arrays import Array, groups_of, spans
from . import tables
from .ladybug_file import Tables
from .model import Graph

USER = "NODE TABLE User(id STRING PRIMARY KEY, digest INT64)"
TOUCHED = "REL TABLE TOUCHED(FROM User TO UserItem)"


def whole(graph: Graph) -> Tables:
    nodes = tables.user_items(graph)
    user_item = "key INT64 PRIMARY KEY, item STRING, title STRING, count INT64, last_time TIMESTAMP, action STRING"
    marker = pl.DataFrame({"format": [tables.FORMAT], "digest": [graph.digest]})
    return {
        "NODE TABLE GlsmGraph(format INT64 PRIMARY KEY, digest INT64)": lambda: marker,
        "NODE TABLE Item(id STRING PRIMARY KEY, category STRING, title STRING)": lambda: tables.items(graph),
        USER: lambda: graph.users.select("id", "digest"),
        f"NODE TABLE UserItem({user_item})": lambda: nodes.drop("user").cast({"last_time": pl.Datetime("us")}),
        "REL TABLE NEXT(FROM Item TO Item, count INT64)": lambda: tables.next_items(graph),
        "REL TABLE FOLLOWED_BY(FROM UserItem TO UserItem, count INT64)": lambda: tables.edges(graph),
        "REL TABLE CENTER(FROM User TO UserItem, importance DOUBLE, cluster INT64)": lambda: tables.centers(graph),
        TOUCHED: lambda: nodes.select("user", "key"),
        "REL TABLE OF(FROM UserItem TO Item)": lambda: nodes.select("key", "item"),
    }


def _runs(column: pl.Series, first: Array, last: Array) -> tuple[Array, Array]:
    """The rows at which an ascending column lies in these half-open ranges, and each range's offset among them."""
    values = column.to_numpy()
    return spans(values.searchsorted(first.astype(values.dtype)), values.searchsorted(last.astype(values.dtype)))


def of_users(graph: Graph, users: Array) -> Tables:
    """The local graphs of these rows of `graph.users`. A node's key is its row in the whole graph."""
    keys, offsets = _runs(graph.nodes["user"], users, users + 1)
    owner = graph.users["id"].gather(users[groups_of(offsets)])
    first = keys[offsets[:-1][np.diff(offsets) > 0]], keys[offsets[1:][np.diff(offsets) > 0] - 1] + 1
    edges = _runs(graph.edges["source"], *first)[0]
    touched = pl.DataFrame({"user": owner, "key": keys})
    return {
        USER: lambda: graph.users.select("id", "digest")[users],
        "NODE TABLE UserItem(key INT64 PRIMARY KEY, item STRING)": lambda: pl.DataFrame(
            {"key": keys, "item": graph.items["id"].gather(graph.nodes["item"].gather(keys))}
        ),
        "REL TABLE FOLLOWED_BY(FROM UserItem TO UserItem)": lambda: graph.edges.select("source", "target")[edges].cast(
            pl.Int64
        ),
        "REL TABLE CENTER(FROM User TO UserItem)": lambda: touched.filter(
            np.isin(keys, graph.centers["node"].to_numpy(), kind="table")
        ),
        TOUCHED: lambda: touched,
    }


def of_items(graph: Graph, items: Array) -> Tables:
    """The `NEXT` edges from these rows of `graph.items`. Targets need no index of their ids."""
    edges, ids = graph.next[_runs(graph.next["source"], items, items + 1)[0]].cast(pl.Int64), graph.items["id"]
    targets = np.flatnonzero(np.bincount(edges["target"].to_numpy()))
    return {
        "NODE TABLE Item(id STRING PRIMARY KEY)": lambda: ids[items].to_frame(),
        "NODE TABLE Target(key INT64 PRIMARY KEY, id STRING)": lambda: pl.DataFrame(
            {"key": targets, "id": ids[targets]}
        ),
        "REL TABLE NEXT(FROM Item TO Target, count INT64)": lambda: edges.with_columns(
            source=ids.gather(edges["source"])
        ),
    }
