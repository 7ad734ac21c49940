"""The Cypher that reads the graph. Both stores run the same text, but where Ladybug would be slow."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

MARKER = "GlsmGraph"  # the label of the one node that says whose graph this is, and which build's
LABELS = ("User", "Item", "UserItem", "Center", MARKER)

# Each query reads the digest last, after its aggregation. A load clears a digest before it changes what the digest
# covers, so an answer that ends on the reader's digest saw none of that load.
AROUND_CENTERS = """\
MATCH (u:User {id: $user})-[:CENTER]->(c:UserItem) WHERE c.item IN $items
MATCH p = (c)-[:FOLLOWED_BY*0..HOPS]-(n:UserItem)
WITH u, c, n, min(length(p)) AS distance
WITH u, c.item AS center, collect(n.item) AS items, collect(distance) AS hops
RETURN center, items, hops, u.digest AS digest"""

# Neo4j plans the query above as a breadth-first search. Ladybug lists every walk instead, which does not end for a
# very long history, so it gets the same search in its own syntax.
AROUND_CENTERS_EMBEDDED = """\
MATCH (u:User {id: $user})-[:CENTER]->(c:UserItem) WHERE c.item IN $items
OPTIONAL MATCH (c)-[p:FOLLOWED_BY* SHORTEST 1..HOPS]-(n:UserItem)
WITH u, c.item AS center, collect(n.item) AS far, collect(length(p)) AS distances
RETURN center, CASE WHEN far IS NULL THEN [center] ELSE list_prepend(far, center) END AS items,
    CASE WHEN far IS NULL THEN [0] ELSE list_prepend(distances, 0) END AS hops, u.digest AS digest"""

AROUND_ITEMS = """\
MATCH (u:User {id: $user})-[:TOUCHED]->(c:UserItem) WHERE c.item IN $items
OPTIONAL MATCH (c)-[:FOLLOWED_BY]-(n:UserItem)
WITH u, c.item AS item, collect(n.item) AS items
RETURN item, items, u.digest AS digest"""

SUCCESSORS = """\
MATCH (a:Item)-[r:NEXT]->(b:Item) WHERE a.id IN $items
RETURN a.id AS item, collect(b.id) AS items, collect(r.count) AS counts"""

# Ladybug reads every item for `IN`, and uses its index only for one id at a time. A piece's targets are no `Item`s.
SUCCESSORS_EMBEDDED = SUCCESSORS.replace("IN $items", "= $item").replace("b:Item", "b")

USER_DIGEST = "MATCH (u:User {id: $user}) RETURN u.digest AS digest"

GRAPH_DIGEST = "MATCH (g:GlsmGraph) RETURN g.digest AS digest"


@lru_cache(maxsize=256)
def prefixed(query: str, prefix: str) -> str:
    """One of glsm's own queries, with the prefix before each label. Values are put in afterwards, if at all."""
    return re.sub(rf":({'|'.join(LABELS)})\b", rf":{prefix}\1", query)


def around_centers(hops: int, embedded: bool = False) -> str:
    """Cypher takes no parameter as a hop bound."""
    return (AROUND_CENTERS_EMBEDDED if embedded and hops > 1 else AROUND_CENTERS).replace("HOPS", f"{hops:d}")


def literal(value: str | Sequence[str]) -> str:
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return f"[{', '.join(map(literal, value))}]"


def inlined(query: str, values: Mapping[str, str | Sequence[str]]) -> str:
    """The query with its parameters written out, for people to paste. One pass, so no value is read as a name."""
    return re.sub(r"\$(\w+)", lambda name: literal(values[name[1]]), query)
