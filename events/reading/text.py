"""A text file as blocks of whole lines."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path

from ...storage.errors import UserError
from ..limits import MAX_LINE_LENGTH
from .packing import unpacked

BLOCK = 32 * 2**20


def blocks(path: Path, encoding: str) -> Iterator[str]:
    """Line ends become line feeds. The first block is small, since it often settles a question about the whole."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    size = min(BLOCK, 2**20)
    with unpacked(path) as stream:
        text = io.TextIOWrapper(stream, codec)
        try:
            while block := text.read(size):
                rest = "" if block.endswith("\n") else text.readline(MAX_LINE_LENGTH)
                if len(rest) == MAX_LINE_LENGTH:
                    raise UserError(f"{path} has a line of over {MAX_LINE_LENGTH:,} characters. Put one row on a line.")
                yield block + rest
                size = BLOCK
        except UnicodeError:
            raise wrong_encoding(path, encoding) from None


def wrong_encoding(path: Path, encoding: str) -> UserError:
    return UserError(
        f"{path} is not {encoding} text. Name its encoding, such as --encoding cp1252 (Excel's CSV),"
        " --encoding utf-16 (Excel's Unicode Text) or --encoding gb18030."
    )
