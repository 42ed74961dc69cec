"""The ordered probit: a rating is the interval between two cut points in which a normal variable falls.

Level k lies between `cuts[k]` and `cuts[k + 1]`, so there is one more cut point than there are levels.
"""

import math

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.scale import Scale
from tarsbench.models.compiled.jit import inline
from tarsbench.models.compiled.stars import level_to_stars

OUTER_CUT = 1e4  # stands for infinity, which would turn differences into NaN

# A table of the standard normal distribution, which is faster than erfc and exp.
_REACH = 6.0  # in deviations; the mass beyond is 1e-9
_ROWS_PER_UNIT = 128
_GRID = np.arange(-_REACH * _ROWS_PER_UNIT, _REACH * _ROWS_PER_UNIT + 2) / _ROWS_PER_UNIT
_CDF, _PDF = range(2)
_TABLE = np.column_stack(
    [[math.erfc(-x / math.sqrt(2)) / 2 for x in _GRID], np.exp(-(_GRID**2) / 2) / math.sqrt(2 * math.pi)]
)
# The table is too coarse for an interval that ends below this, or that holds less than this.
_FAR_TAIL = 1 - _REACH
_LEAST_MASS = 1e-9


def even_cuts(scale: Scale) -> Array:
    """Cut points half-way between the levels, in stars."""
    levels = scale.to_stars(scale.levels)
    return np.r_[-OUTER_CUT, (levels[1:] + levels[:-1]) / 2, OUTER_CUT]


@inline
def normal_cdf_and_pdf(x: float) -> tuple[float, float]:
    """The standard normal distribution function and density, by Taylor steps from a table: 7 digits."""
    x = min(np.fmax(x, -_REACH), _REACH)  # also NaN, which must not become an index
    row = int((x + _REACH) * _ROWS_PER_UNIT + 0.5)
    nearest = row / _ROWS_PER_UNIT - _REACH
    step = x - nearest
    density = _TABLE[np.uint64(row), _PDF]
    cdf = _TABLE[np.uint64(row), _CDF] + density * step * (1 - nearest * step / 2)
    pdf = density * (1 - step * (nearest - (nearest * nearest - 1) * step / 2))
    return cdf, pdf


@inline
def level_probabilities(out: Array, mean: float, deviation: float, cuts: Array) -> float:
    """Fill `out` with each level's probability under a normal variable. Return the expected stars."""
    top_level = len(out) - 1
    below = 0.0
    expected_level = 0.0
    for level in range(top_level):
        cdf, _ = normal_cdf_and_pdf((cuts[level + 1] - mean) / deviation)
        up_to = max(cdf, below)
        out[level] = up_to - below
        expected_level = expected_level + 1 - up_to
        below = up_to
    out[top_level] = 1 - below
    nan_if_diverged = 0 * (mean + deviation)  # the table hides NaN
    return level_to_stars(expected_level, top_level) + nan_if_diverged


@inline
def truncated_moments(low: float, high: float) -> tuple[float, float]:
    """The mean and variance of a standard normal variable that lies between `low` and `high`."""
    # Mirror into the lower tail, where small numbers are exact.
    sign = math.copysign(1.0, -(low + high))
    start = min(low, -high)
    end = min(high, -low)
    cdf_start, pdf_start = normal_cdf_and_pdf(start)
    cdf_end, pdf_end = normal_cdf_and_pdf(end)
    mass = cdf_end - cdf_start
    if end < _FAR_TAIL or mass < _LEAST_MASS:
        return sign * end, 0.0
    mean = (pdf_start - pdf_end) / mass
    variance = 1 + (max(start, -_REACH) * pdf_start - min(end, _REACH) * pdf_end) / mass - mean * mean
    return sign * mean, min(max(variance, 0.0), 1.0)


@inline
def moments_given_level(level: int, mean: float, deviation: float, cuts: Array) -> tuple[float, float]:
    """The mean and variance of ``(z - mean) / deviation``, once the normal z is known to lie in `level`."""
    return truncated_moments((cuts[level] - mean) / deviation, (cuts[level + 1] - mean) / deviation)
