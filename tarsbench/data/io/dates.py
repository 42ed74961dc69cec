"""Read a column of written dates, all in one format: the stated one, or that of the first row.

There are three parsers, because no library's is both general and fast:

- a stated `date_format` goes to pandas, which knows all of `strptime`;
- ISO 8601 goes to Arrow, which reads it ten times as fast as pandas;
- any other format goes to `DateFields`. pandas takes six times as long on those, and Arrow's `strptime`
  has no fractions of a second. Neither reads "14th" or "p.m.".
"""

import re
import warnings
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.units import DAY, HOUR, MINUTE, SECOND
from tarsbench.data.io.date_fields import DateFields
from tarsbench.data.io.raw import RawColumns
from tarsbench.data.io.values import quoted
from tarsbench.data.spec import Reading

# The whole years that int64 nanoseconds hold.
FIRST_YEAR = 1679
LAST_YEAR = 2261
FIRST_SHORT_YEAR = 1969  # two digits stand for this year or one of the next 99, as in POSIX
MONTHS_PER_YEAR = 12
LONGEST_MONTH = 31
NOON = 12
TRANSITION_STEP = 15 * MINUTE  # daylight-saving transitions are at multiples of this
GAP_COMPRESSION = HOUR // SECOND  # a gap of one hour maps onto one second

# The first day of each month of those years, and of the month after them, in days since 1970.
_MONTHS = np.arange(f"{FIRST_YEAR}-01", f"{LAST_YEAR + 1}-02", dtype="datetime64[M]")
_MONTH_STARTS = _MONTHS.astype("datetime64[D]").astype(np.int64)
_NOT_FORMATS = (None, "ISO8601", "mixed")  # pandas' words for a format that is to be found


def parse_dates(raw: RawColumns, texts: pa.ChunkedArray, reading: Reading) -> np.ndarray:
    """Each date as nanoseconds since 1970 in UTC. `time_zone` applies to just those that name no zone."""
    raw.facts["time_format"] = "dates"
    if reading.date_format not in _NOT_FORMATS:
        return _in_stated_format(raw, texts, reading)
    if (stamps := _in_iso_format(texts, with_offset=True)) is not None:
        return stamps
    if (stamps := _in_iso_format(texts, with_offset=False)) is not None:
        return from_local(raw, stamps, reading)
    return _in_first_format(raw, texts, reading)


def fits_format(text: str, date_format: str | None) -> bool:
    """Whether `text` is a date in a stated format."""
    if date_format in _NOT_FORMATS:
        return False
    return not pd.isna(pd.to_datetime(text, format=date_format, utc=True, errors="coerce"))


def from_local(raw: RawColumns, local: np.ndarray, reading: Reading) -> np.ndarray:
    """Convert local times in `time_zone` to UTC. An ambiguous time is its first occurrence.

    The times in a daylight-saving gap are compressed into the moment before the transition, so that they
    keep their order among all rows. The fact `nonexistent_times` counts them.
    """
    raw.facts["local_times"] = True
    if reading.time_zone == "UTC":
        return local
    stamps = _localize(local, reading.time_zone)
    rows = np.flatnonzero(stamps == pd.NaT.value)
    if not len(rows):
        return stamps
    gap_end = local[rows] // TRANSITION_STEP * TRANSITION_STEP
    while (in_gap := _localize(gap_end, reading.time_zone) == pd.NaT.value).any():
        gap_end[in_gap] += TRANSITION_STEP
    stamps[rows] = _localize(gap_end, reading.time_zone)
    if (local % DAY).any():  # a date with no time of day starts at the transition
        stamps[rows] += (local[rows] - gap_end) // GAP_COMPRESSION
        raw.facts["nonexistent_times"] = len(rows)
    return stamps


def _localize(local: np.ndarray, zone: str) -> np.ndarray:
    """Convert local nanoseconds to UTC, with `pd.NaT.value` for a nonexistent time."""
    times = pd.DatetimeIndex(local.view("datetime64[ns]"))
    return times.tz_localize(zone, ambiguous=np.full(len(local), True), nonexistent="NaT").asi8.copy()


