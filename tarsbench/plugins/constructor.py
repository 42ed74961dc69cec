"""The parameters of a model's class, and how to pass them."""

import inspect
from inspect import Parameter
from typing import Any

import numpy as np

from tarsbench.core.errors import ConfigError, unknown
from tarsbench.core.model import Learner, ModelParams, Ranker
from tarsbench.core.traits import traits_of

SEED_NAMES = ("seed", "random_state", "rng")
SEEN = "seen"  # an argument of a ranker that gets the run's setting


class Constructor:
    """A class takes the arguments that its `__init__` names and, if it is a `Model`, its `Params`."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.params: Any = cls.Params if issubclass(cls, Learner) else ModelParams
        arguments = list(inspect.signature(cls).parameters.values())
        # As in `Model.__init__`, which a subclass may wrap.
        self.rng_comes_first = issubclass(cls, Learner) and bool(arguments) and _is_for_rng(arguments[0])
        if self.rng_comes_first:
            del arguments[0]
        has_keywords = any(argument.kind == Parameter.VAR_KEYWORD for argument in arguments)
        self.takes_any_key = has_keywords and not self.rng_comes_first and self.params is ModelParams
        self.defaults = {
            argument.name: argument.default
            for argument in arguments
            if argument.kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL)
        }
        self.names = [*self.defaults, *self.params.model_fields] if has_keywords else list(self.defaults)
        self.ranks = traits_of(cls).ranks

    def resolve(self, given: dict[str, Any], where: str) -> dict[str, Any]:
        """Check `given`, and add the defaults that are simple values."""
        typed = self.params.model_fields
        known = self.names
        for key in given:
            if key not in known and not self.takes_any_key:
                raise ConfigError(f"{where}: {unknown('key', key, known)}")
        values = {}
        for name, default in self.defaults.items():
            if name in SEED_NAMES or (name == SEEN and self.ranks):
                continue
            if default is Parameter.empty and name not in given:
                raise ConfigError(f"{where}: {name}: is required under `params`, as the class has no default")
            if default is None or isinstance(default, str | int | float):
                values[name] = default
        values |= given
        checked = self.params.parse({key: values.pop(key) for key in typed if key in values}, where)
        return checked.model_dump(mode="json", include=set(known)) | values

    def create(self, rng: np.random.Generator, params: dict[str, Any], seen: str) -> Any:
        seeds: dict[str, Any] = {}
        if self.defaults.keys() & SEED_NAMES:
            seed = int(rng.integers(2**31))
            seeds = {name: rng if name == "rng" else seed for name in SEED_NAMES if name in self.defaults}
        told = {SEEN: seen} if self.ranks and SEEN in self.defaults else {}
        if self.rng_comes_first:
            model = self.cls(rng, **seeds | told | params)
        else:
            model = self.cls(**seeds | told | params)
            if isinstance(model, Learner) and hasattr(model, "rng") and not seeds:
                model.rng = rng  # or every seed would get the default generator of `Learner.__init__`
        if isinstance(model, Ranker):
            model.seen = seen
        return model


def _is_for_rng(argument: Parameter) -> bool:
    if argument.kind == Parameter.POSITIONAL_OR_KEYWORD:
        return argument.name == "rng"
    return argument.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL)
