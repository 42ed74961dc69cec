"""Pearson correlations between one target and all others, over the raters that both have."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper
from tarsbench.models.compiled.storage import list_bounds
from tarsbench.models.neighbours.instructions import add_at_once
from tarsbench.models.neighbours.lists import RatingLists

# The sums that give a correlation, where x and y are one rater's ratings of the target and of another.
PAIR_SUMS = 6
N, X, XX, Y, YY, XY = range(PAIR_SUMS)
BYTES_PER_SIMILARITY = np.dtype(np.float32).itemsize
LEAST_COVARIANCE = 1e-9  # anything smaller is rounding error


class PairSums(NamedTuple):
    """The sums of one target with each other one. They are all zero between two targets."""

    sums: Array  # (targets, PAIR_SUMS)
    touched: Array  # (targets + 1,): the others whose sums are in use,
    touched_count: Array  # (1,): and their number
    # Room for `correlate`, and for its result in `fill_row`.
    terms: Array  # (3, others)
    similarity: Array  # (targets,)


class RowCache(NamedTuple):
    """Similarities that are kept until the model learns more. It has no rows if there is no cache."""

    rows: Array  # (kept, targets)
    place: Array  # (targets,): which of `rows` is a kept target's
    is_filled: Array  # (targets,)


def no_pair_sums(targets: int, longest_list: int) -> PairSums:
    return PairSums(
        sums=np.zeros((targets, PAIR_SUMS)),
        touched=np.zeros(targets + 1, np.uint32),
        touched_count=np.zeros(1, np.int64),
        terms=np.zeros((3, max(targets, longest_list))),  # a list may name a target twice
        similarity=np.zeros(targets, np.float32),
    )


def empty_cache(kept: Array, targets: int, budget: float) -> RowCache:
    """Room for the rows of all the `kept` targets if they fit in `budget` bytes, or else for none."""
    if BYTES_PER_SIMILARITY * len(kept) * targets > budget:
        kept = kept[:0]
        targets = 0
    place = np.zeros(targets, np.int64)
    place[kept] = np.arange(len(kept))
    return RowCache(np.zeros((len(kept), targets), np.float32), place, np.zeros(targets, bool))


@helper
def add_pairs(pairs: PairSums, x: float, others: Array, stars: Array) -> None:
    """Pair a rater's rating `x` of the target with some of its ratings of others."""
    count = np.uint64(pairs.touched_count[0])  # unsigned, which spares Numba a check for negative indexes
    for k in range(len(others)):
        sums = pairs.sums[others[k]]
        y = stars[k]
        # Always written, and kept only if new: a branch here would often be mispredicted.
        pairs.touched[count] = others[k]
        count += np.uint64(sums[N] == 0)
        add_at_once(sums, (1.0, x, x * x, y, y * y, x * y))
    pairs.touched_count[0] = count


@helper
def clear(pairs: PairSums) -> None:
    for other in pairs.touched[: pairs.touched_count[0]]:
        for k in range(PAIR_SUMS):
            pairs.sums[other, k] = 0
    pairs.touched_count[0] = 0


@helper
def correlate(out: Array, pairs: PairSums, target: int, others: Array, shrinkage: float) -> None:
    """Fill `out` with the similarity of the target to each of `others`.

    That is the correlation where it is positive, shrunk towards 0 where few raters rated both; else 0.
    """
    counts, covariances, variances = pairs.terms[0], pairs.terms[1], pairs.terms[2]
    for k in range(len(others)):
        sums = pairs.sums[others[k]]
        n = sums[N]
        counts[k] = n
        covariances[k] = n * sums[XY] - sums[X] * sums[Y]  # times n², as is each variance
        variances[k] = (n * sums[XX] - sums[X] * sums[X]) * (n * sums[YY] - sums[Y] * sums[Y])
    for k in range(len(others)):  # a loop of its own, which is vectorised
        n = counts[k]
        similarity = covariances[k] / math.sqrt(variances[k]) * n / (n + shrinkage)
        similarity = similarity if covariances[k] > LEAST_COVARIANCE * n * n else 0.0
        out[k] = 1.0 if others[k] == target else similarity


@helper
def fill_row(
    cache: RowCache, pairs: PairSums, targets: RatingLists, raters: RatingLists, target: int, shrinkage: float
) -> None:
    """Put a target's similarities in the cache, in time that grows with its raters' ratings."""
    first, end = list_bounds(targets.lists, target)
    for row in range(first, end):
        start, stop = list_bounds(raters.lists, np.int64(targets.other[row]))
        add_pairs(pairs, targets.stars[row], raters.other[start:stop], raters.stars[start:stop])
    others = pairs.touched[: pairs.touched_count[0]]
    correlate(pairs.similarity, pairs, target, others, shrinkage)
    for k in range(len(others)):
        cache.rows[cache.place[target], others[k]] = pairs.similarity[k]
    cache.is_filled[target] = True
    clear(pairs)
