"""Intervals and paired comparisons, by the jackknife over users: one user's errors are correlated.

Arrays have an entry for each user with a scored rating. `left_out[u]` is a figure without user u, and
`counts[u]` that user's number of ratings.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.special import stdtr, stdtrit

ALPHA = 0.05


class PairedTest(NamedTuple):
    difference: float
    low: float
    high: float
    p: float


def interval(value: float, left_out: Array, counts: Array) -> tuple[float, float]:
    """The 95% interval of a figure. That of a positive one is even on a log scale, since it is skewed."""
    margin = _margin(left_out, counts)
    if value <= 0 or left_out.min() < 0:
        return value - margin, value + margin
    factor = float(np.exp(margin / value))
    return value / factor, value * factor


def paired_test(difference: float, left_out: Array, counts: Array) -> PairedTest:
    """The 95% interval of the difference between two models, and the p-value of there being none."""
    if not (error := _standard_error(left_out)):
        return PairedTest(difference, difference, difference, float(difference == 0))
    margin = _margin(left_out, counts)
    p = float(2 * stdtr(_freedom(left_out, counts), -abs(difference) / error))
    return PairedTest(difference, difference - margin, difference + margin, p)


def holm(p: Array) -> Array:
    """P-values adjusted for their number (Holm, 1979).

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _margin(left_out: Array, counts: Array) -> float:
    if not (error := _standard_error(left_out)):
        return 0.0
    return float(stdtrit(_freedom(left_out, counts), 1 - ALPHA / 2) * error)


def _standard_error(left_out: Array) -> float:
    return float(left_out.std() * (len(left_out) - 1) ** 0.5)


def _freedom(left_out: Array, counts: Array) -> float:
    """The degrees of freedom: few, where a few users make most of the spread (Satterthwaite, 1946).

    They lie between those of wholly correlated errors within a user, and those of independent ones.
    """
    observed = 3 * _effective_number((left_out - left_out.mean()) ** 2) - 3  # 3 is a normal's kurtosis
    fewest, most = _effective_number(counts**2) - 1, _effective_number(counts) - 1
    return max(float(np.clip(observed, fewest, most)), 1)


def _effective_number(weights: Array) -> float:
    """How many equal weights these are worth (Kish, 1965)."""
    return float(1 / ((weights / weights.sum()) ** 2).sum())
