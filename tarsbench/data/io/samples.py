"""Classify a column by a sample of its values: dates, Unix timestamps or neither."""

import re

import numpy as np
import pyarrow as pa

from tarsbench.data.io.date_fields import DateFields
from tarsbench.data.io.dates import LONGEST_MONTH, MONTHS_PER_YEAR
from tarsbench.data.io.missing import is_missing
from tarsbench.data.io.times import COMPACT_DATE, UNIT_THRESHOLDS
from tarsbench.data.io.values import NUMBER, SAMPLE_SIZE

MIN_MATCHING_FRACTION = 0.75
# 1995 to 2040 in seconds since 1970. Numbers outside are more often ids than times.
RECENT_SECONDS = (7.9e8, 2.2e9)


def take_sample(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Take evenly spaced rows, the same ones from every column of this length."""
    rows = range(0, len(column), len(column) // SAMPLE_SIZE + 1)
    return pa.chunked_array([chunk for row in rows for chunk in column.slice(row, 1).chunks], column.type)


def sample_texts(column: pa.ChunkedArray) -> list[str]:
    """Return a sample as trimmed texts, without missing values. It is empty for a nested or binary column."""
    try:
        texts = take_sample(column).cast(pa.string()).fill_null("").to_pylist()
    except pa.ArrowException:
        return []
    return [text for text in map(str.strip, texts) if not is_missing(text)]


def matches_pattern(texts: list[str], pattern: str) -> bool:
    """Return whether nearly all `texts` match `pattern` in full."""
    return _is_mostly_true([match is not None for match in map(re.compile(pattern).fullmatch, texts)])


def are_dates(texts: list[str]) -> bool:
    """Return whether nearly all `texts` are dates, with or without a time of day."""
    if not texts or matches_pattern(texts, NUMBER):
        return matches_pattern(texts, COMPACT_DATE)
    fields = DateFields(pa.chunked_array([texts]))
    if "first" in fields:
        month, day = np.sort([fields.number("first"), fields.number("second")], axis=0)
    else:
        month, day = fields.month(), fields.number("day")
    return _is_mostly_true(
        fields.matched & (month >= 1) & (month <= MONTHS_PER_YEAR) & (day <= LONGEST_MONTH)
    )


def are_timestamps(texts: list[str], seconds: tuple[float, float] = RECENT_SECONDS) -> bool:
    """Return whether nearly all `texts` are Unix timestamps, in any unit, within the range `seconds`."""
    numbers = to_numbers(texts)
    numbers /= 1000.0 ** np.searchsorted(UNIT_THRESHOLDS, numbers, "right")
    return _is_mostly_true((numbers >= seconds[0]) & (numbers <= seconds[1]))


def to_numbers(texts: list[str]) -> np.ndarray:
    """Convert `texts` to floats, with NaN for a text that is not a number."""
    dotted = [text.replace(",", ".") for text in texts]
    is_number = re.compile(NUMBER).match
    return np.array([float(text) if is_number(text) else np.nan for text in dotted])


def _is_mostly_true(mask: list[bool] | np.ndarray) -> bool:
    return len(mask) > 0 and bool(np.mean(mask) >= MIN_MATCHING_FRACTION)
