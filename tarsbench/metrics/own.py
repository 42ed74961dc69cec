"""The bases of a user's own metrics, and what they are shown."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Predictions, Ratings
from tarsbench.core.top_k import NO_ITEM


@dataclass(frozen=True, eq=False, repr=False)
class TopLists:
    """A model's lists, cut at k, for a `ListMetric`.

    Attributes:
        user: Shape (lists,): whose list it is.
        top: Shape (lists, k): its items from the best down, and -1 where it has run out of items.
        hits: Shape (lists, k): whether the item in that place is relevant.
        n_relevant: Shape (lists,): how many items are relevant to it, listed or not.
        users, items: The `ids` and `attributes` that `user` and `top` are indexes into.
    """

    user: Array
    top: Array
    hits: Array
    n_relevant: Array
    users: Entities
    items: Entities
    _shares: Callable[[Array], Array]

    def __len__(self) -> int:
        return len(self.user)

    @property
    def popularity(self) -> Array:
        """Shape (lists, k): each listed item's share of the events before its list, or 0 for no item."""
        return np.where(self.top == NO_ITEM, 0, self._shares(self.top))


class OwnMetric(ABC):
    """What a `RatingMetric` and a `ListMetric` share. The figure is the weighted mean of `values`."""

    lower_is_better: bool  # it has no default, since a wrong one would tune for the worst
    title = ""  # of its table: by default, the name of the class

    def weights(self, cases: Any, /) -> Any:
        """How much each rating or list counts. This must be the same for every model."""
        return np.ones(len(cases))


class RatingMetric(OwnMetric):
    """A metric of your own for predicted ratings. It gets intervals and comparisons, and can tune.

    A subclass sets `lower_is_better` and defines `values`. It may set `title`, and define `weights(ratings)`.
    With `needs_probabilities`, it is left empty for a model that gives none.

    >>> class Close(RatingMetric):
    ...     lower_is_better = False
    ...     def values(self, ratings, predictions):
    ...         return abs(predictions.mean - ratings.value) <= 0.5
    """

    needs_probabilities = False

    @abstractmethod
    def values(self, ratings: Ratings, predictions: Predictions) -> Any:
        """A finite number for each of the scored `ratings`."""


class ListMetric(OwnMetric):
    """A metric of your own for lists. It gets intervals and comparisons, and can tune.

    A subclass sets `lower_is_better` and defines `values`. It may set `title`, and define `weights(lists)`.
    `self.k` is the k of a name such as `my.py:TwoHits@20`, or else the class's.

    >>> class TwoHits(ListMetric):
    ...     lower_is_better = False
    ...     def values(self, lists):
    ...         return lists.hits.sum(1) >= 2
    """

    k = 10

    @abstractmethod
    def values(self, lists: TopLists) -> Any:
        """A finite number for each list."""
