"""A dataset's span in calendar periods, by which results are broken down."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.metrics.base import Grouping

UNITS = ["s", "m", "h", "D"]  # as NumPy names them; a report joins days into weeks, months or years
MOST_PERIODS = 2000  # of a unit shorter than a day


class Periods(NamedTuple):
    """They follow from the dataset alone, so that the sums of all its plans and seeds can be added."""

    first: str  # the start of the first, on the clocks of `zone`
    unit: str
    size: int
    zone: str

    @property
    def starts(self) -> Array:
        return np.datetime64(self.first).astype(f"datetime64[{self.unit}]") + np.arange(self.size)

    def grouping(self, time: Array) -> Grouping:
        """The period of each time."""
        return Grouping(np.searchsorted(self.starts, _local(time, self.zone), "right") - 1, self.size)


def periods_of(time: Array, zone: str) -> Periods:
    """The shortest periods of which these times span no more than `MOST_PERIODS`, or else days.

    >>> periods_of(np.array([0, 10**16]), "Asia/Tokyo")
    Periods(first='1970-01-01', unit='D', size=117, zone='Asia/Tokyo')
    """
    local = _local(time, zone)
    for unit in UNITS:
        first, last = np.array([local.min(), local.max()]).astype(f"datetime64[{unit}]")
        size = int((last - first).astype(np.int64)) + 1
        if size <= MOST_PERIODS:
            break
    return Periods(str(first), unit, size, zone)


def _local(time: Array, zone: str) -> Array:
    """Nanoseconds since 1970 as what the zone's clocks showed, to the second."""
    moments = pd.DatetimeIndex(time.astype("datetime64[ns]").astype("datetime64[s]"), tz="UTC")
    return moments.tz_convert(zone).tz_localize(None).to_numpy()
