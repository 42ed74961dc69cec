"""RP3beta: three steps of a random walk over who met what, from a user's history to the other items.

`recommend` imports this for every model, so it does without Numba, which is slow to import.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat

from tarsbench.core.interactions import Interactions
from tarsbench.core.model import ModelParams
from tarsbench.core.requests import SCORES_AT_ONCE, Requests, binary_matrix
from tarsbench.core.threads import in_ranges
from tarsbench.models.table_ranker import TableRanker, histories_of, table_of, with_width

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WALKS_AT_ONCE = 64  # enough to share each pass over the table, and few enough for the processor's cache
NUMBERS_AT_ONCE = 2**24  # walks times users or items, which bounds the memory
MATRIX_MAX_ITEMS = 8192  # a dense matrix of the steps from item to item must fit in 256 MiB
FULL_BATCH = 0.75 * SCORES_AT_ONCE  # so many scores are seldom the last that are asked for

# Roughly how long the parts take, in nanoseconds. Only the choice between two ways rests on these.
TABLE_NS = 0.45  # for each entry of the table, in each walk through the users
MATRIX_NS = 0.2  # for each weight of the matrix that a walk reads
PAIR_NS = 2.5  # for each pair of a user's items, to build the matrix
WEIGHT_NS = 6  # for each weight, to build the matrix
LEAST_NS = 2e6  # what is worth a thread


class RP3beta(TableRanker):
    """A random walk that is steered away from popular items (Paudel et al., 2017). See `RandomWalk`.

    Attributes:
        user, item: Shape (pairs,): each distinct pair of a user and an item that the user met.
    """

    class Params(ModelParams):
        alpha: NonNegativeFloat = Field(0.5, description="Power of each step's probability; 1 in the paper")
        beta: NonNegativeFloat = Field(0.5, description="Power of the popularity that divides a score")

    def _learn(self, table: "csr_array") -> None:
        self.user, self.item = table.nonzero()

    def _scores(self, histories: "csr_array") -> Array:
        return self._walk.arrivals(histories)

    @cached_property
    def _walk(self) -> "RandomWalk":
        shape = self.user.max(initial=-1) + 1, len(self.popularity)
        return RandomWalk(binary_matrix(self.user, self.item, shape), self.params.alpha, self.params.beta)


class RandomWalk:
    """Steps from the history to one of its items, to one of that item's users, and to one of their items.

    Each step's probability is raised to `alpha`, and the result is divided by the item's number of users
    raised to `beta`. `events` may also be given as their table.
    """

    def __init__(self, events: "Interactions | csr_array", alpha: float, beta: float) -> None:
        table = table_of(events) if isinstance(events, Interactions) else events
        self.alpha = alpha
        self.to_users = _step(table.T.tocsr(), alpha)  # (items, users)
        self.to_items = _step(table, alpha)  # (users, items)
        self.popularity = np.diff(self.to_users.indptr).astype(np.float32)
        # The division is made part of the last step.
        self.to_items.data *= (np.maximum(self.popularity, 1) ** -beta)[table.indices]

    def scores(self, requests: Requests) -> Array:
        """Shape (requests, requests.n_items). With no history to start from, it follows popularity."""
        scores = self.arrivals(histories_of(requests, self.popularity))
        scores[~scores.any(axis=1)] = self.popularity / max(self.popularity.sum(), 1)
        return with_width(scores, requests.n_items, 0)

    def arrivals(self, histories: "csr_array") -> Array:
        """How much of the walk from each history ends at each item. Both have shape (requests, items)."""
        starts = _step(histories, self.alpha)
        arrivals = np.empty(starts.shape, np.float32)
        if self._matrix_pays(starts):
            matrix = self._item_to_item
            _fill_blocks(arrivals, lambda rows: starts[rows] @ matrix, WALKS_AT_ONCE, self._matrix_ns(starts))
        else:
            block = int(np.clip(NUMBERS_AT_ONCE // max(*self.to_items.shape, 1), 1, WALKS_AT_ONCE))
            _fill_blocks(
                arrivals, lambda rows: self._through_users(starts[rows]), block, self._users_ns(starts)
            )
        return arrivals

    def _matrix_pays(self, starts: "csr_array") -> bool:
        """It does not ask whether the matrix is built already, so that no call changes a later one."""
        n_requests, n_items = starts.shape
        saved_ns = self._users_ns(starts) - self._matrix_ns(starts)
        if n_items > MATRIX_MAX_ITEMS or saved_ns <= 0:
            return False
        return n_requests * n_items >= FULL_BATCH or saved_ns > self._building_ns

    def _users_ns(self, starts: "csr_array") -> float:
        return TABLE_NS * starts.shape[0] * self.to_items.nnz

    def _matrix_ns(self, starts: "csr_array") -> float:
        return MATRIX_NS * starts.nnz * starts.shape[1]

    @cached_property
    def _building_ns(self) -> float:
        pairs = np.square(np.diff(self.to_items.indptr), dtype=float).sum()
        return PAIR_NS * pairs + WEIGHT_NS * len(self.popularity) ** 2

    def _through_users(self, starts: "csr_array") -> Array:
        """The last two steps of a few walks."""
        items = np.unique(starts.indices)  # only their users need be visited
        at_items = starts[:, items].T.toarray(order="C")  # (these items, walks)
        at_users = self.to_users[items].T @ at_items  # (users, walks)
        return (self.to_items.T @ at_users).T

    @cached_property
    def _item_to_item(self) -> Array:
        """The last two steps as one dense matrix of shape (items, items)."""
        n_items = len(self.popularity)
        matrix = np.empty((n_items, n_items), np.float32)
        _fill_blocks(
            matrix,
            lambda rows: (self.to_users[rows] @ self.to_items).toarray(),
            WALKS_AT_ONCE,
            self._building_ns,
        )
        return matrix


def _fill_blocks(out: Array, block_of: Callable[[slice], Array], size: int, total_ns: float) -> None:
    """Set `out[rows] = block_of(rows)` for each block of `size` rows. SciPy's products free the GIL."""
    blocks = [slice(first, first + size) for first in range(0, len(out), size)]

    def fill(first: int, stop: int) -> None:
        for rows in blocks[first:stop]:
            out[rows] = block_of(rows)

    if blocks:
        in_ranges(fill, np.full(len(blocks), total_ns / len(blocks)), max(LEAST_NS, total_ns / len(blocks)))


def _step(links: "csr_array", alpha: float) -> "csr_array":
    """The probability of picking each entry of `links` from its row, raised to `alpha`."""
    degrees = np.diff(links.indptr)
    weights = np.maximum(degrees, 1) ** -float(alpha)
    step = links.copy()
    step.data = np.repeat(weights.astype(np.float32), degrees)
    return step
