"""A model named by a user: built in, in a file or module, or a class given through the API."""

import copy
import os
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from tarsbench.core.errors import ConfigError, unknown
from tarsbench.core.files import source_digest
from tarsbench.core.interactions import Interactions
from tarsbench.core.model import Learner, model_rng
from tarsbench.core.traits import Traits, traits_of
from tarsbench.models.registry import MODELS, builtin
from tarsbench.plugins.adapter import Adapter
from tarsbench.plugins.answer_files import ListFile, PredictionFile, bind_file_to_plan, model_of_file
from tarsbench.plugins.constructor import Constructor
from tarsbench.plugins.reads import recording
from tarsbench.plugins.sandbox import Sandbox, seed_generators
from tarsbench.plugins.sources import Sources, find_sources
from tarsbench.splits.plan import Plan

# They decide which code a user's model finds, and where it runs.
VARIABLES = ("PYTHONPATH", "CUDA_VISIBLE_DEVICES")
INTERNAL_PACKAGES = ("tarsbench", "importlib")  # their frames are cut from the top of a plugin's traceback
PICKLED_FILENAME = "<dynamic-code>"  # cloudpickle 3.1.3 gives it to all code that it pickles by value


@dataclass(eq=False)
class CodeRef:
    """All that a worker needs to get a model's or a metric's class. `fingerprint` changes with its code."""

    name: str
    fingerprint: str
    code: Sources | type | None = None  # None for a built-in model

    @classmethod
    def from_source(cls, name: str, folder: Path) -> Self:
        """The class of an import path. Its file or module is looked for in `folder` first."""
        target, _, attribute = name.rpartition(":")
        sources = find_sources(target, folder)
        ref = cls(name, "", sources)
        try:
            with recording(sources.own_package) as reads:
                module = ref._module
        except ModuleNotFoundError as error:
            raise ConfigError(f"cannot import {target}: {error}") from None
        except (Exception, SystemExit) as error:
            raise ConfigError(f"cannot import {target}:\n{users_traceback(error)}") from None
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        if attribute not in classes:
            raise ConfigError(f"{target}: {unknown('class', attribute, classes)}")
        ref.code = sources.including([Path(file).resolve() for file in reads.files])
        ref.fingerprint = repr([ref.code.digest, attribute, *map(os.environ.get, VARIABLES)])
        return ref

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.fingerprint, self.code)  # what it has imported stays here

    def afresh(self) -> Self:
        """The same model with a new sandbox, in which nothing that ran before has left a trace."""
        return replace(self)

    @cached_property
    def _sandbox(self) -> Sandbox:
        return self.code.new_sandbox() if isinstance(self.code, Sources) else Sandbox()

    @cached_property
    def _module(self) -> ModuleType:
        assert isinstance(self.code, Sources)
        with self._sandbox.entered():
            seed_generators(0)  # it may draw while it is imported
            return self.code.load()

    @cached_property
    def cls(self) -> Any:
        if isinstance(self.code, Sources):
            return getattr(self._module, self.name.rpartition(":")[2])
        return self.code or builtin(self.name)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Stay in a user's model's sandbox, so that many calls need not each enter it."""
        if self.code is None:
            yield
        else:
            with self._sandbox.entered():
                yield


class ModelRef(CodeRef):
    """Builds a model, and tells what it can do."""

    @cached_property
    def _constructor(self) -> Constructor:
        return Constructor(self.cls)

    @property
    def parameter_names(self) -> list[str]:
        return self._constructor.names

    def resolve(self, params: dict[str, Any], where: str) -> dict[str, Any]:
        """Check `params`, and add the defaults."""
        with self.running():
            return self._constructor.resolve(params, where)

    def create(self, rng: np.random.Generator, params: dict[str, Any], seen: str = "exclude") -> Any:
        """A new instance. A ranker is told `seen`."""
        if self.code is None:
            return self._constructor.create(rng, params, seen)
        with self.running():
            constructor = self._constructor
            seed_generators(int(rng.integers(2**31)))
            return Adapter(constructor.create(rng, copy.deepcopy(params), seen), self._sandbox)

    def bind_to_plan(self, plan: Plan, seed: int) -> Self:
        """Restrict a file of predictions or lists to its rows for `plan`. Return any other model as it is."""
        if issubclass(self.cls, PredictionFile | ListFile):
            return replace(self, code=bind_file_to_plan(self.cls, plan, seed))
        return self

    def traits(self, params: dict[str, Any]) -> Traits:
        return traits_of(self._probe(params) or self.cls)

    def remarks(self, params: dict[str, Any], events: Interactions, seen: str) -> list[str]:
        if issubclass(self.cls, PredictionFile | ListFile) and "split" not in self.cls.file.table:
            return ["it has no column `split`, so it may have been trained on another split"]
        return self.create(model_rng(0), params, seen).remarks(events) if self._probe(params) else []

    def hardware(self, params: dict[str, Any], on_cluster: bool) -> str:
        """What the model would train on, as far as that can be told from here."""
        if on_cluster and params.get("device", "cpu") != "cpu":
            return "the cluster's"
        if self.code is None and hasattr(self.cls, "hardware"):
            return self.cls(0, **params).hardware()
        return "cpu"

    def _probe(self, params: dict[str, Any]) -> Learner | None:
        """An instance to ask questions of, where making one runs no code of the user's."""
        return self.cls(0, **params) if self.cls.__init__ is Learner.__init__ else None


