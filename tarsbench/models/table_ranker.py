"""What the rankers share that learn from the table of who met which item."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions
from tarsbench.core.model import Ranker
from tarsbench.core.requests import HistoryFilter, Requests, binary_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# So small that, in float32, it changes no score but a zero.
POPULARITY_WEIGHT = 1e-24


class TableRanker(Ranker):
    """A batch ranker that ignores ratings, time and repeats. A subclass defines `_learn` and `_scores`.

    Items that it scores 0 are ordered by popularity, as is the whole list for a history with no known item.

    Attributes:
        popularity: Shape (items,): each item's number of users.
    """

    def fit(self, events: Interactions) -> None:
        self._drop_caches()
        table = table_of(events)
        self.popularity = np.bincount(table.indices, minlength=events.n_items).astype(np.float32)
        self._learn(table)

    def score_items(self, requests: Requests) -> Array:
        scores = self._scores(histories_of(requests, self.popularity))
        scores += POPULARITY_WEIGHT * self.popularity
        return with_width(scores, requests.n_items, -np.inf)

    def get_history_filter(self) -> HistoryFilter:
        """Select one row for each item, since repeats are ignored."""
        return HistoryFilter(distinct=True)

    @abstractmethod
    def _learn(self, table: "csr_array") -> None:
        """`table` has shape (users, items), and a 1 where the user met the item."""

    @abstractmethod
    def _scores(self, histories: "csr_array") -> Array:
        """Float32 scores in the shape of `histories`, (requests, items). An empty row gets zeros."""


def table_of(events: Interactions) -> "csr_array":
    """Shape (users, items), with a 1 where the user met the item."""
    return binary_matrix(events.user, events.item, (events.n_users, events.n_items))


def histories_of(requests: Requests, popularity: Array) -> "csr_array":
    """Shape (requests, len(popularity)), with a 1 for each item of a history that some user has met."""
    n_items = len(popularity)
    item = requests.history.item
    is_known = item < n_items
    is_known[is_known] = popularity[item[is_known]] > 0
    return binary_matrix(requests.owner[is_known], item[is_known], (len(requests), n_items))


def with_width(scores: Array, n_items: int, filler: float) -> Array:
    """`scores` cut to `n_items` columns, or filled up to them."""
    missing = n_items - scores.shape[1]
    if missing <= 0:
        return scores[:, :n_items]
    return np.pad(scores, [(0, 0), (0, missing)], constant_values=filler)
