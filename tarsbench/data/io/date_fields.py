"""The usual ways to write a date, and the fields of a column that is written in one of them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.units import SECOND
from tarsbench.data.io.values import most_match

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
NANOSECOND_DIGITS = 9

_GAP = r"[\pZ,./-]"
_WEEKDAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*{_GAP}+)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = rf"(?P<month_name>{'|'.join(MONTHS)})[a-z]*"
_YEAR = r"(?P<year>[1-9]\d{3}|\d\d)"
_FULL_YEAR = r"(?P<year>[1-9]\d{3})"
_HOUR = r"(?:(?:[\pZ,T_-]+|,? at )(?P<hour>[01]?\d|2[0-3]))?"
# Each format is of the text before the first colon, and so may end with the hour.
_FORMATS = [
    rf"(?i)^{_WEEKDAY}{date}{_HOUR}$"
    for date in (
        rf"{_FULL_YEAR}{_GAP}+(?P<month>\d\d?){_GAP}+{_DAY}",  # 2021/3/14
        rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d)",  # 20210314
        rf"(?P<first>\d\d?){_GAP}+(?P<second>\d\d?){_GAP}+{_YEAR}",  # 14.03.2021 or 3/14/21
        rf"{_FULL_YEAR}{_GAP}*{_MONTH_NAME}{_GAP}*{_DAY}",  # 2021-Mar-14
        rf"{_DAY}{_GAP}*{_MONTH_NAME}{_GAP}*{_YEAR}",  # 14 March 2021 or 14-MAR-21
        rf"{_MONTH_NAME}{_GAP}*{_DAY}{_GAP}+{_YEAR}",  # March 14th, 2021
    )
]
_MINUTES_AND_SECONDS = r"(?P<minutes>[0-5]?\d)(?::(?P<seconds>[0-5]?\d)?(?:[.,](?P<fraction>\d{1,9})\d*)?)?"
_AM_OR_PM = r"(?:(?P<half>[ap])\.?m\b\.?)?"
_OFFSET = r"(?P<sign>[+-])(?P<offset_hours>[01]?\d):?(?P<offset_minutes>[0-5]\d)?"
_ZONE_REMARK = r"(?: [a-z]+| ?[(\[].*[)\]])?"  # the CET of +0100 (CET), which adds nothing
_ZONE = rf"(?:(?P<utc>z|utc|gmt)?\pZ*(?:{_OFFSET}{_ZONE_REMARK})?|(?P<zone>[a-z]{{2,5}}))"
# The text after the first colon. It ends with the colon that `DateFields` adds.
_AFTER_THE_HOUR = rf"(?i)^(?:{_MINUTES_AND_SECONDS}\pZ*{_AM_OR_PM}\pZ*{_ZONE}:)?$"
# Times of day that are first rewritten, so that they follow the date and have colons.
_REWRITES = {
    r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)?": r"\1 \2:\3:\4",  # 20210314T093000
    r"^(.+) (\d\d?:\d\d.*) (\d{4})$": r"\1 \3 \2",  # Sun Mar 14 09:30:00 +0000 2021
    r"^(\d\d?:[\d:]+(?: ?[AaPp][Mm])?),? (.+)$": r"\2 \1",  # 9:30 AM 3/14/2021
}


class _Field(NamedTuple):
    texts: pa.Array  # (distinct halves,)
    positions: np.ndarray  # (rows,) each row's position in `texts`

    def by_row(self, values: pa.Array) -> np.ndarray:
        """Spread `values`, which has one for each of `texts`, over the rows."""
        return values.to_numpy(zero_copy_only=False)[self.positions]


class DateFields:
    """The named fields of each date, such as `year` or `zone`, in the format of the first.

    Each date is cut at its first colon. Even a million dates have few distinct halves, and only those
    are matched. `matched` marks the rows that are in the format; the others have no fields.
    Every array that a method returns has the shape (rows,).
    """

    def __init__(self, texts: pa.ChunkedArray) -> None:
        for pattern, replacement in _REWRITES.items():
            if most_match(texts[:1], pattern):
                texts = pc.replace_substring_regex(texts, pattern, replacement)
        ended = pc.binary_join_element_wise(texts, ":", "")  # so that a date alone has two halves too
        halves = pc.split_pattern(ended, ":", max_splits=1)
        before = pc.list_element(halves, 0)
        after = pc.list_element(halves, 1)

        self._fields: dict[str, _Field] = {}
        self.matched = self._extract(before, _format_of_first(before))
        self.matched &= self._extract(after, _AFTER_THE_HOUR)
        self.matched &= self.has("hour") | ~self.has("minutes")

    def _extract(self, texts: pa.ChunkedArray, pattern: str) -> np.ndarray:
        """Keep each named group of `pattern` as a field, and mark the rows that match."""
        encoded = texts.dictionary_encode().combine_chunks()
        index = encoded.indices.to_numpy().astype(np.intp)
        groups = pc.extract_regex(encoded.dictionary, pattern)
        for group, found in zip(groups.type, groups.flatten(), strict=True):
            self._fields[group.name] = _Field(found.fill_null(""), index)
        return groups.is_valid().to_numpy(zero_copy_only=False)[index]

    def __contains__(self, name: str) -> bool:
        """Whether the column's format has such a field."""
        return name in self._fields

    def text(self, name: str) -> np.ndarray:
        field = self._fields[name]
        return field.by_row(field.texts)

    def has(self, name: str) -> np.ndarray:
        """Mark the rows in which the field is written."""
        field = self._fields[name]
        return field.by_row(pc.not_equal(field.texts, ""))

    def equals(self, name: str, text: str) -> np.ndarray:
        """Mark the rows in which the field is `text`, in either case."""
        field = self._fields[name]
        return field.by_row(pc.equal(pc.ascii_lower(field.texts), text))

    def number(self, name: str) -> np.ndarray:
        """The field as an integer, or 0 where it is absent."""
        field = self._fields[name]
        return field.by_row(pc.ascii_lpad(field.texts, 1, "0").cast(pa.int64()))

    def month(self) -> np.ndarray:
        """The month from 1, whether it is written as a number or as a name."""
        if "month" in self:
            return self.number("month")
        field = self._fields["month_name"]
        positions = pc.index_in(pc.ascii_lower(field.texts), pa.array(MONTHS)).fill_null(-1)
        return field.by_row(positions) + 1

    def nanoseconds(self) -> np.ndarray:
        """The time since the last whole minute."""
        field = self._fields["fraction"]
        fraction = pc.ascii_rpad(field.texts, NANOSECOND_DIGITS, "0").cast(pa.int64())
        return self.number("seconds") * SECOND + field.by_row(fraction)


def _format_of_first(texts: pa.ChunkedArray) -> str:
    for pattern in _FORMATS:
        if most_match(texts[:1], pattern):
            return pattern
    return _FORMATS[0]  # any will do to mark the first row as unmatched
