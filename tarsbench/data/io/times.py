"""Turn a column of timestamps or dates into nanoseconds since 1970, in UTC."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.errors import DataError
from tarsbench.core.units import DAY, SECOND
from tarsbench.data.io.dates import FIRST_YEAR, LAST_YEAR, fits_format, from_local, parse_dates
from tarsbench.data.io.missing import describe_missing, find_missing
from tarsbench.data.io.raw import RawColumns
from tarsbench.data.io.values import NUMBER, as_text, first_where, most_match, quoted
from tarsbench.data.spec import Reading

# Each `time_unit` in nanoseconds.
UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1, "days": DAY, "excel": DAY}
MAX_NANOSECONDS = 9.2e18  # just inside int64
SMALLEST_TIMESTAMP = 10**8  # 1973, in seconds. From here on, a number's size tells its unit
# Dates from 1973 to 5138 take three more digits in each finer unit. These are 1973 in ms, us and ns.
UNIT_THRESHOLDS = (1e11, 1e14, 1e17)
UNITS_BY_SIZE = ("s", "ms", "us", "ns")
EXCEL_1970 = 25_569  # a spreadsheet's number for 1 January 1970
# Numbers between these two may count days.
DAYS_TO_1990 = 7305  # since 1970
EXCEL_2110 = 3 * EXCEL_1970

_YEAR = r"(18|19|20)\d\d"
_MONTH = r"(0[1-9]|1[0-2])"
_DAY = r"(0[1-9]|[12]\d|3[01])"
_HOUR = r"([01]\d|2[0-3])"
COMPACT_DATE = rf"^{_YEAR}{_MONTH}{_DAY}({_HOUR}([0-5]\d){{1,2}})?$"
# Dates that would pass as seconds since 1970, and the `date_format` that reads each.
_LOOKALIKES = {
    rf"{_YEAR}([.,]\d+)?": "%Y",
    _YEAR + _MONTH: "%Y%m",
    rf"\d\d{_MONTH}{_DAY}": "%y%m%d",
    _YEAR + _MONTH + _DAY: "%Y%m%d",
    _YEAR + _MONTH + _DAY + _HOUR: "%Y%m%d%H",
    rf"({_DAY}|[1-9]){_MONTH}{_YEAR}": "%d%m%Y",
    rf"({_MONTH}|[1-9]){_DAY}{_YEAR}": "%m%d%Y",
}


def parse_times(raw: RawColumns, reading: Reading) -> np.ndarray:
    """Each row's time, of shape (rows,). What had to be inferred is added to the facts."""
    column = raw.columns["time"]
    if pa.types.is_duration(column.type):
        raise raw.error(0, "the time is a duration; give dates, or numbers with time_unit")
    if pa.types.is_timestamp(column.type):
        return _from_timestamps(raw, reading)

    texts = pc.utf8_trim_whitespace(as_text(raw, "time"))
    earlier_format = reading.earlier.date_format
    if not reading.date_format and fits_format(texts[0].as_py(), earlier_format):
        reading = reading.model_copy(update={"date_format": earlier_format})
    try:
        if not reading.date_format and _are_numbers(texts, reading):
            return _from_numbers(raw, texts, reading)
        return parse_dates(raw, texts, reading)
    except DataError:  # no format or unit parses a missing value, so that cause comes first
        _refuse_empty(raw, find_missing(texts))
        raise


def _refuse_empty(raw: RawColumns, is_empty: pa.ChunkedArray) -> None:
    row = first_where(is_empty)
    if row is not None:
        cause = describe_missing("time", as_text(raw, "time")[row].as_py().strip())
        column = f" in the column '{raw.names['time']}'" if "time" in raw.names else ""
        raise raw.error(row, f"{cause}{column}; fill it in, or remove that row") from None


def _are_numbers(texts: pa.ChunkedArray, reading: Reading) -> bool:
    if not reading.time_unit and most_match(texts, COMPACT_DATE):
        return False
    return most_match(pc.replace_substring(texts[:1], ",", "."), NUMBER)


