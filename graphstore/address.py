"""Where a Neo4j server is, and how to log in to it."""

import os
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Address:
    uri: str
    username: str
    password: str | None = field(repr=False)
    database: str | None  # None is the user's home database


def from_environment(uri: str) -> Address:
    variable = os.environ.get
    return Address(
        uri,
        variable("NEO4J_USERNAME") or "neo4j",
        variable("NEO4J_PASSWORD") or None,
        variable("NEO4J_DATABASE") or None,
    )
