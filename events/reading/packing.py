"""Opening a file that may be packed."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from ...storage.errors import UserError
from .. import limits

PACKED = (".gz", ".gzip", ".zst", ".zstd", ".zip")


def inner_suffix(path: Path) -> str:
    """The suffix that names the table's format, under any packing."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with _reporting(path), zipfile.ZipFile(path) as archive:
            return PurePath(_member(path, archive).filename).suffix.lower()
    return PurePath(path.stem).suffix.lower() if suffix in PACKED else suffix


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    suffix = path.suffix.lower()
    with _reporting(path), ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(stream))
            stream = archive.open(_member(path, archive))
        elif suffix in (".gz", ".gzip"):
            stream = gzip.GzipFile(fileobj=stream)
        elif suffix in PACKED:
            import pyarrow

            stream = pyarrow.input_stream(str(path), compression="zstd")
        yield io.BufferedReader(_Bounded(stack.enter_context(stream), path), 2**20) if suffix in PACKED else stream


class _Bounded(io.RawIOBase):
    def __init__(self, stream: IO[bytes], path: Path) -> None:
        self.stream, self.path = stream, path
        self.room = max(limits.UNPACKED_FLOOR, limits.MAX_UNPACKING_RATIO * path.stat().st_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        self.room -= len(data)
        if self.room < 0:
            raise UserError(
                f"{self.path} unpacks to over {limits.MAX_UNPACKING_RATIO} times its size, which is the limit."
                " If it is really a log, unpack it yourself."
            )
        buffer[: len(data)] = data
        return len(data)


def _member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    # macOS adds hidden files of its own to every archive.
    files = [one for one in archive.infolist() if not one.is_dir() and not PurePath(one.filename).name.startswith(".")]
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files, and glsm reads a zip of one. Unpack it and name the files.")
    if files[0].flag_bits & 1:
        raise UserError(f"{path} has a password. Unpack it yourself.")
    return files[0]


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise UserError(f"You may not read {path}. Change its permissions.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        raise UserError(f"Cannot read {path}: {error}. If it is damaged or cut short, copy it again.") from None
