"""A comparison's sums by date, in periods long enough to be read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.data.dataset import Dataset
from tarsbench.metrics.comparison import Comparison
from tarsbench.metrics.periods import Periods, periods_of
from tarsbench.report.results import Results

MOST_POINTS = 40


class Period(NamedTuple):
    name: str
    frequency: str  # as pandas names it
    precision: str  # the unit to which its start is written, as NumPy names it


PERIODS = [
    Period("second", "s", "s"),
    Period("minute", "min", "m"),
    Period("hour", "h", "m"),
    Period("day", "D", "D"),
    Period("week", "W", "D"),
    Period("month", "M", "D"),
    Period("quarter", "Q", "D"),
    Period("year", "Y", "D"),
]
SHORTEST = {"s": 0, "m": 1, "h": 2, "D": 3}  # the first of them that can be made from each stored unit


class DatedSums(NamedTuple):
    period: Period
    starts: Array
    sums: dict[str, Array]  # by model, the best first, with an entry for each start along the last axis

    @property
    def start_texts(self) -> list[str]:
        return [str(start) for start in self.starts.astype(f"datetime64[{self.period.precision}]")]


@lru_cache(maxsize=1)
def dataset_periods(dataset: Dataset) -> Periods | None:
    time = dataset.events.time
    return None if time is None else periods_of(time, dataset.form.time_zone)


def by_date(results: Results, comparison: Comparison) -> DatedSums | None:
    """None where the scored cases have no date, or the protocol does not follow time."""
    if not (summaries := comparison.grouped_by("period")):
        return None
    stored = Periods(*results.description["data"][comparison.dataset]["periods"])
    span = _scored_span(results, comparison)
    moments = pd.DatetimeIndex(stored.starts[span].astype("datetime64[s]"))
    for period in PERIODS[SHORTEST[stored.unit] :]:
        starts, firsts = np.unique(moments.to_period(period.frequency).start_time, return_index=True)
        if len(starts) <= MOST_POINTS:
            break
    sums = {own.model: np.add.reduceat(own.totals.by["period"][:, span], firsts, axis=1) for own in summaries}
    return DatedSums(period, starts, sums)


def _scored_span(results: Results, comparison: Comparison) -> slice:
    """The stored periods from the first to the last that any metric scores, so that all share their rows."""
    counts = [
        totals.by["period"][1]
        for row in results.rows
        if (row.name.dataset, row.name.protocol) == (comparison.dataset, comparison.protocol)
        for totals in row.totals.values()
        if "period" in totals.by
    ]
    scored = np.flatnonzero(np.any(counts, axis=0))
    return slice(scored.min(initial=len(counts[0]) - 1), scored.max(initial=0) + 1)
