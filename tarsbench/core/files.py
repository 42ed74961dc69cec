"""Where files are kept, and how they are written and unpacked safely."""

import hashlib
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs

from tarsbench.core.errors import ConfigError, DataError

MIB = 2**20
# A file may unpack to MAX_RATIO times its size, within these two.
ALWAYS_UNPACKED = 256 * MIB
MAX_UNPACKED = 8192 * MIB
MAX_RATIO = 200
PARTIAL = ".partial"  # ends the name of a file that is being written, or whose writer was killed


def cache_dir() -> Path:
    return Path(os.environ.get("TARSBENCH_CACHE") or platformdirs.user_cache_dir("tarsbench"))


def source_digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sorted(files))).hexdigest()


def check_replaceable(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """Refuse to replace anything but a file of this kind, so that a slip of the hand loses no data."""
    if path.is_dir():
        raise ConfigError(f"{path} is a folder; name a file")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_of_kind(path))):
        raise ConfigError(f"{path} exists and is not {kind}; delete it, or name another file")


def beside(path: Path, suffix: str) -> Path:
    """A name for a hidden file that belongs to `path`. It is short, however long that of `path` is."""
    target = path.resolve()
    return target.with_name(f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}{suffix}")


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    target = path.resolve()  # so that a link stays one
    partial = beside(target, f"{uuid.uuid4().hex[:16]}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def unpack_limit(path: Path) -> int:
    files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
    return min(MAX_UNPACKED, max(ALWAYS_UNPACKED, MAX_RATIO * sum(file.stat().st_size for file in files)))


def check_unpacked(path: Path, size: int, limit: int | None = None) -> None:
    limit = limit or unpack_limit(path)
    if size > limit:
        raise DataError(f"{path}: unpacks to more than the limit of {limit // MIB:,} MiB")


def write_archive(path: Path, header: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a zip of `header.json` and one .npy file for each array."""
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """Read what `write_archive` wrote. The zip's checksums catch damage."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            check_unpacked(path, sum(member.file_size for member in archive.infolist()))
            return json.loads(archive.read("header.json")), {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        except DataError:
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have their own
            raise DataError(f"{path}: not a tarsbench file, or truncated or damaged ({error})") from None
