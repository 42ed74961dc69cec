"""The ratings that a neighbourhood model has learned, as a list for each target or for each rater."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import inline, kernel
from tarsbench.models.compiled.storage import RaggedIndex, empty_index, grown, list_bounds, reserve
from tarsbench.models.neighbours.arrivals import Arrivals, hidden_of


@record("Rated")
class RatingLists(NamedTuple):
    """The ratings of each target, or of each rater."""

    lists: RaggedIndex  # where each owner's rows are
    other: Array  # (rows,): the rater of a target's rating, or the target of a rater's
    stars: Array  # (rows,)
    seconds: Array  # (rows,)
    total: Array  # (owners,): the sum of each list's stars


class Side(NamedTuple):
    """The targets or the raters, with a whole stream in their lists."""

    ratings: RatingLists
    arrivals: Arrivals


def no_ratings() -> RatingLists:
    return RatingLists(
        empty_index(), other=np.zeros(0, np.uint32), stars=np.zeros(0), seconds=np.zeros(0), total=np.zeros(0)
    )


def with_room(ratings: RatingLists, owners: Array) -> RatingLists:
    """`ratings` with room for one more rating for each entry of `owners`."""
    columns = [ratings.other, ratings.stars, ratings.seconds]
    lists, (other, stars, seconds) = reserve(ratings.lists, columns, owners)
    return RatingLists(lists, other, stars, seconds, grown(ratings.total, len(lists.count)))


@kernel
def append_all(side: Side, free: Array, owners: Array, others: Array, stars: Array, seconds: Array) -> None:
    """Add ratings to their owners' lists. `free` is a copy of the arrivals' bounds, and is used up."""
    ratings, arrivals = side
    for row, owner in enumerate(owners):
        if len(free):
            arrivals.row[free[owner]] = row
            arrivals.mean_before[free[owner]] = mean_of(ratings, owner)
            free[owner] += 1
        place = ratings.lists.start[owner] + ratings.lists.count[owner]
        ratings.other[place] = others[row]
        ratings.stars[place] = stars[row]
        ratings.seconds[place] = seconds[row]
        ratings.lists.count[owner] += 1
        ratings.total[owner] += stars[row]


@inline
def mean_of(ratings: RatingLists, owner: int) -> float:
    """The mean stars of an owner that has ratings."""
    return ratings.total[owner] / ratings.lists.count[owner]


@inline
def list_at(side: Side, owner: int, visible: int) -> tuple[int, int, float]:
    """The start and the stop of an owner's visible ratings, and their mean stars if there are any."""
    start, stop = list_bounds(side.ratings.lists, owner)
    first_hidden, end = hidden_of(side.arrivals, owner, visible)
    if first_hidden < end:
        return start, stop - (end - first_hidden), side.arrivals.mean_before[first_hidden]
    return start, stop, mean_of(side.ratings, owner) if start < stop else np.nan
