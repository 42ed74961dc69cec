"""Tell installed libraries from a user's own code."""

import site
import sys
import sysconfig
from functools import cache, lru_cache
from pathlib import Path

import tarsbench


@cache
def _library_folders() -> tuple[Path, ...]:
    folders = [
        str(Path(tarsbench.__file__).parent),
        sysconfig.get_path("stdlib"),
        sysconfig.get_path("platstdlib"),
        site.getusersitepackages(),
        # On Windows these include the environment's root, which may hold the user's own files.
        *(directory for directory in site.getsitepackages() if directory not in site.PREFIXES),
    ]
    # Clusters put libraries on PYTHONPATH.
    folders += [entry for entry in sys.path if any(Path(entry).glob("*.dist-info"))]
    return tuple(Path(folder).absolute() for folder in folders)


@lru_cache(maxsize=100_000)
def is_installed(path: str) -> bool:
    """Whether an absolute path belongs to Python, to tarsbench or to an installed library."""
    return any(Path(path).is_relative_to(folder) for folder in _library_folders())


def location(name: str) -> str | None:
    """The file or folder of an imported module, if it has one."""
    try:
        # Some modules do work, or warn, on any ordinary access.
        spec = object.__getattribute__(sys.modules[name], "__dict__")["__spec__"]
        if spec.has_location:
            return spec.origin
        return next(iter(spec.submodule_search_locations))
    except (AttributeError, KeyError, TypeError, StopIteration):
        return None


def imported_libraries() -> list[str]:
    """The top-level names of the installed libraries that this process has imported."""
    names = {name for name in list(sys.modules) if "." not in name} - sys.stdlib_module_names
    names -= {"__main__", "__mp_main__", "tarsbench"}
    return sorted(name for name in names if is_installed(location(name) or ""))


def installed_at(name: str) -> int | None:
    """When the library `name` was installed, which changes with each upgrade."""
    for finder in sys.meta_path:
        if spec := finder.find_spec(name, None):
            return Path(spec.origin).stat().st_mtime_ns if spec.origin and spec.has_location else None
    return None
