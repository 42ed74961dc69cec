"""Detect outlying timestamps.

The latest event sets a model's clock and the default time of every request, so one mistyped date would
change every list.
"""

import logging
import time
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions
from tarsbench.core.units import DAY, iso
from tarsbench.data.account import counted

log = logging.getLogger(__name__)
MIN_GAP_DAYS = 14
GAP_FACTOR = 5  # an unusual gap is this many times the 90th percentile of the preceding gaps
GAP_SAMPLE_SIZE = 100
RECENT_DAYS = 7  # the system clock confirms a time that is at most this old
MIN_VISIT_COUNT = 10  # of distinct (user, time) pairs, so that a mistyped order of many lines counts once
MIN_MISSING_ROW_COUNT = 50  # a gap in which fewer rows were expected is ordinary in a sparse log
MIN_MISSING_ROW_COUNT_MAJORITY = 200  # the same, where most of an update's rows follow the gap
MAX_FRACTION = 0.02  # of all rows; more rows than this after a gap are not outliers
MAX_FRACTION_FEW_VISITS = 0.1  # the same, where they are fewer than `MIN_VISIT_COUNT` visits


class TimeOutlier(NamedTuple):
    """The index of the first outlying row, and an error message to follow its description."""

    row: int
    message: str


def find_time_outlier(events: Interactions, known_times: Array) -> TimeOutlier | None:
    """Find rows that would move a model's clock far beyond the rest of its data.

    Args:
        events: The rows to train on, in any order.
        known_times: The timestamps that the model was already trained on, in any order.

    Returns:
        The first such row, or None. docs/serving.md states the rule.
    """
    if events.time is None:
        return None
    last_known = known_times[[known_times.argmax()]] if len(known_times) else known_times
    is_new = events.time > last_known[0] if len(last_known) else np.full(len(events), True)
    times = np.unique(np.r_[last_known, events.time[is_new]])
    gap_days = np.diff(times / DAY)
    tomorrow = time.time_ns() + DAY
    enters_future = (times[:-1] <= tomorrow) & (times[1:] > tomorrow)
    candidates = np.flatnonzero(enters_future | (gap_days > MIN_GAP_DAYS))
    if not len(candidates):
        return None

    all_days = np.sort(np.r_[known_times, events.time[is_new]]) / DAY
    distinct_days = np.unique(all_days)
    for index in candidates:
        is_later = events.time > times[index]
        fraction = is_later.sum() / len(all_days)
        day = times[index] / DAY
        max_gap_days = _estimate_max_gap_days(distinct_days, day)
        if enters_future[index]:
            # Simulated events may continue into the future, but not after a gap or as a sparse tail.
            lead_days = times[-1] / DAY - day
            is_sparse_tail = fraction <= MAX_FRACTION and lead_days > max(max_gap_days, MIN_GAP_DAYS)
            is_outlier = is_sparse_tail or gap_days[index] > max(max_gap_days, 1)
        elif gap_days[index] > max_gap_days and fraction <= MAX_FRACTION_FEW_VISITS:
            is_recent = 0 <= tomorrow - int(times[-1]) <= (RECENT_DAYS + 1) * DAY
            is_majority = 2 * is_later.sum() > is_new.sum()
            missing_row_count = gap_days[index] * _estimate_rows_per_day(all_days, day)
            if missing_row_count < (MIN_MISSING_ROW_COUNT_MAJORITY if is_majority else MIN_MISSING_ROW_COUNT):
                is_outlier = False
            elif _count_visits(events[is_later]) >= MIN_VISIT_COUNT:
                is_outlier = not (is_majority or is_recent or fraction > MAX_FRACTION)
            else:
                is_outlier = not (is_majority and is_recent)
            if not is_outlier:
                log.warning(
                    "Accepted %s after a gap of %d days from %s; the model's clock moves past that gap.",
                    counted(int(is_later.sum()), "row"),
                    gap_days[index],
                    iso(times[index]),
                )
        else:
            is_outlier = False
        if is_outlier:
            row = int(is_later.argmax())
            future = "after tomorrow, and " if events.time[row] > tomorrow else ""
            days = round(events.time[row] / DAY - day)
            return TimeOutlier(
                row,
                f"is {future}{counted(days, 'day')} after the rest of the data, which ends at "
                f"{iso(times[index])}; {counted(int(is_later.sum()), 'row')} would move the model's clock. "
                f"Correct the time, drop such rows with --set end={iso(times[index] + DAY)}, "
                "or accept them with --allow-time-gap",
            )
    return None


def _estimate_max_gap_days(sorted_days: Array, day: float) -> float:
    """Estimate the longest gap that is usual for the data up to `day`."""
    stop = int(np.searchsorted(sorted_days, day, "right"))
    gaps = np.diff(sorted_days[max(stop - GAP_SAMPLE_SIZE - 1, 0) : stop])
    return GAP_FACTOR * float(np.quantile(gaps, 0.9, method="lower")) if len(gaps) else 0.0


def _estimate_rows_per_day(sorted_days: Array, day: float) -> float:
    """Estimate the rate of rows up to `day`. The earliest tenth is left out, as it may hold outliers."""
    days = sorted_days[sorted_days <= day]
    days = days[len(days) // 10 :]
    return len(days) / max(day - days[0], 1)


def _count_visits(events: Interactions) -> int:
    return len(np.unique(np.c_[events.user, np.asarray(events.time)], axis=0))
