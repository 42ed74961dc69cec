"""A place in a stream, given as a per cent of its rows or as a date."""

from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator

from tarsbench.core.interactions import Interactions
from tarsbench.core.moments import moment, nanoseconds
from tarsbench.core.units import iso


def _percent_or_moment(value: Any) -> float | date:
    with suppress(ValueError):
        percent = float(str(value).removesuffix("%"))
        if percent == 0 or 1 <= percent < 100:  # 0.8 would hardly be meant as a per cent
            return percent
    with suppress(ValueError):
        return moment(value)
    raise ValueError(f"expected a per cent from 1 to 99, or a date such as 2021-03-10, not '{value}'")


Cut = Annotated[float | datetime | date, BeforeValidator(_percent_or_moment)]


def cut_in_zone(cut: Cut | None, zone: str) -> Cut | None:
    """A date as the moment in UTC at which it begins in `zone`. Anything else stays."""
    if not isinstance(cut, date):
        return cut
    return pd.Timestamp(nanoseconds(cut, zone) // 1000, unit="us", tz="UTC").to_pydatetime()


def rows_before(events: Interactions, cut: Cut) -> int:
    """How many of the earliest rows lie before the cut. Those at a date itself do not."""
    if isinstance(cut, date):
        assert events.time is not None
        return int((events.time < nanoseconds(cut, "UTC")).sum())
    return int(len(events) * cut // 100)


def cut_text(cut: Cut) -> str:
    """
    >>> cut_text(80.0), cut_text(date(2021, 6, 1))
    ('80%', '2021-06-01T00:00:00Z')
    """
    return iso(nanoseconds(cut, "UTC")) if isinstance(cut, date) else f"{cut:g}%"


def span_text(events: Interactions) -> str:
    """For a message about a cut that misses the data."""
    assert events.time is not None
    return f"the events run from {iso(events.time.min())} to {iso(events.time.max())}"
