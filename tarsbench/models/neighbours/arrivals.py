"""When the ratings of a stream arrived, so that the lists can be read as they stood at any point of it.

That point is a number `visible`: the stream's rows before it are learned, and the others are still hidden.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline
from tarsbench.models.compiled.storage import first_after


class Arrivals(NamedTuple):
    """The stream's ratings, owner by owner. An owner's arrivals are the last ratings of its list."""

    bounds: Array  # (owners + 1,): where each owner's arrivals start; empty if there is no stream
    row: Array  # (ratings,): each one's row in the stream
    mean_before: Array  # (ratings,): the mean stars of the owner's earlier ratings, or NaN


NO_ARRIVALS = Arrivals(np.zeros(0, np.int64), np.zeros(0, np.uint32), np.zeros(0))


def room_for_arrivals(owners: Array, owner_count: int) -> Arrivals:
    bounds = np.r_[0, np.cumsum(np.bincount(owners, minlength=owner_count))]
    return Arrivals(bounds, np.zeros(len(owners), np.uint32), np.zeros(len(owners)))


@inline
def arrivals_of(arrivals: Arrivals, owner: int) -> tuple[int, int]:
    """The start and the stop of an owner's arrivals."""
    if owner + 1 >= len(arrivals.bounds):
        return 0, 0
    return arrivals.bounds[owner], arrivals.bounds[owner + 1]


@inline
def hidden_of(arrivals: Arrivals, owner: int, visible: int) -> tuple[int, int]:
    """The start and the stop of those that are still hidden."""
    start, stop = arrivals_of(arrivals, owner)
    return first_after(arrivals.row, start, stop, visible - 1), stop
