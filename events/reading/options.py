"""What a user may say about how to read their files."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...storage.errors import UserError
from ..settings import is_zone


@dataclass(frozen=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)  # `user` or `items.item` → the file's name for it
    header: Sequence[str] | None = None
    actions: Mapping[str, str] = field(default_factory=dict)
    default_action: str | None = None
    time_format: str | None = None
    input_time_zone: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    default_time: int | None = None

    def __post_init__(self) -> None:
        if self.input_time_zone is not None:
            check_zone(self.input_time_zone)
        if self.decimal not in (None, ".", ","):
            raise UserError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        try:
            codecs.lookup(self.encoding)
            "".encode(self.encoding)
        except LookupError:
            raise UserError(f"{self.encoding!r} is not an encoding. Try cp1252, gb18030 or utf-16.") from None


def check_zone(name: str) -> None:
    if not is_zone(name):
        raise UserError(f"{name!r} is not a time zone. Use a name such as UTC or Asia/Shanghai.")
