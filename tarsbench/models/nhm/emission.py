"""The binomial distribution of a rating, given a user type j and an item type k (eq. 20).

Its parameter p[j, k] is kept as `p_sums`, the two sums of eq. 25, of shape (FRACTION_PARTS, J, K+).
There are N - 1 trials, and a level is a number of successes.
"""

import math

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.lanes import clamp, get_lanes, set_lanes
from tarsbench.models.compiled.linalg import lane_starts

FRACTION_PARTS = 2
NUMERATOR, DENOMINATOR = range(FRACTION_PARTS)
# The bounds on p, so that no pair of types rules out a level.
LEAST_P = 0.02
GREATEST_P = 0.98


def emission_table(p: Array, level_count: int) -> Array:
    """Eq. 20 for `p` (J, K), as an array (N, J, K)."""
    trials = level_count - 1
    level = np.arange(level_count)[:, None, None]
    ways = np.array([math.comb(trials, successes) for successes in range(level_count)])[:, None, None]
    p = p.clip(LEAST_P, GREATEST_P)
    return ways * p**level * (1 - p) ** (trials - level)


@helper
def fill_emission(out: Array, p_sums: Array) -> None:
    """Eq. 20 inside a kernel, into `out` (N, J, K+). Each level follows from the one below."""
    trials = len(out) - 1
    for j in range(out.shape[1]):
        numerators = p_sums[NUMERATOR, j]
        denominators = p_sums[DENOMINATOR, j]
        for k in lane_starts(numerators):
            p = clamp(get_lanes(numerators, k) / get_lanes(denominators, k), LEAST_P, GREATEST_P)
            odds = p / (1 - p)
            probability = p / p  # 1, or NaN if p has diverged
            for _ in range(trials):
                probability = probability * (1 - p)
            for level in range(trials + 1):
                set_lanes(out[level, j], k, probability)
                probability = probability * odds * ((trials - level) / (level + 1))


@inline
def temper(evidence: Array, types: int, power: float) -> None:
    """Raise `evidence` to a `power`. One below 1 weakens it."""
    if power != 1:
        for k in range(types):
            evidence[k] **= power
