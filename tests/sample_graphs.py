"""Graphs made from event sequences by plain Python, and the answers that a store should give about them."""

import hashlib
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import polars as pl

from glsm.graphstore.model import Graph

AWKWARD = [
    *("9007199254740993", "9007199254740992", "007", "7", "NA", "null", "a/b;c", 'O\'Neil "x"', "店铺", "😀"),
    *("[1,2]", '{"a": 1}', "a\\", "\\u0041", "two\nlines", "cr\rlf\r\n.", "$user", "a,b", ":User", "x&y#z", "`", "//"),
    *("2020-01-01", "true", "550e8400-e29b-41d4-a716-446655440000", "</script><b>", '""', "a\tb"),
]


def digest(value):
    return int.from_bytes(hashlib.sha256(repr(value).encode()).digest()[:8], signed=True)


def random_histories(seed, users=12, items=40, longest=60):
    """user → items in time order. Ids include the awkward ones."""
    rng = random.Random(seed)
    catalogue = AWKWARD + [f"i{n}" for n in range(items)]
    names = AWKWARD + [f"u{n}" for n in range(users)]
    return {user: rng.choices(catalogue, k=rng.randint(1, longest)) for user in names} | {"loner": ["i0"]}


def later(histories, seed):
    """Some users act again, some lose their oldest events, one is forgotten and one is new."""
    rng = random.Random(seed)
    catalogue = [*sorted({item for items in histories.values() for item in items}), f"new{seed}"]
    changed = {
        user: items[rng.choice([0, 0, 5]) :] + rng.choices(catalogue, k=6) if rng.random() < 0.6 else items
        for user, items in histories.items()
    }
    del changed[rng.choice(sorted(changed))]
    return changed | {f"newcomer{seed}": rng.choices(catalogue, k=9)}


def transitions(items):
    return Counter((a, b) for a, b in pairwise(items) if a != b)


def centers_of(items):
    return [item for item, _ in Counter(items).most_common(4)]


def make_graph(histories, titles=None):
    ids = sorted(
        {item for items in histories.values() for item in items}, key=lambda item: digest((item, len(histories)))
    )
    row = {item: n for n, item in enumerate(ids)}
    titles = {item: f"Title of {item}" for item in ids if digest(item) % 3} | (titles or {})
    items = [(item, f"c{digest(item) % 4}" if digest(item) % 5 else None, titles.get(item)) for item in ids]
    following = sum(map(transitions, histories.values()), Counter())
    nodes, edges, centers = [], [], []
    for user, history in enumerate(histories.values()):
        node = {}
        last = {item: position for position, item in enumerate(history)}
        for item, count in sorted(Counter(history).items(), key=lambda pair: row[pair[0]]):
            node[item] = len(nodes)
            time = 1_800_000_000_000_001 + last[item] * 1_000_003
            nodes.append((user, row[item], count, time, "order" if count > 1 else "click"))
        edges += sorted((node[a], node[b], count) for (a, b), count in transitions(history).items())
        centers += [(node[item], 1 / (n + len(history)), n % 2) for n, item in enumerate(centers_of(history))]

    def table(rows, **schema):
        return pl.DataFrame(rows, schema=schema, orient="row")

    number, text = pl.Int32, pl.String
    return Graph(
        digest=digest((sorted(items), sorted(following.items()))),
        items=table(items, id=text, category=text, title=text),
        next=table(
            sorted((row[a], row[b], n) for (a, b), n in following.items()), source=number, target=number, count=number
        ),
        users=table([(user, digest(history)) for user, history in histories.items()], id=text, digest=pl.Int64),
        nodes=table(nodes, user=number, item=number, count=number, last_time=pl.Int64, action=text),
        edges=table(edges, source=number, target=number, count=number),
        centers=table(centers, node=number, importance=pl.Float32, cluster=number),
    )


def breadth_first(history, start, hops):
    neighbors = defaultdict(set)
    for a, b in transitions(history):
        neighbors[a].add(b)
        neighbors[b].add(a)
    reached = {start: 0}
    for hop in range(1, hops + 1):
        reached = {neighbor: hop for item in reached for neighbor in neighbors[item]} | reached
    return reached


def stored(store, prefix=""):
    """Everything that a store holds, read back by Cypher, in a form that can be compared."""
    user, node, item = (prefix + label for label in ("User", "UserItem", "Item"))
    queries = {
        "items": f"MATCH (i:{item}) RETURN i.id, i.category, i.title",
        "next": f"MATCH (a:{item})-[r:NEXT]->(b) RETURN a.id, b.id, r.count",
        "users": f"MATCH (u:{user}) RETURN u.id, u.digest",
        "node count": f"MATCH (n:{node}) RETURN count(n)",
        "nodes": f"MATCH (u:{user})-[:TOUCHED]->(n)-[:OF]->(i) "
        "RETURN u.id, n.item, i.id, n.title, n.count, n.last_time, n.action",
        "edges": f"MATCH (u:{user})-[:TOUCHED]->(a)-[r:FOLLOWED_BY]->(b) RETURN u.id, a.item, b.item, r.count",
        "centers": f"MATCH (u:{user})-[r:CENTER]->(n) RETURN u.id, n.item, r.importance, r.cluster",
    }
    return {name: Counter(tuple(row.values()) for row in store.cypher(query)) for name, query in queries.items()}


def expected(graph):
    """What `stored` should give."""
    items, users = graph.items.rows(), graph.users["id"]
    nodes = [(users[user], items[item], *rest) for user, item, *rest in graph.nodes.rows()]
    epoch = datetime.fromtimestamp(0, UTC)
    rows = {
        "items": items,
        "next": [(items[a][0], items[b][0], count) for a, b, count in graph.next.rows()],
        "users": graph.users.rows(),
        "node count": [(len(nodes),)],
        "nodes": [
            (user, item, item, title or item, count, epoch + timedelta(microseconds=time), action)
            for user, (item, _, title), count, time, action in nodes
        ],
        "edges": [(nodes[a][0], nodes[a][1][0], nodes[b][1][0], count) for a, b, count in graph.edges.rows()],
        "centers": [(nodes[node][0], nodes[node][1][0], *rest) for node, *rest in graph.centers.rows()],
    }
    return {name: Counter(part) for name, part in rows.items()}
