"""Call a custom model's scoring methods with its PyTorch modules in evaluation mode."""

import gc
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

MAX_RESCANNED_SIZE = 64  # references; a larger container with no module in it is searched only once


class EvaluationMode:
    """Finds the modules in a model's attributes, at any depth of containers and helper objects.

    The search is repeated for each call, because `update` may replace a network.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.skipped: dict[int, Any] = {}  # by id: the large containers in which no module was found

    def call(self, score: Callable[[], Any]) -> Any:
        """Call `score` with every module in evaluation mode, and then restore the modules' modes.

        Args:
            score: Has no side effects. It is called again if it added a module to the model, as a
                `cached_property` does, because that module was in training mode during the first call.

        Returns:
            The result of `score`.
        """
        known = self._find_modules()
        result = _call_in_evaluation_mode(score, known)
        modules = self._find_modules()
        if any(module.training for key, module in modules.items() if key not in known):
            return _call_in_evaluation_mode(score, modules)
        return result

    def _find_modules(self) -> dict[int, Any]:
        """Return the modules by id."""
        torch = sys.modules.get("torch")
        if torch is None:
            return {}
        leaf_types = (type, ModuleType, torch.Tensor)
        previously_skipped, self.skipped = self.skipped, {}
        attributes = getattr(self.model, "__dict__", None)
        visited: set[int] = set()

        def search(pending: list[Any], is_nested: bool) -> dict[int, Any]:
            found = {}
            while pending:
                value = pending.pop()
                key, kind = id(value), type(value)
                if key in visited or issubclass(kind, leaf_types):
                    continue
                visited.add(key)
                if previously_skipped.get(key) is value:
                    self.skipped[key] = value
                    continue
                if issubclass(kind, torch.nn.Module) and hasattr(value, "training"):  # a frozen one has none
                    found[key] = value
                # A function's globals would lead to the whole process.
                references = (value.__closure__ or ()) if kind is FunctionType else gc.get_referents(value)
                children = filter(gc.is_tracked, references)
                if is_nested or len(references) <= MAX_RESCANNED_SIZE or value is attributes:
                    pending += children
                elif nested := search(list(children), is_nested=True):
                    found |= nested
                else:
                    self.skipped[key] = value
            return found

        return search([*vars(type(self.model)).values(), self.model], is_nested=False)


def _call_in_evaluation_mode(score: Callable[[], Any], modules: dict[int, Any]) -> Any:
    # The flag is set directly: `train()` would also unfreeze submodules, and a model may redefine it.
    training = [module for module in modules.values() if module.training]
    for module in training:
        module.training = False
    try:
        return score()
    finally:
        for module in training:
            module.training = True
