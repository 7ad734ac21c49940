"""The `[graph]` table of `glsm.toml`."""

import re
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from ..storage.settings import Section

SCHEMES = ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")


class GraphSettings(Section):
    model_config = ConfigDict(hide_input_in_errors=True)  # a refused URI may hold a password

    store: str = Field("embedded", description="`embedded`, `neo4j` (the private server) or your own server's URI.")
    prefix: str = Field("", description="Put before each label on Neo4j, to share a database.")
    history_days: float | None = Field(None, gt=0, description="Older events make no node or edge.")
    timeout_seconds: float = Field(
        5.0, gt=0, description="A server this long silent is down; a slow query is waited for."
    )
    heap_mb: int = Field(1024, ge=256, description="The private server's heap, from its next start.")
    page_cache_mb: int = Field(1024, ge=16, description="Its page cache, taken only as the graph fills it.")

    @field_validator("store")
    @classmethod
    def _known_store(cls, store: str) -> str:
        if store in ("embedded", "neo4j"):
            return store
        if "@" in store:
            raise ValueError("the URI may hold no user or password: set NEO4J_USERNAME and NEO4J_PASSWORD instead")
        try:
            uri = urlsplit(store)
            plain = uri.scheme in SCHEMES and uri.hostname and uri.port != 0 and uri.path in ("", "/")
        except ValueError:
            plain = False
        if not plain or "?" in store or "#" in store:
            raise ValueError("give embedded, neo4j, or a URI such as bolt://localhost:7687 or neo4j+s://HOST")
        return store.rstrip("/")

    @field_validator("prefix")
    @classmethod
    def _plain_prefix(cls, prefix: str) -> str:
        if not re.fullmatch(r"([A-Za-z][A-Za-z0-9_]{0,39})?", prefix):
            raise ValueError("a prefix is a letter, then up to 39 letters, digits or underscores, such as Shop")
        return prefix

    @property
    def label_prefix(self) -> str:
        """The embedded store shares its file with nobody, so its labels are always plain."""
        return "" if self.store == "embedded" else self.prefix
