"""Read a column of times of day, such as 09:30, 9 PM or 093000."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.data.io.columns import plain_name
from tarsbench.data.io.samples import matches_pattern, sample_texts, to_numbers

_HOUR = r"([01]?\d|2[0-3])"
_MINUTE = r"([0-5]\d)"
# pandas, Access and spreadsheets write a time of day after a placeholder date.
_WITH_COLON = r"(?:0 days |(?:1899-12-3[01]|1900-01-01|1970-01-01)[ T])?(\d\d?:\d\d.*)"
_DAY_FRACTION = r"0([.,]\d+)?"  # a spreadsheet's time of day with no format
# The patterns of other notations, each with the replacement that gives H:MM or H:MM:SS.
_OTHER_NOTATIONS = {
    rf"{_HOUR}[.h]{_MINUTE}": r"\1:\2",
    rf"{_HOUR}\.{_MINUTE}\.{_MINUTE}": r"\1:\2:\3",
    r"(\d\d?) ?([AaPp][Mm])": r"\1:00 \2",
}
_COMPACT_NOTATIONS = {4: (_HOUR + _MINUTE, r"\1:\2"), 6: (_HOUR + _MINUTE * 2, r"\1:\2:\3")}  # by width


def is_time_of_day(column: pa.ChunkedArray) -> bool:
    """Return whether a column is typed as times of day, or has them in the unambiguous notation H:MM."""
    return matches_pattern(sample_texts(_cast_duration(column)), _WITH_COLON)


def parse_times_of_day(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray | None:
    """Convert a column to texts that start with H:MM.

    Args:
        column: The values, of any type.
        name: The column's name. Integers from 0 to 23 are hours only if it says so.

    Returns:
        The texts, with "" for an empty value, or None if the column does not hold times of day.
    """
    column = _cast_duration(column)
    sample = sample_texts(column)
    if matches_pattern(sample, _DAY_FRACTION) and any(len(text) > len("0.30") for text in sample):
        fractions = to_numbers(column.cast(pa.string()).fill_null("").to_pylist())
        seconds = pa.array(np.rint(fractions * SECONDS_PER_DAY), from_pandas=True).cast(
            pa.int32(), safe=False
        )
        return pa.chunked_array([seconds.cast(pa.time32("s")).cast(pa.string()).fill_null("")])
    notations = {_WITH_COLON: r"\1"} if matches_pattern(sample, _WITH_COLON) else dict(_OTHER_NOTATIONS)
    width = 0
    if sample and all(map(str.isdecimal, sample)):
        digit_count = max(map(len, sample))
        if digit_count <= 2 and re.search("hour(ofday)?$", plain_name(name)):
            notations = {_HOUR: r"\1:00"}
        elif 4 <= digit_count <= 6:  # stored as numbers, they have lost their leading zeros
            width = digit_count + digit_count % 2
            notations = dict([_COMPACT_NOTATIONS[width]])

    for pattern, replacement in notations.items():
        is_valid = [re.fullmatch(pattern, text.zfill(width)) for text in sample]
        if pattern == _WITH_COLON or (sample and all(is_valid)):
            texts = pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
            encoded = texts.dictionary_encode().combine_chunks()
            padded = pc.ascii_lpad(encoded.dictionary, width, "0")
            padded = pc.if_else(pc.equal(encoded.dictionary, ""), "", padded)
            converted = pc.replace_substring_regex(padded, f"^{pattern}$", replacement)
            return pa.chunked_array([converted.take(encoded.indices)])
    return None


def _cast_duration(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas and MySQL clients store a time of day as the duration since midnight."""
    if not pa.types.is_duration(column.type):
        return column
    return column.cast(pa.duration("ns"), safe=False).cast(pa.int64()).cast(pa.time64("ns"))
