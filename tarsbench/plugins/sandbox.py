"""Give a user's model its own modules, import path, working folder and generators, in a shared process.

This prevents accidents, such as two models that each have a `util.py`. It is no defence against malice.
"""

import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from tarsbench.core.libraries import is_installed, location

_ONE_AT_A_TIME = threading.RLock()  # all that is swapped belongs to the whole process
_LIBRARY_MODULES = {"__main__", "__mp_main__"}  # grows, so that a swap looks at few modules


class Sandbox:
    """What a model's code finds in the process while it runs.

    With `folders`, it imports its modules afresh, and looks there first. A class that the caller has
    imported needs none, and shares the caller's modules.
    """

    def __init__(self, folders: list[str] | None = None) -> None:
        self.imports = None if folders is None else _Imports({}, [*folders, *sys.path])
        self.generators: _Generators | None = None
        self.folder: Path | None = None  # where it has gone, if it has changed the working folder
        self.inside = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _ONE_AT_A_TIME:
            if self.inside:
                yield
                return
            outer_imports = _swap_imports(self.imports)
            outer_generators = _swap_generators(self.generators)
            outer_folder = Path.cwd()
            if self.folder:
                os.chdir(self.folder)
            self.inside = True
            try:
                yield
            finally:
                self.inside = False
                if Path.cwd() != outer_folder:
                    self.folder = Path.cwd()
                    os.chdir(outer_folder)
                self.generators = _swap_generators(outer_generators)
                self.imports = _swap_imports(outer_imports)


class _Imports(NamedTuple):
    modules: dict[str, ModuleType]
    path: list[str]


def _swap_imports(new: _Imports | None) -> _Imports | None:
    if new is None:
        return None
    old = _Imports({name: sys.modules.pop(name) for name in _own_modules()}, sys.path[:])
    sys.modules.update(new.modules)
    sys.path[:] = new.path
    return old


def _own_modules() -> list[str]:
    """The imported modules that are the user's own. A compiled one stays, as it cannot be imported twice."""
    own = []
    for name in sys.modules.keys() - _LIBRARY_MODULES:
        where = location(name)
        if where is None or is_installed(where) or where.endswith((".so", ".pyd")):
            _LIBRARY_MODULES.add(name)
        else:
            own.append(name)
    return own


class _Generators(NamedTuple):
    python: Any
    numpy: Any
    torch: Any  # None until PyTorch is imported
    gpus: list[Any]  # empty until it starts CUDA


def _swap_generators(new: _Generators | None) -> _Generators:
    torch = sys.modules.get("torch")
    gpus = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else []
    old = _Generators(random.getstate(), np.random.get_state(), torch and torch.get_rng_state(), gpus)  # noqa: NPY002
    if new:
        random.setstate(new.python)
        np.random.set_state(new.numpy)  # noqa: NPY002
        if torch and new.torch is not None:
            torch.set_rng_state(new.torch)
            if new.gpus:
                torch.cuda.set_rng_state_all(new.gpus)
            elif torch.backends.cuda.is_built():  # nothing was drawn there yet, so the seed is the state
                torch.cuda.manual_seed_all(torch.initial_seed())
    return old


def seed_generators(seed: int) -> None:
    """Seed the global generators, for a model that draws from them."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
