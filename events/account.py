"""What an ingest read, stored and set aside."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass
class TableAccount:
    """One of the events, items and users tables."""

    files: int = 0
    rows: int = 0  # all that were read, less empty ones
    stored: int = 0
    repeated: int = 0  # already in the store, or twice in this ingest
    ignored: int = 0  # by `--action NAME=ignore`
    forgotten: int = 0  # of users who were forgotten
    set_aside: dict[str, int] = field(default_factory=dict)  # by reason
    columns: dict[str, str] = field(default_factory=dict)  # glsm's name → how it was read
    other_columns: list[str] = field(default_factory=list)  # kept for items and users; not for events


@dataclass
class Account:
    tables: dict[str, TableAccount] = field(default_factory=dict)
    # These describe the good rows of the events, new or not.
    actions: dict[str, int] = field(default_factory=dict)
    users: int = 0
    items: int = 0
    first_time: str | None = None
    last_time: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # user → why they are stored but not learned from
    features: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    set_aside_file: str | None = None
    input: int | None = None  # its id in `glsm inputs list`
    dry_run: bool = False
    graph: str = ""  # the store, in words
    graph_estimate: dict[str, Any] | None = None  # from a dry run against a server
    build: dict[str, Any] | None = None
    example: dict[str, Any] | None = None  # a `user` and some of their `items`, to try commands with

    @property
    def events(self) -> int:
        """How many events were new."""
        return self.tables["events"].stored if "events" in self.tables else 0

    @property
    def set_aside(self) -> int:
        return sum(sum(table.set_aside.values()) for table in self.tables.values())

    def to_json(self) -> dict[str, Any]:
        return {"events": self.events, "set_aside": self.set_aside, **asdict(self)}