def _from_timestamps(raw: RawColumns, reading: Reading) -> np.ndarray:
    """Read a column of Parquet or of a DataFrame that is typed as times."""
    column = raw.columns["time"]
    _refuse_empty(raw, column.is_null())
    raw.facts["time_format"] = "dates"
    stamps = _to_nanoseconds(raw, column.cast(pa.int64()).to_numpy(), column.type.unit)
    return stamps if column.type.tz else from_local(raw, stamps, reading)


def _from_numbers(raw: RawColumns, texts: pa.ChunkedArray, reading: Reading) -> np.ndarray:
    try:
        numbers = texts.cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        numbers = _to_floats(raw, texts)
    if not reading.time_unit:
        _refuse_lookalikes(raw, texts, numbers)
    unit = reading.time_unit or _unit_by_size(raw, texts, numbers)
    raw.facts["time_format"] = unit
    raw.facts["time_unit"] = unit
    if unit == "excel":  # a spreadsheet counts on the local calendar, and the other units in UTC
        return from_local(raw, _to_nanoseconds(raw, numbers - EXCEL_1970, unit), reading)
    return _to_nanoseconds(raw, numbers, unit)


def _to_floats(raw: RawColumns, texts: pa.ChunkedArray) -> np.ndarray:
    dotted = pc.replace_substring(texts, ",", ".")
    row = first_where(pc.invert(pc.match_substring_regex(dotted, NUMBER)))
    if row is not None:
        raise raw.error(row, f"the time {quoted(texts[row])} is not a number, as those above it are")
    return dotted.cast(pa.float64()).to_numpy()


def _refuse_lookalikes(raw: RawColumns, texts: pa.ChunkedArray, numbers: np.ndarray) -> None:
    """Refuse numbers that may be years, dates or days as well as seconds."""
    for pattern, date_format in _LOOKALIKES.items():
        if most_match(texts, rf"^{pattern}(\.0+)?$"):
            how = f"set date_format={date_format} if so, or else time_unit"
            raise raw.error(0, f"the time '{texts[0]}' may be a date, not seconds since 1970; {how}")
    if numbers.min() > DAYS_TO_1990 and numbers.max() < EXCEL_2110:
        how = "set time_unit=excel for a spreadsheet's dates, days for days since 1970, or s"
        raise raw.error(0, f"the time '{texts[0]}' may count days; {how}")


def _unit_by_size(raw: RawColumns, texts: pa.ChunkedArray, numbers: np.ndarray) -> str:
    size = np.abs(numbers, dtype=np.float64)
    units = np.zeros(len(size), np.int8)  # positions in UNITS_BY_SIZE
    for threshold in UNIT_THRESHOLDS:
        units += size >= threshold
    differs = units != units[0]
    if differs.any():
        row = int(differs.argmax())
        raise raw.error(row, f"the times '{texts[row]}' and '{texts[0]}' differ in unit; set time_unit")
    return UNITS_BY_SIZE[units[0]]


def _to_nanoseconds(raw: RawColumns, numbers: np.ndarray, unit: str) -> np.ndarray:
    length = UNITS[unit]
    outside = np.abs(numbers, dtype=np.float64) > MAX_NANOSECONDS / length
    if outside.any():
        row = int(outside.argmax())
        written = as_text(raw, "time")[row]
        years = f"{FIRST_YEAR} to {LAST_YEAR}"
        raise raw.error(row, f"the time '{written}' in {unit} is outside the years {years}")
    if numbers.dtype == np.int64:
        return numbers * length

    # A fraction is rounded to what a float64 can hold: seconds of a day, or else microseconds.
    precision = SECOND if length > SECOND else UNITS["us"]
    whole = np.floor(numbers)
    fraction = np.rint((numbers - whole) * length / precision)
    return whole.astype(np.int64) * length + fraction.astype(np.int64) * precision
