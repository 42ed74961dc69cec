"""Cornac's EASE as a tarsbench ranker."""

from collections import OrderedDict

import cornac
import numpy as np

from tarsbench import Interactions, Requests
from tarsbench.models.table_ranker import histories_of, table_of, with_width


class EASE:
    """It gets float32 ones, and keeps its negative weights, as the paper and `ease` do.

    Cornac inverts by NumPy's LU decomposition, which works in float64 whatever it is given.
    """

    def __init__(self, penalty: float = 500) -> None:
        self.model = cornac.models.EASE(lamb=penalty, posB=False, verbose=False)

    def fit(self, events: Interactions) -> None:
        table = table_of(events).tocoo()
        maps = [OrderedDict(zip(range(count), range(count), strict=True)) for count in table.shape]
        self.model.fit(cornac.data.Dataset(*table.shape, *maps, (table.row, table.col, table.data)))

    def top_items(self, k: int) -> np.ndarray:
        """One product for all users, which is faster than Cornac's own `rank` for each."""
        scores = self.model.U @ self.model.B
        scores[self.model.U.nonzero()] = -np.inf
        best = np.argpartition(scores, -k)[:, -k:]
        return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)

    def score_items(self, requests: Requests) -> np.ndarray:
        scores = histories_of(requests, self.model.U.getnnz(axis=0)) @ self.model.B
        return with_width(scores, requests.n_items, -np.inf)
