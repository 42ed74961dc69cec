"""Ways to choose a model's parameters."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

Candidate = dict[str, Any]  # values for the parameters that a search varies


class Trial(NamedTuple):
    candidate: Candidate
    loss: float  # on the validation rows: lower is better, and infinite if the model diverged


class Search(ABC):
    """A search works in rounds, and holds no state, so that it serves every cell and can be resumed."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The most candidates that it tries."""

    @abstractmethod
    def propose(self, trials: list[Trial], seed: int) -> list[Candidate]:
        """The candidates to try next, given those tried so far; none once the search is over."""

    def examples(self) -> list[Candidate]:
        """The candidates to check before any work."""
        return self.propose([], seed=0)

    def remarks(self, winner: Candidate) -> list[str]:
        """What a user should be told about the best candidate."""
        return []


class Fixed(Search):
    """No search: the parameters are used as they are given."""

    @property
    def size(self) -> int:
        return 0

    def propose(self, trials: list[Trial], seed: int) -> list[Candidate]:
        return []


@dataclass(frozen=True)
class Grid(Search):
    """Every combination of the values, in one round."""

    values: dict[str, list[Any]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    def propose(self, trials: list[Trial], seed: int) -> list[Candidate]:
        if trials:
            return []
        return [dict(zip(self.values, point, strict=True)) for point in product(*self.values.values())]