def find_model(name: str | type, folder: Path = Path()) -> ModelRef:
    """A file or module is looked for in `folder` first."""
    if isinstance(name, type):  # its code cannot be fingerprinted, so no stored result is ever reused
        ref = ModelRef(name.__name__, uuid.uuid4().hex, name)
    elif not isinstance(name, str):
        raise ConfigError(f"a model is given as a name, an import path or a class, not as {name!r:.60}")
    elif name in MODELS:
        return ModelRef(name, name)
    elif name.endswith(".py"):
        raise ConfigError(f"name the class too, as in {name}:MyModel")
    elif not (path := folder / Path(name).expanduser()).is_file() and _is_import_path(name):
        ref = ModelRef.from_source(name, folder)
    elif path.is_file() or name.endswith(".csv") or ":" in name:
        cls = model_of_file(path, name)
        ref = ModelRef(name, source_digest([path]), cls)
    else:
        raise ConfigError(unknown("model", name, MODELS))
    if not hasattr(ref.cls, "fit"):
        raise ConfigError(f"the model {ref.name} has no method fit")
    traits = traits_of(ref.cls)
    if not (traits.rates or traits.ranks):
        raise ConfigError(
            f"the model {ref.name} has no method predict, for ratings, or score_items, for lists"
        )
    return ref


def _is_import_path(name: str) -> bool:
    """Tell `file.py:Class` and `module:Class` from a data file's path with a drive letter or a time in it."""
    target, colon, attribute = name.rpartition(":")
    return bool(colon) and (target.endswith(".py") or attribute.isidentifier() or not attribute)


def users_traceback(error: BaseException) -> str:
    """The traceback from the first frame outside this package."""
    summary = traceback.TracebackException.from_exception(error, lookup_lines=False)
    _restore_filenames(summary, error)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    outside = [k for k, module in enumerate(modules) if module.partition(".")[0] not in INTERNAL_PACKAGES]
    if outside or isinstance(error, SyntaxError):
        del summary.stack[: min(outside, default=len(summary.stack))]
    return "".join(summary.format()).rstrip()


def _restore_filenames(summary: traceback.TracebackException, error: BaseException) -> None:
    """Replace `PICKLED_FILENAME` in `summary` and its chained exceptions by each frame's `__file__`."""
    for entry, (frame, _) in zip(summary.stack, traceback.walk_tb(error.__traceback__), strict=False):
        if entry.filename == PICKLED_FILENAME:
            entry.filename = frame.f_globals.get("__file__", entry.filename)
    for link in ("__cause__", "__context__"):
        if chained := getattr(summary, link):
            _restore_filenames(chained, getattr(error, link))


def create_model(name: str | type, /, seed: int = 0, **params: Any) -> Any:
    """A new model that has learned nothing, to be fitted on `Ratings` by hand.

    Args:
        name: A name from `tarsbench models`, an import path such as "file.py:Class", or a class.
        seed: Seeds the model as an experiment's cell would.
        **params: The model's parameters.

    >>> create_model("biases", passes=3)
    Biases(passes=3)
    """
    ref = find_model(name)
    return ref.create(model_rng(seed), ref.resolve(params, ref.name))
