"""All of PyTorch, and of a model's own code, that a saved file can name."""

import sys
from types import ModuleType
from typing import Any

import torch

from tarsbench.core.libraries import is_installed, location

STATEFUL = (torch.nn.Module, torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler)
PACKAGES = ("torch.nn.modules.", "torch.optim.")  # of the layers and the optimisers
DTYPES = {str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)}
LAYOUTS = {str(layout): layout for layout in (torch.strided, torch.sparse_coo, torch.sparse_csr)}

# Layers and models keep such functions as attributes. Each only does arithmetic.
ACTIVATIONS = ["relu", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus", "sigmoid", "tanh"]
LOSSES = ["mse_loss", "l1_loss", "huber_loss", "cross_entropy", "binary_cross_entropy_with_logits"]
FUNCTIONS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (torch, torch.nn.functional)
    for name in (*ACTIVATIONS, *LOSSES)
    if hasattr(module, name)
}


def classes_of(owner: type) -> dict[str, type]:
    """PyTorch's layers and optimisers, and those that the code of the model `owner` defines or imports."""
    spaces: list[Any] = [module for name, module in list(sys.modules.items()) if name.startswith(PACKAGES)]
    spaces += owner.__mro__
    seen = set()
    classes = {}
    while spaces:
        space = spaces.pop()
        if space is None or space in seen:
            continue
        seen.add(space)
        if isinstance(space, type):
            if issubclass(space, STATEFUL):
                classes[_name(space, owner)] = space
            if issubclass(space, STATEFUL) or space in owner.__mro__:
                spaces.append(sys.modules.get(space.__module__))  # for the layers that it builds
        spaces += [value for value in list(vars(space).values()) if _is_worth_a_look(value, owner)]
    return classes


def _is_worth_a_look(value: Any, owner: type) -> bool:
    """Whether `value` is a class that can be saved, or a module of the model's own."""
    if issubclass(type(value), type):
        is_torchs = value.__module__.startswith("torch.")
        return issubclass(value, STATEFUL) and (not is_torchs or value.__module__.startswith(PACKAGES))
    if type(value) is not ModuleType:
        return False
    if value.__name__.partition(".")[0] == owner.__module__.partition(".")[0]:
        return True
    where = location(value.__name__)
    return where is not None and not is_installed(where)


def _name(cls: type, owner: type) -> str:
    """The model's own module goes unnamed: it may be a script when it is saved, and imported when loaded."""
    return cls.__qualname__ if cls.__module__ == owner.__module__ else f"{cls.__module__}.{cls.__qualname__}"
