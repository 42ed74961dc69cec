"""Choose the most similar neighbours. Counting is vectorised, and so is much quicker than sorting."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline

ABOVE_ALL = np.float32(1.01)  # no correlation passes it, even by rounding


@inline
def choose_highest(out: Array, similarity: Array, limit: int) -> np.int64:
    """Put the places of the `limit` highest positive similarities in `out`, and return their number.

    Of equal ones, the first are taken. `out` must be as long as `similarity`.
    """
    threshold = _threshold(similarity, limit)
    count = np.uint64(0)  # unsigned, which spares Numba a check for negative indexes
    for k in range(len(similarity)):
        out[count] = k  # always written, and kept only if chosen: a branch here would often be mispredicted
        count += np.uint64(similarity[k] > threshold)
    chosen = np.int64(count)
    if threshold > 0 and chosen < limit:  # several tie for the last places
        for k in range(len(similarity)):
            if similarity[k] == threshold and chosen < limit:
                out[chosen] = k
                chosen += 1
    return chosen


@inline
def _threshold(similarity: Array, limit: int) -> np.float32:
    """A number that `limit` similarities exceed, by bisection. Where there is none, the one that they tie at.

    It is 0 if no more than `limit` are positive.
    """
    low = np.float32(0)
    high = ABOVE_ALL
    if _count_above(similarity, low) <= limit:
        return low
    middle = high / np.float32(2)
    while low < middle < high:
        count = _count_above(similarity, middle)
        if count == limit:
            return middle
        low = middle if count > limit else low
        high = high if count > limit else middle
        middle = (low + high) / np.float32(2)
    return high


@inline
def _count_above(similarity: Array, threshold: np.float32) -> np.int32:
    count = np.int32(0)  # as narrow as the similarities, so that as many fit in a vector
    for k in range(len(similarity)):
        count = np.int32(count + np.int32(similarity[k] > threshold))
    return count
