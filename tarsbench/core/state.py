"""Any model's state as arrays and JSON, with no pickle."""

import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from tarsbench.core.errors import DataError, ModelError, Unsavable
from tarsbench.core.interactions import Entities, Ratings
from tarsbench.core.scale import Scale

if TYPE_CHECKING:
    from tarsbench.core.torch_state import TorchReader, TorchWriter

T = TypeVar("T", bound=type)
_COLLECTIONS = {"list": list, "tuple": tuple, "set": set}
_MAPPINGS: dict[str, type] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
_DEFAULTS: dict[str, type] = {
    kind.__name__: kind for kind in (dict, list, set, int, float)
}  # of defaultdicts
_DEFAULT_NAMES: dict[Any, str] = {kind: name for name, kind in _DEFAULTS.items()}


class State(NamedTuple):
    """`tree` is JSON, and refers to `arrays` by position."""

    tree: Any
    arrays: list[np.ndarray]


class _Record(NamedTuple):
    cls: Any
    name: str  # in a file
    fields: dict[str, str]  # each field's name in a file


_BY_NAME: dict[str, _Record] = {}
_BY_CLASS: dict[type, _Record] = {}


def record(name: str, **stored_as: str) -> Callable[[T], T]:
    """Let a named tuple or dataclass be part of a state. Only these are ever built from a file.

    Saved files call it `name`, whatever the class is called. When you rename a field, give its name in
    those files as `new_name="stored_name"`.
    """

    def register(cls: T) -> T:
        fields = {field: stored_as.get(field, field) for field in vars(cls)["__match_args__"]}
        _BY_NAME[name] = _BY_CLASS[cls] = _Record(cls, name, fields)
        return cls

    return register


record("Scale")(Scale)
record("Entities")(Entities)
record("Ratings")(Ratings)


def export_state(value: Any, copy: bool = True, owner: type | None = None) -> State:
    """With `owner`, the class of the model whose state this is, `value` may hold PyTorch's objects."""
    arrays: list[np.ndarray] = []

    @cache
    def torch_writer() -> "TorchWriter | None":
        if owner is None or "torch" not in sys.modules:
            return None
        from tarsbench.core.torch_state import TorchWriter

        return TorchWriter(owner, encode)

    def encode_entries(mapping: dict[Any, Any]) -> list[Any]:
        entries = []
        for key, entry in mapping.items():
            try:
                entries.append([encode(key), encode(entry)])
            except Unsavable as error:
                error.found_under(key)
                raise
        return entries

    def encode(value: Any) -> Any:
        kind = type(value).__name__
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": encode(value.tolist())}
        if isinstance(value, np.ndarray | np.generic):
            arrays.append(np.array(value, copy=copy or None))
            return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.random.Generator):
            return {"generator": value.bit_generator.state}
        if own := _BY_CLASS.get(type(value)):
            fields = {stored: encode(getattr(value, field)) for field, stored in own.fields.items()}
            return {"record": [own.name, fields]}
        if type(value) in _MAPPINGS.values():
            return {kind: encode_entries(value)}
        if type(value) is defaultdict and value.default_factory in _DEFAULT_NAMES:
            return {kind: [_DEFAULT_NAMES[value.default_factory], encode_entries(value)]}
        if type(value) in _COLLECTIONS.values():
            return {kind: [encode(entry) for entry in value]}
        if (writer := torch_writer()) and writer.takes(value):
            return {"torch": writer.write(value)}
        raise Unsavable(value, "state must be arrays, numbers, text, lists, dicts and PyTorch's networks")

    try:
        return State(encode(value), arrays)
    except RecursionError:
        raise ModelError("cannot save a list or a dict that holds itself") from None


def import_state(state: State, copy: bool = True, owner: type | None = None) -> Any:
    @cache
    def torch_reader() -> "TorchReader":
        if owner is None:
            raise ValueError("only a model holds PyTorch's objects")
        from tarsbench.core.torch_state import TorchReader

        return TorchReader(owner, decode)

    def decode_entries(entries: list[Any]) -> dict[Any, Any]:
        return {decode(key): decode(entry) for key, entry in entries}

    def decode(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        match kind:
            case "array":
                return state.arrays[content].copy() if copy else state.arrays[content]
            case "scalar":
                return state.arrays[content][()]
            case "objects":
                return np.array(decode(content), object)
            case "generator":
                generator = np.random.default_rng(0)
                generator.bit_generator.state = content
                return generator
            case "record":
                name, fields = content
                own = _BY_NAME[name]
                return own.cls(**{field: decode(fields[stored]) for field, stored in own.fields.items()})
            case "defaultdict":
                default, entries = content
                return defaultdict(_DEFAULTS[default], decode_entries(entries))
            case "torch":
                return torch_reader().read(content)
        if kind in _MAPPINGS:
            return _MAPPINGS[kind](decode_entries(content))
        return _COLLECTIONS[kind](map(decode, content))

    try:
        return decode(state.tree)
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise DataError(f"the stored state is damaged ({error!r})") from None
