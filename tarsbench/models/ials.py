"""Matrix factorisation of who met what, by alternating least squares and conjugate gradients."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from tarsbench.core.model import ModelParams
from tarsbench.core.threads import in_parallel, in_ranges, limited_threads
from tarsbench.models.compiled.jit import inline, kernel
from tarsbench.models.compiled.lanes import get_lanes, prefetch, set_lanes
from tarsbench.models.compiled.linalg import (
    add_scaled,
    assign,
    dot,
    fill,
    lane_starts,
    pad,
    padded_zeros,
    set_scaled,
)
from tarsbench.models.compiled.products import Panels
from tarsbench.models.compiled.sparse_rows import Rows, columns_in, rows_of
from tarsbench.models.table_ranker import TableRanker

INITIAL_SPREAD = 0.1  # the standard deviation of the items' first factors
FIT_STEPS = 2  # of conjugate gradients. Few will do, as each solve starts from the last one's answer
FOLD_IN_STEPS = 100  # at most: a history starts from nothing, and so is solved to the tolerance
TOLERANCE = 1e-5  # the share of the first residual at which a solve stops
SMALLEST_ERROR = 1e-30  # a squared residual much below this would underflow in float32
ROW_COST = 20  # a row's products with small matrices take about as long as this many of its entries
BLOCK_COST = 50_000  # entries: about a millisecond's work, which is worth a thread
LOOK_AHEAD = 24  # entries: time enough for their vectors to come from memory, where they outgrow the cache


class _Side:
    """The users or the items during a fit.

    Attributes:
        blocks: The rows in parts for the threads. They depend on the data alone, and so does every sum.
        gram: ``vectors.T @ vectors``.
    """

    def __init__(self, table: csr_array, vectors: Array) -> None:
        self.met = rows_of(table)
        self.vectors = vectors
        self._product = padded_zeros(*vectors.shape)
        self.blocks = _blocks(self.met)
        self.gram = sum(in_parallel(lambda rows: _gram(vectors[rows]), self.blocks))

    def times(self, matrix: Array) -> Array:
        """``vectors @ matrix`` in float32, in memory that the next call overwrites."""
        matrix = matrix.astype(np.float32)
        in_parallel(lambda rows: np.matmul(self.vectors[rows], matrix, out=self._product[rows]), self.blocks)
        return self._product


class IALS(TableRanker):
    """Implicit alternating least squares (Hu, Koren and Volinsky, 2008).

    Fits ``users[u] @ items[i]`` to 1 with weight ``1 + alpha`` where the user met the item, and to 0 with
    weight 1 everywhere else. A request's vector is solved afresh from its history.

    Attributes:
        items: Shape (items, padded factors): the items' vectors, whitened as `_solve` needs them.
    """

    class Params(ModelParams):
        factors: PositiveInt = Field(64, description="Length of each latent vector")
        alpha: NonNegativeFloat = Field(2, description="Extra weight of an item that the user met")
        penalty: PositiveFloat = Field(35, description="L2 penalty on the vectors")
        iterations: PositiveInt = Field(15, description="Times that the users and then the items are solved")

    def _learn(self, table: csr_array) -> None:
        n_users, n_items = table.shape
        factors = self.params.factors
        with limited_threads(None):
            users = _Side(table, padded_zeros(n_users, factors))
            items = _Side(table.T, pad(self.rng.normal(0, INITIAL_SPREAD, (n_items, factors))))
            for _ in range(self.params.iterations):
                self._improve(users, items)
                self._improve(items, users)
            self.items = items.times(np.linalg.inv(self._gram_root(items)).T)

    def _scores(self, histories: csr_array) -> Array:
        users = padded_zeros(histories.shape[0], self.params.factors)
        met = rows_of(histories)

        def fold_in(first: int, stop: int) -> None:
            self._solve(users[first:stop], met, first, self.items, FOLD_IN_STEPS)

        in_ranges(fold_in, np.diff(met.starts), BLOCK_COST / FIT_STEPS)
        return self._item_panels.dot_products(users)

    @cached_property
    def _item_panels(self) -> Panels:
        return Panels(self.items)

    def _improve(self, side: _Side, fixed: _Side) -> None:
        """Move one side's vectors towards their least-squares fit, given the other side's.

        Every row's equations hold the same matrix, ``fixed.gram + penalty * I``. They are solved in the
        whitened basis, in which that matrix is I. It then costs nothing to apply, and the equations'
        eigenvalues lie between 1 and ``1 + alpha``, so that conjugate gradients converge in a few steps.
        """
        root = self._gram_root(fixed)
        inverse_root = np.linalg.inv(root).astype(np.float32)
        root = root.astype(np.float32)
        whitened_fixed = fixed.times(inverse_root.T)

        def improve(rows: slice) -> Array:
            vectors = side.vectors[rows]
            whitened = np.matmul(vectors, root, out=padded_zeros(*vectors.shape))
            self._solve(whitened, side.met, rows.start, whitened_fixed, FIT_STEPS)
            np.matmul(whitened, inverse_root, out=vectors)
            return _gram(vectors)

        side.gram = sum(in_parallel(improve, side.blocks))

    def _gram_root(self, side: _Side) -> Array:
        """L such that ``L @ L.T = side.gram + penalty * I``."""
        return np.linalg.cholesky(side.gram + self.params.penalty * np.eye(side.vectors.shape[1]))

    def _solve(self, vectors: Array, met: Rows, first: int, fixed: Array, steps: int) -> None:
        """`vectors` are those of the rows of `met` from `first` on. They and `fixed` are whitened."""
        scratch = padded_zeros(3, self.params.factors)
        _solve_rows(vectors, met, first, fixed, np.float32(self.params.alpha), steps, scratch)


def _blocks(met: Rows) -> list[slice]:
    """They get ever smaller, so that the threads finish together."""
    costs = met.starts + ROW_COST * np.arange(len(met.starts))
    count = max(costs[-1] // BLOCK_COST, 1)
    share_left = np.linspace(1, 0, count + 1) ** 2
    cuts = np.searchsorted(costs, (1 - share_left) * costs[-1])
    return [slice(first, stop) for first, stop in pairwise(cuts)]


def _gram(vectors: Array) -> Array:
    precise = vectors.astype(np.float64)
    return precise.T @ precise


@kernel
def _solve_rows(
    vectors: Array, met: Rows, first: int, fixed: Array, alpha: float, steps: int, scratch: Array
) -> None:
    """`scratch` has shape (3, padded factors)."""
    for row in range(len(vectors)):
        others = columns_in(met, first + row)
        ahead = met.columns[met.starts[first + row] + LOOK_AHEAD :]
        if len(others):
            _conjugate_gradients(vectors[row], fixed, others, ahead, alpha, steps, scratch)
        else:
            fill(vectors[row], 0)


@inline
def _conjugate_gradients(
    x: Array, fixed: Array, others: Array, ahead: Array, alpha: float, steps: int, scratch: Array
) -> None:
    """Move `x` towards the solution of ``A x = (1 + alpha) Y.sum(0)``.

    Here ``Y = fixed[others]`` and ``A = I + alpha Y.T Y``.
    """
    residual, direction, product = scratch[0], scratch[1], scratch[2]
    set_scaled(residual, -1, x)
    _add_rows(residual, fixed, others, ahead, np.float32(1) + alpha, -alpha, x)
    assign(direction, residual)
    error = dot(residual, residual)
    small_error = max(TOLERANCE**2 * error, SMALLEST_ERROR)
    for _ in range(steps):
        if error <= small_error:
            break
        assign(product, direction)
        _add_rows(product, fixed, others, ahead, np.float32(0), alpha, direction)  # A @ direction
        step = error / dot(direction, product)
        add_scaled(x, step, direction)
        add_scaled(residual, -step, product)
        last_error = error
        error = dot(residual, residual)
        set_scaled(direction, error / last_error, direction)
        add_scaled(direction, 1, residual)


@inline
def _add_rows(
    out: Array, fixed: Array, others: Array, ahead: Array, offset: float, slope: float, x: Array
) -> None:
    """``out += (offset + slope * Y @ x) @ Y``, where ``Y = fixed[others]``. Nearly all the time goes here.

    `ahead` has the rows of `fixed` that are needed a little later.
    """
    in_fours = len(others) - len(others) % 4
    # Four rows at a time keep the processor busy, and `out` is written a quarter as often.
    for n in range(0, in_fours, 4):
        for later in ahead[n : n + 4]:
            prefetch(fixed, later)
        a, b, c, d = fixed[others[n]], fixed[others[n + 1]], fixed[others[n + 2]], fixed[others[n + 3]]
        of_a = offset + slope * dot(x, a)
        of_b = offset + slope * dot(x, b)
        of_c = offset + slope * dot(x, c)
        of_d = offset + slope * dot(x, d)
        for j in lane_starts(out):
            total = get_lanes(out, j) + of_a * get_lanes(a, j) + of_b * get_lanes(b, j)
            set_lanes(out, j, total + of_c * get_lanes(c, j) + of_d * get_lanes(d, j))
    for other in others[in_fours:]:
        add_scaled(out, offset + slope * dot(x, fixed[other]), fixed[other])
