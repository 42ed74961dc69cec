"""What every metric has, and the rows that it is computed on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Ratings
from tarsbench.core.scale import Scale

HISTORY_EDGES = np.array([0, 1, 5, 20, 50, 100, 200])
HISTORY_GROUPS = ["0", "1-4", "5-19", "20-49", "50-99", "100-199", "200+"]
STREAM_PARTS = 20


class Grouping(NamedTuple):
    group: Array  # of each row
    size: int  # the number of groups


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth(ABC):
    """What really happened in the cases that a metric is computed on: the scored rows, or the lists."""

    groupings: dict[str, Grouping] = field(default_factory=dict)  # see `group_rows`

    @abstractmethod
    def __len__(self) -> int:
        """The number of cases."""

    def ungrouped(self) -> Self:
        return replace(self, groupings={})


@dataclass(frozen=True, eq=False)
class ScoredRows(Truth):
    """The truth about the scored rows. Each array has an entry for each of them."""

    value: Array  # the rating
    scale: Scale
    ratings: Callable[[], Ratings] | None = None  # the whole rows, made only for a metric that needs them

    def __len__(self) -> int:
        return len(self.value)

    @cached_property
    def level(self) -> Array:
        return self.scale.level(self.value)


def group_rows(
    user: Grouping, user_history: Array, item_history: Array | None, progress: Array | None
) -> dict[str, Grouping]:
    """The ways in which results are broken down.

    A history is the number of visible rows of the user or item. `progress` is a case's place in a stream,
    from 0 to 1.
    """
    group_of_length = np.searchsorted(HISTORY_EDGES, np.arange(HISTORY_EDGES[-1] + 1), "right") - 1
    groupings = {"user": user}
    for name, lengths in (("user_history", user_history), ("item_history", item_history)):
        if lengths is not None:
            groupings[name] = Grouping(group_of_length.take(lengths, mode="clip"), len(HISTORY_EDGES))
    if progress is not None:
        groupings["progress"] = Grouping((progress * STREAM_PARTS).astype(np.int64), STREAM_PARTS)
    return groupings


@dataclass(frozen=True, eq=False)
class Totals:
    """The sums from which a metric's value follows. They add over seeds.

    `by` has the same sums for each group of each grouping, along a last axis.
    """

    overall: Array
    by: dict[str, Array] = field(default_factory=dict)

    def __add__(self, other: "Totals") -> "Totals":
        by = {name: sums + other.by[name] for name, sums in self.by.items() if name in other.by}
        return Totals(self.overall + other.overall, by)


@dataclass(frozen=True)
class Metric(ABC):
    """A measure of a model's answers. Most are a `MeanMetric`. `name` heads its column in results.csv.

    Its methods get `ScoredRows` and `Predictions` or, for a metric of lists, `ScoredLists` and `Rankings`.
    """

    name: str
    title: ClassVar[str]
    lower_is_better: ClassVar[bool] = True
    most: ClassVar[float] = np.inf  # no value, and so no end of an interval, lies above this
    of_lists: ClassVar[bool] = False
    needs_top: ClassVar[bool] = False  # the lists' first items, and not only the relevant ones' ranks
    needs_probabilities: ClassVar[bool] = False  # then it is left empty for a model that gives none
    is_weighted: ClassVar[bool] = False  # then its denominators do not count the cases

    @abstractmethod
    def totals(self, truth: Any, answers: Any) -> Totals:
        """Sum what `value` needs."""

    @abstractmethod
    def value(self, sums: Array) -> Array:
        """The metric, from `Totals.overall` or one of `Totals.by`."""

    def pool(self, parts: list[Totals]) -> Totals:
        """Combine the totals of one cell's folds or windows."""
        return reduce(add, parts)

    def loss(self, value: float) -> float:
        """`value` turned so that lower is better."""
        return value if self.lower_is_better else -value


class MeanMetric(Metric):
    """The sum of a numerator over the sum of a denominator. Such a metric gets intervals and comparisons."""

    @abstractmethod
    def numerators(self, truth: Any, answers: Any) -> Array:
        """A number for each case."""

    def denominators(self, truth: Any) -> Array:
        """A number for each case: by default 1, which makes the metric a plain mean."""
        return np.ones(len(truth))

    def finish(self, ratio: Array) -> Array:
        """A last step, such as a root."""
        return ratio

    def totals(self, truth: Any, answers: Any) -> Totals:
        return sum_terms((self.numerators(truth, answers), self.denominators(truth)), truth)

    def value(self, sums: Array) -> Array:
        numerator, denominator = sums
        return self.finish(numerator / np.where(denominator > 0, denominator, np.nan))


def sum_terms(terms: tuple[Array, Array], truth: Truth) -> Totals:
    """The totals of the cases' numerators and denominators."""
    by = {
        name: np.array([np.bincount(group, term, size) for term in terms])
        for name, (group, size) in truth.groupings.items()
    }
    return Totals(np.array([term.sum() for term in terms], np.float64), by)
