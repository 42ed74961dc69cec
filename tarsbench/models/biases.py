"""The baseline of a mean, a user bias and an item bias."""

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, PositiveFloat, PositiveInt

from tarsbench.core.interactions import Queries, Ratings
from tarsbench.core.model import ModelParams
from tarsbench.models.compiled.jit import inline, kernel
from tarsbench.models.compiled.online import CompiledModel
from tarsbench.models.compiled.schedule import Schedule, is_prediction, row_of
from tarsbench.models.compiled.storage import grown
from tarsbench.models.compiled.tally import COUNT, SUM, add_to_tally, tally_mean


class Biases(CompiledModel):
    """The mean plus a user bias and an item bias (Koren, 2008).

    A bias is ``sum(what the other terms leave) / (count + shrinkage)``. `fit` alternates between users
    and items; `update` adds each new rating to the sums. Ignores time.

    Attributes:
        overall: (2,): the sum of all ratings in stars, and their count.
        users: (users, 2): the sum and the count of each user's bias.
        items: (items, 2): the same for each item.
    """

    class Params(ModelParams):
        user_shrinkage: PositiveFloat = Field(
            10, description="Imaginary ratings that pull a user's bias to 0"
        )
        item_shrinkage: PositiveFloat = Field(2, description="The same for an item")
        passes: PositiveInt = Field(10, description="Alternating passes in a batch fit")

    def _start(self) -> None:
        self.overall = np.zeros(2)
        self.users = np.zeros((0, 2))
        self.items = np.zeros((0, 2))

    def _reserve(self, ratings: Ratings) -> None:
        self.users = grown(self.users, ratings.n_users)
        self.items = grown(self.items, ratings.n_items)

    def _fit(self, ratings: Ratings) -> None:
        params = self.params
        stars = ratings.stars
        self.overall[SUM] = stars.sum()
        self.overall[COUNT] = len(stars)
        self.users = _counted(ratings.user)
        self.items = _counted(ratings.item)
        centred = stars - stars.mean()
        user_bias = np.zeros(len(ratings))
        for _ in range(params.passes):
            item_bias = _refit(self.items, ratings.item, centred - user_bias, params.item_shrinkage)
            user_bias = _refit(self.users, ratings.user, centred - item_bias, params.user_shrinkage)

    def _run_kernel(self, schedule: Schedule, rows: Ratings | Queries) -> None:
        user_shrinkage = float(self.params.user_shrinkage)
        item_shrinkage = float(self.params.item_shrinkage)
        _run_schedule(schedule, self.overall, self.users, self.items, user_shrinkage, item_shrinkage)


def _counted(index: Array) -> Array:
    """A tally for each user or item, with its count and no sum yet."""
    counts = np.bincount(index)
    tallies = np.zeros((len(counts), 2))
    tallies[:, COUNT] = counts
    return tallies


def _refit(tallies: Array, index: Array, residual: Array, shrinkage: float) -> Array:
    """Set one side's sums to those of `residual`, and return the bias that each rating then gets."""
    tallies[:, SUM] = np.bincount(index, residual)
    biases = tallies[:, SUM] / (tallies[:, COUNT] + shrinkage)
    return biases[index]


@inline
def _bias(tallies: Array, index: int, shrinkage: float) -> float:
    if index >= len(tallies):
        return 0.0
    return tallies[index, SUM] / (tallies[index, COUNT] + shrinkage)


@kernel
def _run_schedule(
    schedule: Schedule,
    overall: Array,
    users: Array,
    items: Array,
    user_shrinkage: float,
    item_shrinkage: float,
) -> None:
    for step in schedule.steps:
        row = row_of(step)
        user = schedule.user[row]
        item = schedule.item[row]
        mean = tally_mean(overall)
        user_bias = _bias(users, user, user_shrinkage)
        item_bias = _bias(items, item, item_shrinkage)
        if is_prediction(step):
            schedule.predicted[row] = mean + user_bias + item_bias
        else:
            stars = schedule.stars[row]
            add_to_tally(overall, stars)
            add_to_tally(users[user], stars - (mean + item_bias))
            add_to_tally(items[item], stars - (mean + user_bias))
