"""Dates and times as settings give them."""

from datetime import date, datetime
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

DATE_LENGTH = len("2021-03-10")
NANOSECONDS_PER_MICROSECOND = 1000


def moment(value: Any) -> date:
    """Parse an ISO 8601 date or time. A date alone stays one, because as an `end` it means its whole day."""
    try:
        text = str(value).strip()
        return date.fromisoformat(text) if len(text) <= DATE_LENGTH else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"expected a date such as 2021-03-10 or 2021-03-10T09:00, not '{value}'") from None


def nanoseconds(moment: date, zone: str) -> int:
    """A moment as nanoseconds since 1970. One that names no zone is in `zone`."""
    stamp = pd.Timestamp(moment)
    if not stamp.tz:
        stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    microseconds = int(stamp.as_unit("us").asm8.view(np.int64))  # in nanoseconds, year 1 would overflow
    return microseconds * NANOSECONDS_PER_MICROSECOND


Moment = Annotated[datetime | date, BeforeValidator(moment)]
