"""Sharing a server: whose the labels are, and how to remove only what glsm wrote.

A marker node names the workspace that owns a prefix. glsm's users and items have the property `glsm`, and its user
items are those that its users touch. A relationship is glsm's if its type and both its ends are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..storage.errors import UserError
from ..storage.progress import track
from .bolt import Connection, Transaction
from .queries import LABELS, MARKER
from .tables import FORMAT

KEYS = {MARKER: "name", "User": "id", "Item": "id"}
USERS_A_TRANSACTION, ROWS_A_TRANSACTION = 10, 10_000

# A node to which someone else attached a relationship stays, with only its id: the relationship cannot outlive it.
DELETE_NODES = """
UNWIND $nodes AS id MATCH (n) WHERE elementId(n) = id
WITH n, EXISTS { (n)--() } AS attached
FOREACH (_ IN CASE WHEN attached THEN [1] ELSE [] END |
    REMOVE n:User:Item:UserItem:Center SET n = {id: coalesce(n.id, n.item)})
FOREACH (_ IN CASE WHEN attached THEN [] ELSE [1] END | DELETE n)"""

UNLINK_USER_ITEMS = """
UNWIND $nodes AS id MATCH (n)-[r]-(other) WHERE elementId(n) = id
AND (r:FOLLOWED_BY AND other:UserItem OR r:OF AND other:Item OR r:TOUCHED|CENTER AND other:User)
DELETE r"""


@dataclass(frozen=True)
class Marker:
    workspace: str
    format: int
    digest: int | None  # None while the global graph is being changed


def read_marker(connection: Connection) -> Marker | None:
    rows = connection.read("MATCH (g:GlsmGraph) RETURN g.workspace, g.format, g.digest")
    return Marker(*rows[0]) if rows else None


def check_labels(connection: Connection, workspace_id: str) -> Marker | None:
    """Refuse labels that other data or another workspace uses. Changes nothing."""
    prefix, marker = connection.prefix, read_marker(connection)
    where = f"Neo4j at {connection.address.uri}"
    mend = f"Give this workspace labels of its own, with {'another ' if prefix else ''}--graph-prefix, such as "
    mend += f"--graph-prefix {prefix}Glsm"
    if marker is not None and marker.workspace != workspace_id:
        raise UserError(
            f"{where} holds another workspace's graph under these labels. {mend}, "
            f"or remove that graph with `glsm neo4j drop --graph {connection.address.uri}"
            f"{f' --graph-prefix {prefix}' if prefix else ''}`."
        )
    if marker is not None and marker.format > FORMAT:
        raise UserError(f"The graph in {where} has format {marker.format}, and this glsm reads {FORMAT}. Upgrade glsm.")
    for label in ("User", "Item") if marker else LABELS:
        condition = "WHERE n.glsm IS NULL" if marker else ""
        if connection.read(f"MATCH (n:{label}) {condition} RETURN 1 LIMIT 1"):
            raise UserError(f"{where} has :{prefix}{label} nodes that glsm did not write. {mend}.")
    if marker is None:
        ours = {_constraint(prefix, label) for label in KEYS}
        for kind in ("INDEXES", "CONSTRAINTS"):
            for name, labels in connection.read(f"SHOW {kind} YIELD name, labelsOrTypes"):
                if name not in ours and (taken := {prefix + label for label in LABELS} & set(labels or ())):
                    raise UserError(f"{where} has a schema of its own on :{min(taken)} ({name}). {mend}.")
    return marker


def constrain(connection: Connection) -> None:
    def create(transaction: Transaction) -> None:
        for label, key in KEYS.items():
            name = _constraint(connection.prefix, label)
            if name not in present:
                transaction.run(f"CREATE CONSTRAINT {name} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE")

    present = {row[0] for row in connection.read("SHOW CONSTRAINTS YIELD name")}
    connection.transact(create)


def is_empty(connection: Connection) -> bool:
    """Whether the database has no node, and no schema but the built-in look-ups."""
    return not (
        connection.read("MATCH (n) RETURN 1 LIMIT 1")
        or connection.read("SHOW INDEXES YIELD type WHERE type <> 'LOOKUP'")
    )


def delete_user_items(transaction: Transaction, nodes: Sequence[str]) -> None:
    if nodes:
        transaction.run(UNLINK_USER_ITEMS, nodes=nodes)
        transaction.run(DELETE_NODES, nodes=nodes)


def clear_users(transaction: Transaction, users: Sequence[str]) -> list[str]:
    """Delete these users' local graphs. Returns the element ids of the users' own nodes."""
    rows = transaction.run(
        "UNWIND $users AS id MATCH (u:User {id: id, glsm: true}) OPTIONAL MATCH (u)-[:TOUCHED]->(n:UserItem) "
        "RETURN elementId(u), collect(elementId(n))",
        users=users,
    )
    delete_user_items(transaction, [node for _, nodes in rows for node in nodes])
    return [user for user, _ in rows]


def delete_users(transaction: Transaction, users: Sequence[str]) -> None:
    transaction.run(DELETE_NODES, nodes=clear_users(transaction, users))


def delete_items(transaction: Transaction, items: Sequence[str]) -> None:
    own = "UNWIND $items AS id MATCH (i:Item {id: id, glsm: true}) "
    transaction.run(own + "MATCH (i)-[r:NEXT]-(:Item {glsm: true}) DELETE r", items=items)
    transaction.run(DELETE_NODES, nodes=[row[0] for row in transaction.run(own + "RETURN elementId(i)", items=items)])


def drop(connection: Connection) -> None:
    """Remove the graph under the connection's prefix. The marker goes last, so a drop cut short can be run again."""
    connection.write("MATCH (g:GlsmGraph) REMOVE g.digest, g.writer")
    users = [row[0] for row in connection.read("MATCH (u:User {glsm: true}) RETURN u.id")]
    for start in track(range(0, len(users), USERS_A_TRANSACTION), "Removing users"):
        batch = users[start : start + USERS_A_TRANSACTION]
        connection.write("UNWIND $users AS id MATCH (u:User {id: id}) REMOVE u.digest", users=batch)
        connection.transact(partial(delete_users, users=batch))
    # Sized by degree, since a few popular items hold most of the relationships.
    items: list[str] = []
    size = 0
    for item, degree in connection.read("MATCH (i:Item {glsm: true}) RETURN i.id, COUNT { (i)--() }"):
        items.append(item)
        size += degree + 1
        if size >= ROWS_A_TRANSACTION:
            connection.transact(lambda transaction: delete_items(transaction, items))
            items.clear()
            size = 0
    connection.transact(lambda transaction: delete_items(transaction, items))
    drop_constraints(connection)
    connection.write("MATCH (g:GlsmGraph) DELETE g")


def drop_constraints(connection: Connection) -> None:
    for label in KEYS:
        connection.write(f"DROP CONSTRAINT {_constraint(connection.prefix, label)} IF EXISTS")


def _constraint(prefix: str, label: str) -> str:
    return f"glsm_{prefix}{label}_{KEYS[label]}"
