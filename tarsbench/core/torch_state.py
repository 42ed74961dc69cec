"""PyTorch's objects as parts of a state. Only a state that holds one has this module imported.

A network is stored as its class's name and its attributes, and comes back with no call of its constructor,
whose arguments only `fit` knew.
"""

from collections.abc import Callable
from typing import Any

import torch

from tarsbench.core.errors import DataError, Unsavable
from tarsbench.core.torch_names import DTYPES, FUNCTIONS, LAYOUTS, STATEFUL, classes_of

KINDS = (*STATEFUL, torch.Tensor, torch.device, torch.dtype, torch.Size, torch.Generator)


class TorchWriter:
    """An object that is met again is stored as its number, so shared weights stay shared."""

    def __init__(self, owner: type, encode: Callable[[Any], Any]) -> None:
        self.encode = encode
        self.class_names = {cls: name for name, cls in classes_of(owner).items()}
        self.function_names = {id(function): name for name, function in FUNCTIONS.items()}
        self.met: dict[Any, tuple[int, Any]] = {}  # holding an object keeps its address from being reused

    def takes(self, value: Any) -> bool:
        return isinstance(value, KINDS) or id(value) in self.function_names

    def write(self, value: Any) -> list[Any]:
        return self._once(id(value), value, self._describe)

    def _once(self, key: Any, value: Any, describe: Callable[[Any], list[Any]]) -> list[Any]:
        if key in self.met:
            return [self.met[key][0], "again"]
        number = len(self.met)
        self.met[key] = number, value
        return [number, *describe(value)]

    def _describe(self, value: Any) -> list[Any]:
        match value:
            case torch.Tensor():
                return self._tensor(value)
            case torch.device():
                return ["device", str(value)]
            case torch.dtype():
                return ["dtype", str(value)]
            case torch.Size():
                return ["size", *value]
            case torch.Generator():
                return ["generator", str(value.device), self.encode(value.get_state())]
        if id(value) in self.function_names:
            return ["function", self.function_names[id(value)]]
        if type(value) not in self.class_names:
            raise Unsavable(value, "a network's class must be defined or imported at the top of your file")
        return ["object", self.class_names[type(value)], self.encode(value.__getstate__())]

    def _tensor(self, tensor: torch.Tensor) -> list[Any]:
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and str(tensor.layout) in LAYOUTS
        if not is_plain or tensor.is_quantized or tensor.is_meta or tensor.is_nested:
            raise Unsavable(tensor, "a tensor must be dense or sparse, and hold plain numbers")
        data = tensor.detach()
        if data.layout == torch.strided:  # two tensors may be one piece of memory
            memory = data.device, data.data_ptr(), data.shape, data.stride(), data.dtype
            stored = self._once(memory, data, self._dense)
        else:
            stored = self._once(id(data), data, self._sparse)
        learns = tensor.requires_grad and tensor.is_leaf
        return ["tensor", stored, isinstance(tensor, torch.nn.Parameter), learns]

    def _dense(self, data: torch.Tensor) -> list[Any]:
        numbers = data.float() if data.dtype == torch.bfloat16 else data  # NumPy lacks this type
        return ["dense", self.encode(numbers.numpy(force=True)), str(data.dtype), str(data.device)]

    def _sparse(self, data: torch.Tensor) -> list[Any]:
        entries = data.to_sparse_coo().coalesce()
        parts = self.write(entries.indices()), self.write(entries.values())
        return ["sparse", *parts, list(data.shape), str(data.layout)]


class TorchReader:
    """A name in a file only picks from the tables of `torch_names`, so nothing is imported for it."""

    def __init__(self, owner: type, decode: Callable[[Any], Any]) -> None:
        self.decode = decode
        self.classes = classes_of(owner)
        self.met: dict[int, Any] = {}

    def read(self, node: list[Any]) -> Any:
        number, *description = node
        match description:
            case ["again"]:
                pass
            case ["object", name, attributes]:
                self._rebuild(number, name, attributes)
            case _:
                self.met[number] = self._build(description)
        return self.met[number]

    def _rebuild(self, number: int, name: str, attributes: Any) -> None:
        if name not in self.classes:
            raise DataError(f"it holds a {name}, and the model's code has no such network or optimiser")
        # It is noted before its attributes are read, since one of them may lead back to it.
        new: Any = object.__new__(self.classes[name])
        self.met[number] = new
        if hasattr(new, "__setstate__"):
            new.__setstate__(self.decode(attributes))
        else:
            vars(new).update(self.decode(attributes))

    def _build(self, description: list[Any]) -> Any:
        match description:
            case ["tensor", stored, is_parameter, learns]:
                data = self.read(stored).detach()
                return torch.nn.Parameter(data, learns) if is_parameter else data.requires_grad_(learns)
            case ["dense", numbers, dtype, device]:
                return torch.as_tensor(self.decode(numbers)).to(_at_hand(device), DTYPES[dtype])
            case ["sparse", indices, values, shape, layout]:
                parts = self.read(indices), self.read(values)
                entries = torch.sparse_coo_tensor(*parts, shape, check_invariants=True)
                return entries.coalesce().to_sparse(layout=LAYOUTS[layout])
            case ["device", name]:
                return _at_hand(name)
            case ["dtype", name]:
                return DTYPES[name]
            case ["size", *lengths]:
                return torch.Size(lengths)
            case ["function", name]:
                return FUNCTIONS[name]
            case ["generator", device, state]:
                return _generator(device, self.decode(state))
        raise ValueError("an unknown kind of object")


def _at_hand(name: str) -> torch.device:
    """The device of this name or, where this machine lacks it, the first GPU or the CPU."""
    device = torch.device(name)
    if device.type == "cuda" and torch.cuda.is_available():
        return device if (device.index or 0) < torch.cuda.device_count() else torch.device("cuda", 0)
    if device.type == "mps" and torch.backends.mps.is_available():
        return device
    return torch.device("cpu")


def _generator(device: str, state: torch.Tensor) -> torch.Generator:
    generator = torch.Generator(_at_hand(device))
    if generator.device.type == torch.device(device).type:  # a GPU's state means nothing to the CPU
        generator.set_state(state)
    return generator
