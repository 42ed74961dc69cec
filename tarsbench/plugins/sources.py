"""A snapshot of the code of a user's model. It travels to other machines, and outlasts an edit in mid-run."""

import ast
import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from tarsbench.core.errors import ConfigError
from tarsbench.core.files import atomic, cache_dir
from tarsbench.core.libraries import is_installed
from tarsbench.plugins.sandbox import Sandbox

FILE_NAME = re.compile(r"[\w ./\\:-]{1,200}\.[A-Za-z]\w{0,10}")


@dataclass(frozen=True)
class Sources:
    target: str  # a module's name, or a file's name in the first of `roots`
    roots: list[Path]  # the folders that imports start from
    files: dict[Path, bytes]
    own_package: str | None  # the folder or file of a target that is a module
    imports_torch: bool

    @cached_property
    def digest(self) -> str:
        described = self.target, self.roots, sorted(self.files.items())
        return hashlib.sha256(repr(described).encode()).hexdigest()

    def including(self, paths: list[Path]) -> Self:
        """Add the Python files among `paths`, which the model found by means of its own."""
        found = {path: path.read_bytes() for path in paths if path.suffix == ".py" and path.is_file()}
        return replace(self, files=found | self.files)

    def named_paths(self, params: dict[str, Any]) -> list[str]:
        """Each text in the code or among `params` that looks like a file's name, here and beside the code."""
        texts = [str(value) for value in params.values() if isinstance(value, str | Path)]
        for content in self.files.values():
            texts += re.findall(r"""["']([^"'\n]+)["']""", content.decode(errors="replace"))
        names = sorted({text for text in texts if FILE_NAME.fullmatch(text)})
        return [*names, *(str(self.roots[0] / name) for name in names)]

    def new_sandbox(self) -> Sandbox:
        """It imports from the user's folders if they still hold these files, or else from a copy."""
        importlib.invalidate_caches()
        with suppress(OSError):
            if all(path.read_bytes() == content for path, content in self.files.items()):
                return Sandbox([str(root) for root in self.roots])
        for path, content in self.files.items():
            if not self._copy_of(path).exists():
                with atomic(self._copy_of(path)) as file:
                    file.write(content)
        return Sandbox([str(self._copy_of(root)) for root in self.roots])

    def original_of(self, path: str) -> str:
        """The user's own path for one that may lie in the copy."""
        if Path(path).is_relative_to(self._copy):
            return str(self.roots[0].anchor / Path(path).relative_to(self._copy))
        return path

    @property
    def _copy(self) -> Path:
        return cache_dir().absolute() / "plugins" / self.digest[:16]

    def _copy_of(self, path: Path) -> Path:
        return self._copy / path.relative_to(path.anchor)

    def load(self) -> ModuleType:
        """Import the target. Call this first in a new sandbox."""
        if self.imports_torch:  # even if the model imports it late, so that it can be seeded
            with suppress(ImportError):
                importlib.import_module("torch")
        if not self.target.endswith(".py"):
            return importlib.import_module(self.target)
        # Under its own name, so that the processes that it spawns can import it too.
        name = Path(self.target).stem
        if not name.isidentifier() or name in sys.modules or name in sys.stdlib_module_names:
            name = f"model_{self.digest[:12]}"
        spec = importlib.util.spec_from_file_location(name, Path(sys.path[0], self.target))
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def find_sources(target: str, folder: Path) -> Sources:
    """Follow the import statements of `file.py` or `package.module` through all but installed libraries."""
    folder = folder.resolve()
    if target.endswith(".py"):
        path = folder / Path(target).expanduser()
        if not path.is_file():
            raise ConfigError(f"there is no file {path}")
        folder, target = path.parent.resolve(), path.name
    elif not all(part.isidentifier() for part in target.split(".")):
        raise ConfigError(f"'{target}' is neither a module's name nor a .py file")
    importlib.invalidate_caches()
    with Sandbox([str(folder)]).entered():
        return _follow_imports(target, folder)


def _follow_imports(target: str, folder: Path) -> Sources:
    own = "" if target.endswith(".py") else target.partition(".")[0]
    queue = list(_files_of(target, own)) if own else [(folder, Path(target))]
    roots, files, imported = [folder], {}, set()
    while queue:
        root, path = queue.pop()
        if root / path in files:
            continue
        roots.append(root)
        files[root / path] = (root / path).read_bytes()
        for name in _imports(files[root / path], path):
            imported.add(name.partition(".")[0])
            queue += _files_of(name, own)
    own_package = next(map(str, _places(own)), None) if own else None
    return Sources(target, list(dict.fromkeys(roots)), files, own_package, "torch" in imported)


def _imports(source: bytes, path: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, ImportError):  # importing the file will report it
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, ".".join(path.parent.parts))
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _places(top_name: str) -> list[Path]:
    """The folders of a top-level package, or the file of a module, without importing it."""
    for finder in sys.meta_path:
        if spec := finder.find_spec(top_name, None):
            files = [str(spec.origin)] if spec.has_location else []
            return [Path(place).absolute() for place in spec.submodule_search_locations or files]
    return []


def _files_of(name: str, own: str) -> Iterator[tuple[Path, Path]]:
    """The files that importing `name` runs, each as a root and a path below it."""
    parts = name.split(".")
    for place in _places(parts[0]):
        if parts[0] == "tarsbench" or (parts[0] != own and is_installed(str(place))):
            continue
        for depth in range(1, len(parts) + 1):
            stem = Path(*parts[:depth])
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if (place.parent / path).is_file():
                    yield place.parent, path
