"""EASE: a ridge regression of each item on all the others."""

import math
from functools import partial

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from tarsbench.core.errors import Diverged
from tarsbench.core.interactions import Interactions
from tarsbench.core.model import ModelParams
from tarsbench.core.threads import in_ranges, limited_threads
from tarsbench.models.compiled.jit import kernel, substep
from tarsbench.models.compiled.lanes import LANES, broadcast, get_lanes, set_lanes
from tarsbench.models.compiled.sparse_rows import LEAST_VISITS, Rows, columns_in, pair_counts, rows_of
from tarsbench.models.ease.inverse import invert_and_negate
from tarsbench.models.table_ranker import TableRanker

WEIGHTS_PER_MIB = 2**20 // np.dtype(np.float32).itemsize
BAND = 4 * LANES  # columns of the weights, which stay in the cache while every history is summed


class EASE(TableRanker):
    """Embarrassingly shallow autoencoder (Steck, 2019).

    With X the table of who met what, the weights B minimise ``|X - X B|² + penalty |B|²`` and have a zero
    diagonal. A history's scores are its row times B. With `seen: include` the diagonal is then set to 1,
    since B alone takes no account of the user's having met the very item before.

    Attributes:
        kept: Shape (kept,): the items that have weights, in rising order. The others score 0.
        weights: Shape (kept, kept): B, from an item of the history to an item to score.
    """

    class Params(ModelParams):
        penalty: PositiveFloat = Field(500, description="L2 penalty on the weights")
        memory_mib: PositiveInt = Field(
            1024, description="Most memory for the weights; past it, only the most frequent items are kept"
        )

    def remarks(self, events: Interactions) -> list[str]:
        if events.n_items <= self._most_items():
            return []
        return [
            f"only the {self._most_items():,} most frequent of {events.n_items:,} items get weights; "
            "raise memory_mib to keep more"
        ]

    def _most_items(self) -> int:
        return math.isqrt(self.params.memory_mib * WEIGHTS_PER_MIB)

    def _learn(self, table: csr_array) -> None:
        by_popularity = np.argsort(-self.popularity, kind="stable")
        self.kept = np.sort(by_popularity[: self._most_items()])

        # One matrix is the Gram matrix, then minus its inverse, and then the weights.
        matrix = _lower_gram(self._of_kept(table))
        matrix[np.diag_indices_from(matrix)] += self.params.penalty
        try:
            with limited_threads(None):
                invert_and_negate(matrix)
        except np.linalg.LinAlgError:
            raise Diverged("the penalty is too small to invert the Gram matrix in float32") from None
        matrix /= -matrix.diagonal()
        np.fill_diagonal(matrix, 1 if self.seen == "include" else 0)
        self.weights = matrix

    def _scores(self, histories: csr_array) -> Array:
        sums = _sums_of_rows(rows_of(self._of_kept(histories)), self.weights)
        if sums.shape == histories.shape:
            return sums
        scores = np.zeros(histories.shape, np.float32)
        scores[:, self.kept] = sums
        return scores

    def _of_kept(self, table: csr_array) -> csr_array:
        return table if len(self.kept) == table.shape[1] else table[:, self.kept]


def _lower_gram(table: csr_array) -> Array:
    """The lower triangle of ``table.T @ table``."""
    n_items = table.shape[1]
    gram = np.zeros((n_items, n_items), np.float32)
    fill = partial(_fill_lower_gram, gram, rows_of(table), rows_of(table.T))
    in_ranges(fill, pair_counts(table), LEAST_VISITS)
    return gram


def _sums_of_rows(histories: Rows, weights: Array) -> Array:
    """``histories @ weights``"""
    sums = np.empty((len(histories.starts) - 1, len(weights)), np.float32)
    costs = np.full(math.ceil(len(weights) / BAND), BAND // LANES * len(histories.columns))
    in_ranges(partial(_fill_sums, sums, histories, np.ascontiguousarray(weights)), costs, LEAST_VISITS)
    return sums


@kernel
def _fill_lower_gram(gram: Array, user_items: Rows, item_users: Rows, first: int, stop: int) -> None:
    """Count each pair of items' common users, in the rows from `first` to `stop`, up to the diagonal."""
    for item in range(first, stop):
        common = gram[item]
        for user in columns_in(item_users, item):
            for other in columns_in(user_items, user):
                if other > item:
                    break
                common[other] += np.float32(1)


@kernel
def _fill_sums(sums: Array, histories: Rows, weights: Array, first: int, stop: int) -> None:
    """Add up each history's rows of `weights`, in the bands of columns from `first` to `stop`."""
    for start in range(first * BAND, stop * BAND, BAND):
        for request in range(len(sums)):
            out, items = sums[request, start : start + BAND], columns_in(histories, request)
            if len(out) == BAND:
                _sum_band(out, weights, items, start)
            else:
                _sum_last_columns(out, weights, items, start)


@substep
def _sum_band(out: Array, weights: Array, items: Array, start: int) -> None:
    """The sums stay in the processor's registers."""
    a = b = c = d = broadcast(0)
    for item in items:
        row = weights[item]
        a += get_lanes(row, start)
        b += get_lanes(row, start + LANES)
        c += get_lanes(row, start + 2 * LANES)
        d += get_lanes(row, start + 3 * LANES)
    set_lanes(out, 0, a)
    set_lanes(out, LANES, b)
    set_lanes(out, 2 * LANES, c)
    set_lanes(out, 3 * LANES, d)


@substep
def _sum_last_columns(out: Array, weights: Array, items: Array, start: int) -> None:
    for column in range(len(out)):
        total = np.float32(0)
        for item in items:
            total += weights[item, start + column]
        out[column] = total
