"""Split delimited text into rows that know their lines. Slow: for samples, small files and faults."""

import csv
import io
import re
import threading
from collections.abc import Iterator
from typing import NamedTuple

from tarsbench.data.io.raw import ParseError

UNIT_SEPARATOR = "\x1f"  # stands in for a delimiter of several characters. Such text has no quoting
SAMPLE_BYTES = 1 << 20  # the start of a file, from which its layout is judged
MAX_FIELD_SIZE = 2**31 - 1  # the highest limit that `csv` takes on every platform

_field_limit_lock = threading.Lock()


class CsvRow(NamedTuple):
    line: int  # on which it starts, from 1
    fields: list[str]


def csv_rows(text: bytes, delimiter: str, quoted: bool = True, strict: bool = False) -> Iterator[CsvRow]:
    """Each row of `text`. With `strict`, a misplaced quote is an error."""
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", "replace", newline="")
    reader = csv.reader(lines, delimiter=delimiter, quotechar='"' if quoted else None, strict=strict)
    line = 1
    try:
        while (fields := _next_fields(reader)) is not None:
            yield CsvRow(line, fields)
            line = reader.line_num + 1
    except csv.Error:
        raise ParseError("a quote is not closed, or text follows it", f"line {line}") from None


def split_row(text: str, delimiter: str) -> list[str]:
    """The fields of one row."""
    return _next_fields(csv.reader([text], delimiter=delimiter)) or []


def _next_fields(reader: Iterator[list[str]]) -> list[str] | None:
    """Read a row with fields of any length. `csv` has one limit for the whole process, so it is put back."""
    with _field_limit_lock:
        callers_limit = csv.field_size_limit(MAX_FIELD_SIZE)
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(callers_limit)


def filled_width(fields: list[str]) -> int:
    """The number of fields, without the blank ones at the end."""
    width = len(fields)
    while width and not fields[width - 1].strip():
        width -= 1
    return width


def is_comment(fields: list[str]) -> bool:
    return len(fields) == 1 and fields[0].lstrip().startswith("#")


def is_filler(fields: list[str]) -> bool:
    """Whether a row is empty, or a comment alone on its line."""
    return filled_width(fields) == 0 or is_comment(fields)


def simplify_delimiter(text: bytes, delimiter: str) -> tuple[bytes, str]:
    """The same table, line for line, with a delimiter of one character; and that character."""
    if delimiter == " " and re.search(rb"(?m)  |\t|^ | \r?$", text[:SAMPLE_BYTES]):  # aligned columns
        single_spaced = re.sub(rb"[ \t]+", b" ", text)
        return strip_padding(single_spaced, "\n"), " "
    if len(delimiter.encode()) > 1:
        return text.replace(delimiter.encode(), UNIT_SEPARATOR.encode()), UNIT_SEPARATOR
    return text, delimiter


def strip_padding(text: bytes, delimiter: str) -> bytes:
    """Remove the spaces around fields, but none inside quotes."""
    edge = b"[%b\r\n]" % re.escape(delimiter.encode())
    leading_spaces = rb"(?:(?<=%b)|\A) *" % edge
    quoted_field = rb'("(?:[^"]|"")*+")?'  # matched whole, and put back
    trailing_spaces = rb" +(?=%b|\Z)" % edge
    return re.sub(leading_spaces + quoted_field + b"|" + trailing_spaces, rb"\1", text)
