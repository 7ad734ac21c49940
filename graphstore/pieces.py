"""The embedded store's files, and the index that says which of them answers for each user and each item.

A small graph is one whole file. A large one is cut into pieces, so that no file needs much memory to write. A later
build links to the earlier files, and adds pieces for only the users and items whose digests have changed.
"""

import shutil
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..storage.arrays import Array, blocks, load_table, offsets_of, save_table
from ..storage.executor import in_threads
from ..storage.hashing import mix, sums_of
from . import ladybug_tables
from .ladybug_file import Tables, write_file
from .model import Graph

WHOLE = "graph.lbug"
PIECE = 2_000_000  # nodes, or `NEXT` edges, in a file
MOST_LINKED = 16  # files beyond those that a fresh start would need
IN_WHOLE, UNWRITTEN = 0, -1  # beside the numbers of pieces


def file_name(piece: int) -> str:
    return WHOLE if piece == IN_WHOLE else f"graph-{piece}.lbug"


class Index(NamedTuple):
    users: pl.DataFrame  # id, digest and piece, in order of id
    items: pl.DataFrame  # the same; an item's digest is that of its `NEXT` edges
    digest: int  # the graph's

    @staticmethod
    def load(folder: Path) -> "Index | None":
        try:
            users, items, marker = (load_table(folder / f"graph-{name}.arrow") for name in Index._fields)
        except (OSError, ValueError):  # lost or damaged
            return None
        return Index(users, items, marker.item())

    def save(self, folder: Path) -> None:
        for name, table in zip(self._fields, (self.users, self.items, pl.DataFrame([self.digest])), strict=True):
            save_table(folder / f"graph-{name}.arrow", table)


def piece_of(table: pl.DataFrame, name: str) -> int:
    """The piece for an id, by a table of the index. Any piece of that table can say that an id is unknown."""
    return int(table["piece"][min(table["id"].search_sorted(name), len(table) - 1)]) if len(table) else IN_WHOLE


class _Part(NamedTuple):
    """The users of a graph, or its items."""

    table: pl.DataFrame  # id, digest
    sizes: Array
    piece: Array
    contents: Callable[[Graph, Array], Tables]


def write_pieces(graph: Graph, folder: Path, earlier: Path | None) -> None:
    """`earlier` is the folder of a build whose data may live on in this one's."""
    parts = _parts(graph)
    linked = earlier is not None and _link(parts, earlier, folder)
    if not linked and graph.nodes.height <= PIECE:
        write_file(folder / WHOLE, ladybug_tables.whole(graph))
        for part in parts:
            part.piece[:] = IN_WHOLE
    numbers = count(1 + max(int(part.piece.max(initial=IN_WHOLE)) for part in parts))

    def write(part: _Part) -> None:
        rows = np.flatnonzero(part.piece == UNWRITTEN)
        for run in blocks(offsets_of(part.sizes[rows]), PIECE) if len(rows) else ():
            part.piece[rows[run]] = number = next(numbers)
            write_file(folder / file_name(number), part.contents(graph, rows[run]))

    in_threads(write, parts)
    users, items = (part.table.with_columns(piece=part.piece).sort("id") for part in parts)
    Index(users, items, graph.digest).save(folder)


def _parts(graph: Graph) -> list[_Part]:
    def part(table: pl.DataFrame, offsets: Array, contents: Callable[[Graph, Array], Tables]) -> _Part:
        return _Part(table, np.diff(offsets), np.full(len(table), UNWRITTEN, np.int32), contents)

    def offsets(owner: pl.Series, n: int) -> Array:
        return owner.to_numpy().searchsorted(np.arange(n + 1, dtype=np.int32))

    ids, following = graph.items["id"], offsets(graph.next["source"], graph.items.height)
    # Should polars change its hash, the items' pieces are only written once more.
    hashes = mix(ids.hash().to_numpy()[graph.next["target"].to_numpy()], graph.next["count"].to_numpy())
    return [
        part(graph.users, offsets(graph.nodes["user"], graph.users.height), ladybug_tables.of_users),
        part(pl.DataFrame({"id": ids, "digest": sums_of(hashes, following)}), following, ladybug_tables.of_items),
    ]


def _link(parts: list[_Part], earlier: Path, folder: Path) -> bool:
    """Take over the earlier files for all that is unchanged, unless a fresh start is better."""
    if (index := Index.load(earlier)) is None:
        return False
    if index.users.join(parts[0].table, on="id", how="anti").height:  # nothing of a user who is gone may be kept
        return False
    found = (
        part.table.join(old, on=["id", "digest"], how="left", maintain_order="left")["piece"]
        for part, old in zip(parts, index[:2], strict=True)
    )
    pieces = [piece.fill_null(UNWRITTEN).to_numpy() for piece in found]
    kept = np.setdiff1d(np.concatenate(pieces), [UNWRITTEN])
    files = [earlier / file_name(piece) for piece in kept.tolist()]
    needed = sum(part.sizes.sum() // PIECE for part in parts)
    if not 0 < len(files) <= needed + MOST_LINKED or not all(file.exists() for file in files):
        return False
    for number, file in enumerate(files, 1):  # what was the whole of the earlier graph is a piece of this one
        _share(file, folder / file_name(number))
    for part, piece in zip(parts, pieces, strict=True):
        part.piece[:] = np.where(piece == UNWRITTEN, UNWRITTEN, 1 + kept.searchsorted(piece))
    return True


def _share(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)
