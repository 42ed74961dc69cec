"""The means of a query's neighbours, as they stood at its point of the stream."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper
from tarsbench.models.neighbours.arrivals import arrivals_of
from tarsbench.models.neighbours.instructions import either
from tarsbench.models.neighbours.lists import Side, mean_of


class Searches(NamedTuple):
    """Room to seek the first hidden arrival of several owners."""

    asker: Array  # the place of the answer
    start: Array  # the owner's first arrival
    hidden: Array  # the earliest that is known to be hidden


def room_for_searches(count: int) -> Searches:
    return Searches._make(np.zeros((3, count), np.uint32))


@helper
def fill_means(out: Array, side: Side, owners: Array, chosen: Array, visible: int, room: Searches) -> None:
    """out[:] = the means of the visible ratings of owners[chosen], which all have some."""
    for n, k in enumerate(chosen):
        out[n] = mean_of(side.ratings, owners[k])
    arrivals = side.arrivals
    if not len(arrivals.row):
        return

    count = np.uint64(0)  # unsigned, which spares Numba a check for negative indexes
    longest = 0
    for n, k in enumerate(chosen):
        start, stop = arrivals_of(arrivals, owners[k])
        room.asker[count] = n  # always written, and kept only if some are hidden
        room.start[count] = start
        room.hidden[count] = stop - 1
        has_hidden = (start < stop) & (arrivals.row[stop - 1] >= visible)
        longest = max(longest, either(has_hidden, stop - start, 0))
        count += np.uint64(has_hidden)

    # The binary searches take their steps together, so that none waits for memory or for a branch.
    step = 1
    while 2 * step < longest:
        step *= 2
    while step:
        for n in range(count):
            hidden = room.hidden[n]
            probe = np.uint32(max(np.int64(hidden) - step, room.start[n]))
            room.hidden[n] = either(arrivals.row[probe] >= visible, probe, hidden)
        step //= 2
    for n in range(count):
        out[room.asker[n]] = arrivals.mean_before[room.hidden[n]]
