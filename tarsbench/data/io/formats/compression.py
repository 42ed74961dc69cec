"""A file's content, whatever its compression."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO, Any

import pyarrow as pa

from tarsbench.core.files import check_unpacked
from tarsbench.data.io.raw import ParseError

BLOCK_BYTES = 16 << 20  # unpacked or parsed at a time. Arrow needs each row to fit into a block
RATINGS_NAMES = ("ratings.", "u.data")  # how MovieLens's archives name their ratings
QUOTED_MEMBERS = 8  # the most files of an archive that a message lists


def _open_zip(path: Path) -> IO[bytes]:
    """Open the archive's only file, or the only one that is named as ratings."""
    archive = zipfile.ZipFile(path)
    members = [member for member in archive.infolist() if _is_visible_file(member)]
    if not members:
        raise ParseError("no ratings, the archive is empty")
    if len(members) > 1:
        ratings = [member for member in members if PurePath(member.filename).name.startswith(RATINGS_NAMES)]
        if len(ratings) != 1:
            listed = ", ".join(member.filename for member in members[:QUOTED_MEMBERS])
            raise ParseError(f"holds several files ({listed}); unpack it and name one")
        members = ratings
    check_unpacked(path, members[0].file_size)
    return archive.open(members[0])


def _is_visible_file(member: zipfile.ZipInfo) -> bool:
    return not member.is_dir() and not PurePath(member.filename).name.startswith(".")


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}


def unpack(path: Path) -> bytes:
    """The content of `path`. It is unpacked a block at a time, so as to stop at the limit on its size."""
    opener = _OPENERS.get(path.suffix.lower())
    if opener is None:
        return path.read_bytes()
    blocks = []
    size = 0
    try:
        with opener(path) as file:
            while block := file.read(BLOCK_BYTES):
                blocks.append(block)
                size += len(block)
                check_unpacked(path, size)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ParseError(f"cannot be unpacked ({error})") from None
    return b"".join(blocks)
