"""Record the files that a user's model really reads, since its results depend on them."""

import hashlib
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tarsbench.core.files import cache_dir
from tarsbench.core.libraries import is_installed

EVENTS = {"open", "sqlite3.connect", "os.listdir", "os.scandir", "tempfile.mkdtemp"}  # of `sys.audit`
REWRITTEN = "rewritten"  # equal to no fingerprint
SYSTEM_FOLDERS = ("/dev", "/proc", "/sys", "/etc")  # they describe the machine


def fingerprint(path: str) -> str:
    """A digest of a file's content, or of the names in a folder."""
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            names = sorted(entry.name for entry in Path(path).iterdir())
            return f"folder {hashlib.sha256(repr(names).encode()).hexdigest()}"
        if stat.S_ISREG(status.st_mode):  # a pipe can be read only once
            # `st_ctime` catches an edit that preserves `st_mtime`, but on Windows it is the creation time.
            version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return f"file {_digest(Path(path).absolute(), *version)}"
    except (OSError, ValueError):
        pass
    return "missing"


def is_content(digest: str) -> bool:
    return digest.startswith("file ")


@lru_cache(maxsize=10_000)
def _digest(path: Path, *version: int) -> str:
    """Cached, because each of a model's tasks may read the same large file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Recording:
    """`files` maps each path to its fingerprint at the first read. A relative path stays relative."""

    def __init__(self, own_package: str | None) -> None:
        self.files: dict[str, str] = {}
        self.own_package = own_package
        self.start = Path.cwd()
        # What a model reads back from its own files is no input.
        self.written: set[Path] = set()
        self.named: dict[str, str] = {}  # files that it may use in a way that cannot be seen
        self.ignored_folders = [*map(Path, SYSTEM_FOLDERS), cache_dir().absolute() / "kernels"]

    def expect(self, given: str) -> None:
        """Watch a file that the model names: compiled code may open it, or it may only be looked for."""
        if self._is_input(Path(given).absolute()) and not os.path.isdir(given):  # noqa: PTH112 - never raises
            with _unheard():
                self.named[given] = fingerprint(given)

    def inputs(self) -> dict[str, str]:
        unwritten = [given for given in self.named if Path(given).absolute() not in self.written]
        return {given: self.named[given] for given in unwritten} | self.files

    def read(self, given: str) -> None:
        path = Path(given).absolute()
        if path in self.written and given in self.named:  # a cache, which a later run would find there
            self.files[given] = REWRITTEN
        if not self._is_input(path):
            return
        if path.parent.name != "__pycache__":
            if self._key(given) not in self.files:
                self.files[self._key(given)] = fingerprint(given)
        elif path.suffix == ".pyc":
            # Python then reads the source. Bytecode would miss an edit within the same second.
            raise FileNotFoundError(given)

    def write(self, given: str) -> None:
        self.written.add(Path(given).absolute())
        if self._key(given) in self.files:
            self.files[self._key(given)] = REWRITTEN

    def _key(self, given: str) -> str:
        return given if Path.cwd() == self.start else str(Path(given).absolute())

    def _is_input(self, path: Path) -> bool:
        if self.own_package and path.is_relative_to(self.own_package):
            return True
        if is_installed(str(path)) or path in self.written:
            return False
        return not any(path.is_relative_to(folder) for folder in self.ignored_folders)


_recordings: list[Recording] = []
_thread = threading.local()


@contextmanager
def recording(own_package: str | None = None) -> Iterator[Recording]:
    """Record what is read outside libraries. `own_package` counts even if it is installed."""
    _listen()
    _recordings.append(own := Recording(own_package))
    try:
        yield own
    finally:
        _recordings.remove(own)


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _recordings or event not in EVENTS or getattr(_thread, "busy", False):
        return
    if not isinstance(arguments[0], str | bytes | os.PathLike):
        return  # a file that is open already
    if event.startswith("os.") and "importlib" in sys._getframe(1).f_globals.get("__name__", ""):
        return  # a search for modules lists folders whose other files do not matter
    own = _recordings[-1]
    path = os.fsdecode(arguments[0])
    with _unheard():
        if event == "tempfile.mkdtemp":
            own.ignored_folders.append(Path(path).absolute())
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            own.write(path)
        else:
            own.read(path)


@contextmanager
def _unheard() -> Iterator[None]:
    """Taking a fingerprint opens files too."""
    _thread.busy = True
    try:
        yield
    finally:
        _thread.busy = False
