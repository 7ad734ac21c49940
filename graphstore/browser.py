"""The address that opens Neo4j Browser on one user's graph."""

import re
from urllib.parse import quote, urlencode, urlsplit

from .bolt import Connection, QueryRefused
from .queries import inlined, prefixed

# Browser draws every relationship between the nodes returned, so the User is left out: it would add a spoke to each.
# Of a node's labels, the one that it meets last gives the colour, so the centers come last.
LOCAL_GRAPH = """\
MATCH (:User {id: $user})-[:TOUCHED]->(n:UserItem)
WITH n ORDER BY n:Center DESC, EXISTS { (n)-[:FOLLOWED_BY]-(:Center) } DESC, n.count DESC LIMIT 80
WITH collect(n) AS shown UNWIND shown AS n
OPTIONAL MATCH (n)-[r:FOLLOWED_BY]->(m) WHERE m IN shown
RETURN n, r ORDER BY n:Center"""
HOSTED_BROWSER = "https://browser.neo4j.io/"  # Aura serves none of its own


def local_graph_query(prefix: str, user: str) -> str:
    """Browser cuts a query short at & or #, even when they are encoded, so they go as Cypher's own escapes."""
    query = inlined(prefixed(LOCAL_GRAPH, prefix), {"user": user})
    return re.sub("[&#%+]", lambda match: f"\\u{ord(match[0]):04x}", query)


def browser_address(connection: Connection, user: str, page: str | None = None) -> str:
    """It fills in the log-in, but for the password, and the query. `page` is where Browser is served."""
    address = connection.address
    server = urlsplit(address.uri)
    fields = {
        "dbms": f"{server.scheme}://{address.username}@{server.netloc}",
        "db": address.database,
        "cmd": "edit",
        "arg": local_graph_query(connection.prefix, user),
    }
    given = {name: value for name, value in fields.items() if value}
    return f"{page or _page(connection)}?{urlencode(given, quote_via=quote)}"


def _page(connection: Connection) -> str:
    server = urlsplit(connection.address.uri)
    if (server.hostname or "").endswith(".neo4j.io"):
        return HOSTED_BROWSER
    scheme, port = ("https", 7473) if "+s" in server.scheme else ("http", 7474)
    try:
        setting = f"server.{scheme}.advertised_address"
        [(advertised,)] = connection.read(
            "SHOW SETTINGS YIELD name, value WHERE name = $name RETURN value", name=setting
        )
        port = int(advertised.rpartition(":")[2])
    except (QueryRefused, ValueError):  # only administrators may read settings
        pass
    host = re.sub(r":\d+$", "", server.netloc)
    return f"{scheme}://{host}:{port}/browser/"