def _in_stated_format(raw: RawColumns, texts: pa.ChunkedArray, reading: Reading) -> np.ndarray:
    date_format = str(reading.date_format)
    written = texts.to_pandas().replace(["now", "today"], "")  # pandas reads these in any format
    try:
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(written, format=date_format, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise ConfigError(f"date_format: {error}") from None
    valid = dates.dt.year.between(FIRST_YEAR, LAST_YEAR).to_numpy()
    if not valid.all():
        raise _not_a_date(raw, texts, int(valid.argmin()), f"in the format {date_format}")
    stamps = pd.DatetimeIndex(dates).as_unit("ns").asi8
    names_zone = re.search(r"%:?[zZ]|(Z|UTC|GMT)$", date_format)
    return stamps if names_zone else from_local(raw, stamps, reading)


def _in_iso_format(texts: pa.ChunkedArray, with_offset: bool) -> np.ndarray | None:
    """The dates, or None unless all are in ISO 8601 and in the years that we read."""
    timestamp = pa.timestamp("ns", "UTC" if with_offset else None)
    try:
        texts[:1].cast(timestamp)  # a failure is slow on the whole column
        stamps = texts.cast(timestamp).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if stamps.min() < _MONTH_STARTS[0] * DAY or stamps.max() >= _MONTH_STARTS[-1] * DAY:
        return None
    return stamps


def _in_first_format(raw: RawColumns, texts: pa.ChunkedArray, reading: Reading) -> np.ndarray:
    fields = DateFields(texts)
    if not fields.matched.all():
        row = int(fields.matched.argmin())
        like = f"written like the first, '{texts[0]}'" if row else "in a usual format"
        raise _not_a_date(raw, texts, row, f"{like}; date_format can state the format")
    local = _days_since_1970(raw, texts, fields, reading) * DAY + _time_of_day(fields)

    # A date has an offset, an abbreviation such as EST, or else the zone of the settings.
    offset = fields.number("offset_hours") * HOUR + fields.number("offset_minutes") * MINUTE
    stamps = np.where(fields.equals("sign", "-"), local + offset, local - offset)
    has_abbreviation = fields.has("zone")
    if has_abbreviation.any():
        abbreviations = fields.text("zone")
        for row in np.flatnonzero(has_abbreviation).tolist():
            stamps[row] -= _offset_of(raw, row, int(local[row]), abbreviations[row], reading.time_zone)
    has_no_zone = ~(has_abbreviation | fields.has("sign") | fields.has("utc"))
    if has_no_zone.any():
        stamps[has_no_zone] = from_local(raw, local[has_no_zone], reading)
    return stamps


def _days_since_1970(
    raw: RawColumns, texts: pa.ChunkedArray, fields: DateFields, reading: Reading
) -> np.ndarray:
    year = fields.number("year")
    is_short = year < 100
    if is_short.any():
        raw.facts["short_years"] = True
        year = np.where(is_short, FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100, year)

    if "first" in fields:
        day_first = _is_day_first(raw, texts, fields) if reading.day_first is None else reading.day_first
        raw.facts["day_first"] = day_first
        raw.facts["time_format"] = "dates, day first" if day_first else "dates, month first"
        day = fields.number("first" if day_first else "second")
        month = fields.number("second" if day_first else "first")
    else:
        day = fields.number("day")
        month = fields.month()

    valid = (year >= FIRST_YEAR) & (year <= LAST_YEAR) & (month >= 1) & (month <= MONTHS_PER_YEAR)
    month_index = np.where(valid, (year - FIRST_YEAR) * MONTHS_PER_YEAR + month - 1, 0)
    days = _MONTH_STARTS[month_index] + day - 1
    valid &= (day >= 1) & (days < _MONTH_STARTS[month_index + 1])
    if not valid.all():
        raise _not_a_date(raw, texts, int(valid.argmin()), f"in the years {FIRST_YEAR} to {LAST_YEAR}")
    return days


def _is_day_first(raw: RawColumns, texts: pa.ChunkedArray, fields: DateFields) -> bool:
    """The one order of day and month that suits all dates such as 10/03/2021."""
    first = fields.number("first")
    second = fields.number("second")
    only_day_first = first > MONTHS_PER_YEAR
    only_month_first = second > MONTHS_PER_YEAR
    if only_day_first.any() and only_month_first.any():
        above, below = sorted([int(only_day_first.argmax()), int(only_month_first.argmax())])
        cause = f"'{texts[below]}' and '{texts[above]}' disagree on the order of day and month"
        raise raw.error(below, cause)
    if only_month_first.any():
        return False
    if only_day_first.any():
        # In 21/03/14 the year may come first, and is then the part that varies less.
        year = fields.number("year")
        if year.max() <= LONGEST_MONTH and np.ptp(year) > np.ptp(first):
            cause = f"cannot tell day from year in '{texts[0]}'; set day_first=true, or date_format"
            raise raw.error(0, cause)
        return True
    order_matters = first != second
    if order_matters.any():
        row = int(order_matters.argmax())
        raise raw.error(row, f"cannot tell day from month in '{texts[row]}'; set day_first=true or false")
    return False


def _time_of_day(fields: DateFields) -> np.ndarray:
    """Each row's nanoseconds since midnight."""
    hour = fields.number("hour")
    hour[fields.equals("half", "a") & (hour == NOON)] = 0
    hour[fields.equals("half", "p") & (hour < NOON)] += NOON
    return hour * HOUR + fields.number("minutes") * MINUTE + fields.nanoseconds()


def _offset_of(raw: RawColumns, row: int, local: int, abbreviation: str, zone: str) -> int:
    """The offset of an abbreviation such as CST. Several zones share one, so only `time_zone`'s are known."""
    naive = np.datetime64(local // SECOND, "s").item()
    for fold in (0, 1):  # an hour that comes twice has two abbreviations
        moment = naive.replace(tzinfo=ZoneInfo(zone), fold=fold)
        if moment.tzname() == abbreviation.upper():
            return pd.Timedelta(moment.utcoffset()).value
    how = "set time_zone to the zone that does, such as America/New_York for EST and EDT"
    raise raw.error(row, f"the time is in '{abbreviation}', which {zone} does not use on that date; {how}")


def _not_a_date(raw: RawColumns, texts: pa.ChunkedArray, row: int, kind: str) -> DataError:
    return raw.error(row, f"the time {quoted(texts[row])} is not a date {kind}")
