"""The values that a search may give to each parameter."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tarsbench.config.search import RangeEntry, SpaceEntry
from tarsbench.core.errors import ConfigError
from tarsbench.experiment.search import Candidate

EDGE_SHARE = 0.05  # of a range, at each end
DIGITS = 3  # of a proposed number: enough to tune with, and few enough to quote
CHECKED_COMBINATIONS = 100


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    is_whole: bool

    def __str__(self) -> str:
        kind = "whole numbers from " if self.is_whole else ""
        return f"{kind}{self.low:g} to {self.high:g}{', on a log scale' if self.log else ''}"

    def __contains__(self, value: Any) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high

    @property
    def examples(self) -> list[Any]:
        """A model that takes these should take all. The second shows up one that needs multiples."""
        return [self.low, self.low + 1, self.high] if self.is_whole else [self.low, self.high]

    def rounded(self, value: float) -> float:
        if self.is_whole:
            return value
        # A narrow range, such as 0.999 to 0.9999, needs more digits.
        shared_digits = int(math.log10(max(abs(self.low), abs(self.high)) / (self.high - self.low)))
        short = float(f"{value:.{DIGITS + shared_digits}g}")
        return min(max(short, self.low), self.high)

    def edge(self, value: float) -> str | None:
        scale = math.log if self.log else float
        place = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        if place <= EDGE_SHARE and not _is_least_possible(self.low):
            return "lower"
        return "upper" if place >= 1 - EDGE_SHARE else None


@dataclass(frozen=True)
class Choices:
    values: list[Any]

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    @property
    def examples(self) -> list[Any]:
        return self.values

    def edge(self, value: Any) -> str | None:
        """Only numbers have edges, and only if some lie between them."""
        if len(self.values) < 3 or not all(isinstance(choice, int | float) for choice in self.values):
            return None
        if value == min(self.values) and not _is_least_possible(value):
            return "lower"
        return "upper" if value == max(self.values) else None


Space = dict[str, Range | Choices]
Resolve = Callable[[Candidate], dict[str, Any]]  # checks a candidate, and gives all the model's parameters


def make_space(entry: SpaceEntry, untuned: dict[str, Any], resolve: Resolve) -> Space:
    """The space in the model's own types, which say whether a range is one of whole numbers."""
    # A value is checked among others of the space, since it need not suit the defaults.
    corner = {key: given.low if isinstance(given, RangeEntry) else given[0] for key, given in entry.items()}

    def typed(key: str, value: Any) -> Any:
        return resolve(corner | {key: value})[key]

    space: Space = {}
    for key, given in entry.items():
        if isinstance(given, RangeEntry):
            low, high = typed(key, given.low), typed(key, given.high)
            if isinstance(low, bool | str):
                raise ConfigError(f"search: {key}: is not a number, so give a list of choices")
            has_whole_ends = isinstance(low, int) and isinstance(high, int)
            if has_whole_ends and not isinstance(untuned.get(key), float):
                space[key] = Range(low, high, given.log, is_whole=True)
            else:
                space[key] = Range(float(given.low), float(given.high), given.log, is_whole=False)
        else:
            space[key] = Choices([typed(key, value) for value in given])
    return space


def examples(space: Space) -> Iterator[Candidate]:
    """Each end and each choice, and then some combinations, as a model may tie one parameter to another."""
    corner = {key: values.examples[0] for key, values in space.items()}
    for key, values in space.items():
        for value in values.examples:
            yield corner | {key: value}
    generator = random.Random(0)
    for _ in range(CHECKED_COMBINATIONS):
        yield {key: generator.choice(values.examples) for key, values in space.items()}


def _is_least_possible(low: float) -> bool:
    """Hardly a parameter goes below 0, or a count below 1, so a wider space would not help."""
    return low == 0 or (isinstance(low, int) and low == 1)
