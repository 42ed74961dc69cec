"""Find a dataset's scale, and refuse the few ratings, such as a 99 among stars, that would stretch it."""

import numpy as np

from tarsbench.core.errors import DataError
from tarsbench.core.scale import MAX_LEVELS, Scale
from tarsbench.data.account import counted
from tarsbench.data.io.raw import RawRatings
from tarsbench.data.spec import DatasetSpec

MIN_RATINGS = 50  # among fewer, no value is rare
RARE_SHARE = 0.03  # the largest share of the ratings that outliers may be
USUAL_TOP = 10  # of the scales that people rate on, whose lowest levels may go almost unused
COMMON_COUNT = 20  # so many ratings at the last level before a gap show that the scale ends there
WIDE_GAP = 2  # times the other ratings' range
WIDE_GAP_AFTER_COMMON = 0.5  # the same, after a common level
CODE_GAP = 8  # the same, below a value that need not be rare
FEWEST_LEVELS = 4  # of a scale below such a value
SKIPS_A_LEVEL = 1.5  # times the step before the gap
EDGE_WIDTH = 0.2  # the part of a range that counts as its end
TAIL_SHARE = 0.01  # the share of the ratings below which an end is a tail
COUNTS_SKEW = 5  # counts are this many times as common at their low end as at their high end


def find_scale(raw: RawRatings, keep: np.ndarray, spec: DatasetSpec) -> Scale:
    """The stated scale, or else the range of the ratings that the mask `keep` marks."""
    levels, counts = np.unique(raw.value[keep], return_counts=True)
    if len(levels) == 1 and counts[0] > 1:
        raise DataError(
            f"{spec.path or spec.title}: every rating is {levels[0]:g}, so there is nothing to predict; "
            "if these are clicks or purchases, set columns.rating=none"
        )
    if not spec.scale:
        low, high = usual_range(levels, counts)
        _check_no_outliers(raw, keep, low, high)
    return Scale.of(levels, spec.scale)


def _check_no_outliers(raw: RawRatings, keep: np.ndarray, low: float, high: float) -> None:
    outliers = np.flatnonzero(keep & ((raw.value < low) | (raw.value > high)))
    if len(outliers):
        value = raw.value[outliers[0]]
        raise raw.error(
            outliers[0],
            f"the rating '{value:.15g}' is far outside the others, which run from {low:g} to {high:g} "
            f"({counted(len(outliers), 'such rating')} in all); correct it, set unrated=[{value:.15g}] "
            "to drop it, or state a `scale` that holds it",
        )


def usual_range(levels: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of the sorted `levels` that are no outliers. `counts` says how common each is.

    Outliers are rare, and lie beyond a wide gap at which the other ratings end abruptly. Ratings that thin
    out towards the gap are a long tail, as play counts are.

    >>> usual_range(np.array([1, 2, 3, 4, 5, 99]), np.array([10, 20, 30, 40, 20, 1]))
    (1.0, 5.0)
    """
    if counts.sum() < MIN_RATINGS:
        return float(levels[0]), float(levels[-1])
    high = _upper_end(levels, counts, may_be_counts=True)
    if high == levels[-1] and counts[-1] >= COMMON_COUNT and _ends_in_a_code(levels):
        high = levels[-2]
    inside = levels <= high
    low = _lower_end(levels[inside], counts[inside])
    return float(low), float(high)


def _ends_in_a_code(levels: np.ndarray) -> bool:
    """Whether one value, however common, lies far above a usual scale, as 99 does above five stars."""
    others = levels[:-1]
    if len(others) < FEWEST_LEVELS or len(others) > MAX_LEVELS or others[-1] > USUAL_TOP:
        return False
    return levels[-1] - others[-1] >= CODE_GAP * (others[-1] - others[0])


def _lower_end(levels: np.ndarray, counts: np.ndarray) -> float:
    """The upper end of the ratings turned over, but for what is usual at the bottom of a scale."""
    low = -_upper_end(-levels[::-1], counts[::-1], may_be_counts=False)
    unsigned = levels[levels >= 0]
    if not 1 < len(unsigned) <= MAX_LEVELS:
        return low
    if low >= 0 and levels[-1] <= USUAL_TOP:
        return unsigned[0]
    # A rare negative value off the end of the grid, such as -1 beside 1 to 10, is a code and no rating.
    negative = levels < 0
    if negative.any() and counts[negative].sum() <= RARE_SHARE * counts.sum():
        gap = unsigned[0] - levels[negative][-1]
        step = np.diff(unsigned).min()
        if gap > SKIPS_A_LEVEL * step:
            return max(low, unsigned[0])
    return low


def _upper_end(levels: np.ndarray, counts: np.ndarray, may_be_counts: bool) -> float:
    """The level below the first gap that has only outliers above it, or else the highest."""
    share_above = 1 - np.cumsum(counts) / counts.sum()
    bottom = levels[np.argmax(share_above < 1 - RARE_SHARE)]  # passing over any outliers at the other end

    # From here on, each array has a value for the gap above each level but the highest.
    spans = levels[:-1] - bottom
    gaps = np.diff(levels)
    rare = share_above[:-1] <= RARE_SHARE
    wide = gaps >= spans * np.where(counts[:-1] >= COMMON_COUNT, WIDE_GAP_AFTER_COMMON, WIDE_GAP)
    skips_a_level = gaps > SKIPS_A_LEVEL * np.r_[np.inf, gaps[:-1]]
    for top in np.flatnonzero(rare & wide & skips_a_level):
        inside = (levels >= bottom - WIDE_GAP_AFTER_COMMON * spans[top]) & (levels <= levels[top])
        if counts[top] >= COMMON_COUNT or not _is_tail(levels[inside], counts[inside], may_be_counts):
            return levels[top]
    return levels[-1]


def _is_tail(levels: np.ndarray, counts: np.ndarray, may_be_counts: bool) -> bool:
    """Whether the ratings thin out towards their highest level."""
    edge = EDGE_WIDTH * (levels[-1] - levels[0])
    lowest = counts[levels <= levels[0] + edge].sum()
    highest = counts[levels >= levels[-1] - edge].sum()
    if may_be_counts and levels[-1] > 1 and lowest > COUNTS_SKEW * highest:
        return True
    return len(levels) > USUAL_TOP and highest < TAIL_SHARE * counts.sum()
