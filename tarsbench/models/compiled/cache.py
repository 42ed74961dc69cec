"""The cache of compiled kernels on disk. Whatever goes wrong there costs only a compilation."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.registry import cpu_target

from tarsbench.core.files import cache_dir, source_digest

log = logging.getLogger(__name__)

_SHARED = Path(__file__).parent
_MODELS = _SHARED.parent
_NAME_LENGTH = 16  # hexadecimal digits: 64 bits, too many for two folders to clash


@cache
def _announce_compilation() -> None:
    """Explain the wait, once in a process."""
    log.warning("Compiling a model's kernels; later runs take them from the cache.")


@cache
def _folder(file: Path) -> Path:
    """The folder for a file's kernels, named after all that their code depends on.

    Numba misses changes in other files. It also numbers a kernel's variants without a lock, so two
    kinds of processor in one folder could each take the other's number.
    """
    is_one_file_model = file.parent == _MODELS
    model_files = [file] if is_one_file_model else file.parent.glob("*.py")
    sources = source_digest([*model_files, *_SHARED.glob("*.py")])
    processor = cpu_target.target_context.codegen().magic_tuple()
    name = hashlib.sha256(f"{sources} {processor} {numba.__version__}".encode()).hexdigest()
    return cache_dir() / "kernels" / name[:_NAME_LENGTH]


class _Locator:
    """Tells Numba where a kernel is kept. Its own locators fall back on folders that go stale."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file = file
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_folder(Path(self._py_file)))

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> None:
        """There is none, as the folder's name covers the source."""

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Format(CompileResultCacheImpl):
    """Numba's own file format, in our folders."""

    _locator_classes = [_Locator]


class KernelCache(FunctionCache):
    """The stored variants of one kernel: one for each tuple of argument types."""

    _impl_class = _Format

    def load_overload(self, signature: tuple, context: Any) -> Any:
        """The stored kernel for these types of arguments, or None to have it compiled."""
        stored = self._load_if_sound(signature, context)
        if stored is None:
            _announce_compilation()
        return stored

    def _load_if_sound(self, signature: tuple, context: Any) -> Any:
        try:
            stored = super().load_overload(signature, context)
        except Exception:  # pickle and LLVM have many names for a damaged file
            with suppress(OSError):
                self.flush()
            return None
        # Numba writes the index first, so after a failed write it may name another variant's file.
        return stored if stored and stored.signature.args == signature else None

    def save_overload(self, signature: tuple, compiled: Any) -> None:
        with suppress(OSError):  # the disk is full or read-only
            super().save_overload(signature, compiled)
