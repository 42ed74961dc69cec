"""Our own source as it was when this process first used it, since every result depends on it."""

import hashlib
import sys
from functools import cache
from pathlib import Path

from tarsbench.core.errors import ModelError


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


_DIGESTS = {str(path): _digest(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
SOURCE_DIGEST = hashlib.sha256(" ".join(_DIGESTS.values()).encode()).hexdigest()


def check_imported_source() -> None:
    """Raise if a module was edited before it was imported, so that `SOURCE_DIGEST` does not describe it."""
    for name in list(sys.modules):
        if name.startswith("tarsbench.") and not _was_unchanged(name):
            raise ModelError(f"{name} was edited after tarsbench was imported; start Python again")


@cache
def _was_unchanged(module: str) -> bool:
    """Cached, because a module stays in memory as it is, whatever then happens to its file."""
    path = str(sys.modules[module].__file__)
    return _DIGESTS.get(path) == _digest(Path(path))
