"""One Ladybug file: written once by COPY, and then only read."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import ladybug
import polars as pl

from ..storage.atomic import replacing
from ..storage.errors import GlsmError

# Each table's definition, and what makes its rows: they are made one table at a time.
Tables: TypeAlias = Mapping[str, Callable[[], pl.DataFrame]]

ROOM = 1 << 39  # for writing. Ladybug's default reserves 8 TB of addresses, of which a process can have only a dozen
DAMAGE = (RuntimeError, ValueError, IndexError, MemoryError, FileNotFoundError)  # whatever a damaged header leads to


def write_file(path: Path, contents: Tables) -> None:
    try:
        with replacing(path) as draft, ladybug.Database(draft, max_db_size=ROOM) as database:
            for definition, make in contents.items():
                # A connection holds on to the rows that it was given until it is closed.
                with ladybug.Connection(database) as connection:
                    connection.execute(f"CREATE {definition}")
                    rows = make().rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
                    if len(rows):
                        connection.execute(f"COPY {definition.split()[2].split('(')[0]} FROM $rows", {"rows": rows})
    except RuntimeError as error:
        raise GlsmError(f"The embedded graph could not be written in {path.parent}: {error}") from error


def run(connection: ladybug.Connection, query: str, parameters: Mapping[str, Any]) -> tuple[list[str], list[Any]]:
    """The names of the columns, and the rows."""
    result = connection.execute(query, dict(parameters))
    assert not isinstance(result, list)  # there is one statement
    with result:
        return result.get_column_names(), result.get_all()


class OpenFile:
    """Opening raises one of `DAMAGE` for a file that is not sound. Safe to use from several threads."""

    def __init__(self, path: Path, pool: int = 0) -> None:
        room = 1 << max(2 * path.stat().st_size, 1 << 30).bit_length()
        self.database = ladybug.Database(path, read_only=True, max_db_size=room, buffer_pool_size=pool)
        self._idle: list[ladybug.Connection] = []
        if not self.read("CALL show_tables() RETURN name", {}):
            raise ValueError("an empty file")

    def read(self, query: str, parameters: Mapping[str, Any]) -> list[Any]:
        with self._connection() as connection:
            return run(connection, query, parameters)[1]

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self.database.close()

    @contextmanager
    def _connection(self) -> Iterator[ladybug.Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = ladybug.Connection(self.database, num_threads=1)
        try:
            yield connection
        finally:
            self._idle.append(connection)
