"""One of the models of a job."""

import importlib
from pathlib import Path
from typing import Any

from tarsbench.plugins.reference import create_model

PEERS = Path(__file__).parents[1] / "peers"


class Entry:
    """One of our models by its name, or a peer's class or function as "file.py:name", with its parameters."""

    def __init__(self, name: str, /, **params: Any) -> None:
        self.name = name
        self.params = params

    @property
    def is_peer(self) -> bool:
        return ":" in self.name

    @property
    def label(self) -> str:
        name = self.name.replace(".py:", " ").replace("_", " ")
        return ", ".join([name, *(f"{key}={value}" for key, value in self.params.items())])

    @property
    def path(self) -> str:
        """What tarsbench finds it by."""
        return str(PEERS / self.name) if self.is_peer else self.name

    def create(self) -> Any:
        return create_model(self.path, **self.params)

    def function(self) -> Any:
        """A peer's function."""
        module, _, name = self.name.partition(".py:")
        return getattr(importlib.import_module(f"peers.{module}"), name)
