"""A position in the event store."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mark:
    inputs: tuple[int, ...] = ()  # the inputs that hold events
    live: int = 0  # the last live event's sequence number
    tables: int = 0  # rises when items, users or features change
    erasures: int = 0  # rises when an input is removed or a user forgotten

    def extends(self, older: "Mark") -> bool:
        """Whether the store only grew since `older`, so that what was made from it can be brought up to date."""
        return (
            self.erasures == older.erasures
            and self.inputs[: len(older.inputs)] == older.inputs
            and self.live >= older.live
            and self.tables >= older.tables
        )

    def to_json(self) -> dict[str, Any]:
        return {"inputs": list(self.inputs), "live": self.live, "tables": self.tables, "erasures": self.erasures}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Mark":
        return cls(tuple(fields["inputs"]), fields["live"], fields["tables"], fields["erasures"])
