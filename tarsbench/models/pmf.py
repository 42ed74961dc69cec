"""Probabilistic matrix factorisation, fitted by stochastic gradient descent (SGD)."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from tarsbench.core.errors import Diverged
from tarsbench.core.interactions import Predictions, Queries, Ratings
from tarsbench.core.model import ModelParams
from tarsbench.models.compiled.jit import inline, kernel
from tarsbench.models.compiled.lanes import LANES, broadcast, get_lanes, prefetch, set_lanes, sum_lanes
from tarsbench.models.compiled.linalg import dot, padded_zeros
from tarsbench.models.working_scale import ScaledModel

INITIAL_DEVIATION = 0.1  # of each factor: small, but factors that are all 0 would never move
USERS_PER_BLOCK = 8192  # so many vectors of 16 floats take 512 KiB, and fit the processor's cache
PREFETCH_AHEAD = 32  # examples; their vectors have time to arrive from memory
CHECKED_EXAMPLES = 100  # NaN spreads through shared vectors, so an epoch's last users show it


class Examples(NamedTuple):
    """The ratings in the order of an epoch. Each field has the shape (ratings,)."""

    user: Array
    item: Array
    target: Array  # stars, less their mean


class SGDSettings(NamedTuple):
    """The settings of an SGD step. A rate of 0 holds its column fixed."""

    user_rates: Array  # (width+,)
    item_rates: Array  # (width+,)
    penalty: np.float32


class PMF(ScaledModel):
    """Probabilistic matrix factorisation (Salakhutdinov and Mnih, 2007).

    Predicts ``mean + users[u] @ items[i]``, fitted by SGD with an L2 penalty. A new user or item is
    the average one. Ignores time.

    Attributes:
        mean: The mean rating, in stars.
        users: A row for each user, and a last one for new users. It holds the factors, then two columns
            for the biases if there are any, then zeros up to a multiple of 16.
        items: The same for items.
    """

    class Params(ModelParams):
        factors: PositiveInt = Field(10, description="Length of each latent vector")
        biases: bool = Field(False, description="Add a user bias and an item bias")
        learning_rate: PositiveFloat = Field(0.01, description="Size of an SGD step")
        regularization: NonNegativeFloat = Field(0.1, description="L2 penalty in each step")
        epochs: PositiveInt = Field(40, description="Passes over the ratings")

    def fit(self, ratings: Ratings) -> None:
        self.factorise(self._adapt_to(ratings))

    def factorise(self, ratings: Ratings) -> None:
        """Find `mean`, `users` and `items`, in the stars of the ratings' own scale."""
        params = self.params
        stars = ratings.stars
        self.mean = float(stars.mean())
        # A bias is one more factor, whose partner on the other side is fixed at 1.
        user_bias_column = params.factors
        item_bias_column = params.factors + 1
        self.users, user_rates = self._new_vectors(ratings.n_users, fixed_column=item_bias_column)
        self.items, item_rates = self._new_vectors(ratings.n_items, fixed_column=user_bias_column)
        sgd = SGDSettings(user_rates, item_rates, np.float32(params.regularization))

        examples = _shuffled(ratings, stars - self.mean, self.rng)
        for _ in range(params.epochs):
            _run_epoch(examples, self.users, self.items, sgd)
            if not np.isfinite(self.users[examples.user[-CHECKED_EXAMPLES:]]).all():
                raise Diverged
        _average_the_unseen(self.users, examples.user)
        _average_the_unseen(self.items, examples.item)

    def _new_vectors(self, count: int, fixed_column: int) -> tuple[Array, Array]:
        """Random vectors for `count` users or items and a newcomer, and each column's learning rate."""
        params = self.params
        width = params.factors + 2 if params.biases else params.factors
        vectors = padded_zeros(count + 1, width)
        vectors[:, : params.factors] = self.rng.normal(0, INITIAL_DEVIATION, (count + 1, params.factors))
        rates = padded_zeros(width)
        rates[:width] = params.learning_rate
        if params.biases:
            vectors[:, fixed_column] = 1
            rates[fixed_column] = 0
        return vectors, rates

    def predict(self, queries: Queries) -> Predictions:
        products = np.empty(len(queries))
        _multiply(products, queries.user, queries.item, self.users, self.items)
        return self._on_given_scale(self.mean + products)


def _shuffled(ratings: Ratings, target: Array, rng: np.random.Generator) -> Examples:
    """The ratings block of users by block, in a random order within each."""
    user = ratings.user.astype(np.uint32)
    block = (user // USERS_PER_BLOCK).astype(np.uint16)  # NumPy sorts 16 bits in linear time
    block_ends = np.cumsum(np.bincount(block))
    rows_of_blocks = np.split(np.argsort(block, kind="stable"), block_ends[:-1])
    orders = [(rows, rng.permutation(len(rows))) for rows in rows_of_blocks]

    def reordered(column: Array) -> Array:
        # In two steps, so that the random reads stay within one block.
        return np.concatenate([column[rows][order] for rows, order in orders])

    return Examples(
        user=reordered(user),
        item=reordered(ratings.item.astype(np.uint32)),
        target=reordered(target.astype(np.float32)),
    )


def _average_the_unseen(vectors: Array, index: Array) -> None:
    """Give the mean vector to each user or item that is not in `index`."""
    seen = np.bincount(index, minlength=len(vectors)) > 0
    vectors[~seen] = vectors[seen].mean(0)


@inline
def _descend(examples: Examples, users: Array, items: Array, sgd: SGDSettings, width: int) -> None:
    """Take an SGD step for each example."""
    count = len(examples.target)
    for n in range(count):
        ahead = min(n + PREFETCH_AHEAD, count - 1)
        prefetch(users, examples.user[ahead])
        prefetch(items, examples.item[ahead])

        user_vector = users[examples.user[n]]
        item_vector = items[examples.item[n]]
        product = broadcast(0)
        for j in range(0, width, LANES):
            product += get_lanes(user_vector, j) * get_lanes(item_vector, j)
        error = examples.target[n] - sum_lanes(product)

        for j in range(0, width, LANES):
            u = get_lanes(user_vector, j)
            v = get_lanes(item_vector, j)
            set_lanes(user_vector, j, u + get_lanes(sgd.user_rates, j) * (error * v - sgd.penalty * u))
            set_lanes(item_vector, j, v + get_lanes(sgd.item_rates, j) * (error * u - sgd.penalty * v))


@kernel
def _run_epoch(examples: Examples, users: Array, items: Array, sgd: SGDSettings) -> None:
    width = users.shape[1]
    if width == LANES:  # a constant width lets the compiler drop the inner loops
        _descend(examples, users, items, sgd, LANES)
    else:
        _descend(examples, users, items, sgd, width)


@kernel
def _multiply(out: Array, user: Array, item: Array, users: Array, items: Array) -> None:
    """Fill `out` with each query's product. A table's last row stands for every index past it."""
    for n in range(len(out)):
        user_vector = users[min(user[n], len(users) - 1)]
        item_vector = items[min(item[n], len(items) - 1)]
        out[n] = dot(user_vector, item_vector)
