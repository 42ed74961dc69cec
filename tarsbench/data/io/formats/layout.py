"""Find the delimiter, the header and the first row of delimited text."""

import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from tarsbench.data.io.columns import DATE, count_index_columns, numbered_names, pandas_names
from tarsbench.data.io.formats.csv_rows import (
    SAMPLE_BYTES,
    UNIT_SEPARATOR,
    CsvRow,
    csv_rows,
    filled_width,
    is_filler,
    simplify_delimiter,
)
from tarsbench.data.io.missing import SPREADSHEET_ERRORS
from tarsbench.data.io.raw import ParseError
from tarsbench.data.spec import Reading

DELIMITERS = ("::", "\t", ";", ",", "|", " ")  # those that are rarest inside a field come first
SAMPLE_ROWS = 200
SAMPLE_LINES = 20 * SAMPLE_ROWS  # a quoted field may hold line breaks
WIDTH_ROWS = 5  # with no header, the widest of so many rows says how many columns there are
_NO_ROWS = "no ratings: found no rows of delimited fields"

Samples = dict[str, list[CsvRow]]  # the first rows, as each delimiter would split them


@dataclass(frozen=True)
class Layout:
    """How a file of delimited text is laid out."""

    delimiter: str
    header: list[str] | None
    first_line: int  # of the header, or of the data where there is none
    sample: list[CsvRow]  # the first rows of the data

    @property
    def width(self) -> int:
        """The number of fields in a row of data."""
        first = self.sample[0].fields
        if not self.header:
            return len(first)
        # Rows may all end with a delimiter that the header lacks, or the other way round.
        if filled_width(first) <= len(self.header) and filled_width(self.header) <= len(first):
            return len(first)
        return len(self.header)

    @property
    def names(self) -> list[str]:
        """The columns' names, or their numbers where there is no header."""
        if self.header:
            return [name.strip() for name in self.header]
        return numbered_names(max((filled_width(row.fields) for row in self.sample[:WIDTH_ROWS]), default=1))


def find_layout(
    text: bytes, reading: Reading, is_header: Callable[[list[str]], bool], min_fields: int
) -> Layout:
    """Start at the first row that `is_header` under any delimiter, or else at the first that is no title."""
    start = b"".join(islice(io.BytesIO(text[:SAMPLE_BYTES]), SAMPLE_LINES))
    samples = {delimiter: _sample(start, delimiter) for delimiter in _delimiters_to_try(reading)}
    if min_fields == 1:
        del samples[" "]  # a line may be one name with spaces
    if reading.header is not False:
        for delimiter, rows in samples.items():
            if layout := _from_known_header(delimiter, rows, is_header, min_fields):
                return layout
    if min_fields == 1:
        return _one_column(list(islice(csv_rows(start, "\t"), SAMPLE_ROWS)), is_header)
    delimiter = _evenest_delimiter(samples, min_fields)
    return _from_first_row(delimiter, samples[delimiter], reading, min_fields)


def layout_of_rows(
    rows: list[CsvRow], reading: Reading, is_header: Callable[[list[str]], bool], min_fields: int
) -> Layout:
    """The same for the first rows of a sheet, which has no delimiter."""
    all_rows, rows = rows, [row for row in rows if not is_filler(row.fields)]
    if reading.header is not False and (layout := _from_known_header("", rows, is_header, min_fields)):
        return layout
    if min_fields == 1:
        return _one_column(all_rows, is_header)
    return _from_first_row("", rows, reading, min_fields)


def _delimiters_to_try(reading: Reading) -> list[str]:
    if reading.delimiter:
        delimiters = [reading.delimiter]
    elif reading.earlier.delimiter:
        delimiters = [reading.earlier.delimiter, *DELIMITERS]
    else:
        delimiters = list(DELIMITERS)
    return [delimiter.replace("\\t", "\t") for delimiter in delimiters]  # a tab is hard to type in a shell


def _sample(text: bytes, delimiter: str) -> list[CsvRow]:
    start, character = simplify_delimiter(text, delimiter)
    rows = csv_rows(start, character, quoted=character != UNIT_SEPARATOR)
    return [row for row in islice(rows, SAMPLE_ROWS) if not is_filler(row.fields)]


def _from_known_header(
    delimiter: str, rows: list[CsvRow], is_header: Callable[[list[str]], bool], min_fields: int
) -> Layout | None:
    numbers_in_a_title = 1 if delimiter == " " else 0  # as in "Ratings of 2021"
    for position, (line, fields) in enumerate(rows):
        if filled_width(fields) < 2:
            continue
        names = [fields[0].lstrip("# "), *fields[1:]]  # a header may be written as a comment
        if is_header(names):
            return Layout(delimiter, names, line, rows[position + 1 :])
        if len(fields) >= min_fields and sum(map(_is_number, fields)) > numbers_in_a_title:
            break  # data, so nothing below it is a header
    return None


def _one_column(rows: list[CsvRow], is_header: Callable[[list[str]], bool]) -> Layout:
    """Each line is one value, even if it has commas. Comments are skipped only above a header."""
    rows = [row for row in rows if filled_width(row.fields)]
    first = next((row for row in rows if not is_filler(row.fields)), None)
    if first and is_header(first.fields):
        return Layout("\t", first.fields, first.line, [row for row in rows if row.line > first.line])
    return Layout("\t", None, rows[0].line if rows else 1, rows)


def _evenest_delimiter(samples: Samples, min_fields: int) -> str:
    """The first delimiter that splits most rows into equally many fields, or else the nearest to that."""
    shares = {}
    for delimiter, rows in samples.items():
        if not rows:
            raise ParseError(_NO_ROWS)
        widths = Counter(len(row.fields) for row in rows if len(row.fields) >= min_fields)
        shares[delimiter] = max(widths.values(), default=0) / len(rows)
        if shares[delimiter] > 0.5:
            return delimiter
    if min_fields > 2 and not any(shares.values()):
        return _evenest_delimiter(samples, 2)  # so that the error can count the fields
    return max(shares, key=lambda delimiter: shares[delimiter])


def _from_first_row(delimiter: str, rows: list[CsvRow], reading: Reading, min_fields: int) -> Layout:
    """With no known names to go by, the first row is a header unless it holds a value."""
    for position, (line, fields) in enumerate(rows):
        if _is_title_or_comment(fields):
            continue
        if len(fields) < min_fields:
            advice = "; set columns.rating=none if there are no ratings" if len(fields) == 2 else ""
            raise ParseError(
                f"expected at least {min_fields} fields, found {len(fields)}{advice}", f"line {line}"
            )
        has_header = reading.header
        names = [field.strip() for field in fields[: filled_width(fields)]]
        labels = names[count_index_columns(names) :]
        has_index = len(labels) < len(names)
        if has_header is None and has_index and labels == pandas_names(len(labels)):
            has_header = True
        if has_header is None and len(names) > 2 and _may_be_pandas_labels(labels, has_index):
            cause = "may be pandas' numbers for the columns; set header=true if so, or else header=false"
            raise ParseError(cause, f"line {line}")
        if has_header is None:
            has_header = not any(_is_value(text, reading) for text in fields)
        if has_header:
            return Layout(delimiter, fields, line, rows[position + 1 :])
        return Layout(delimiter, None, line, rows[position:])
    raise ParseError(_NO_ROWS)


def _may_be_pandas_labels(labels: list[str], has_index: bool) -> bool:
    """Whether a row is 0,1,2 or, after an index column, a selection of such labels."""
    if has_index and all(label.isdecimal() and len(label) == 1 for label in labels):
        return len(set(labels)) == len(labels)
    return labels == pandas_names(len(labels))


def _is_title_or_comment(fields: list[str]) -> bool:
    if filled_width(fields) == 1:
        return True
    return fields[0].startswith("#") and not any(map(_is_number, fields[1:]))


def _is_value(text: str, reading: Reading) -> bool:
    text = text.strip()
    is_unrated = text != "" and text in reading.unrated_texts
    return (
        _is_number(text) or is_unrated or text in SPREADSHEET_ERRORS or re.fullmatch(DATE, text) is not None
    )


def _is_number(text: str) -> bool:
    return re.fullmatch(r"\s*[-+\u2212]?[\d.,]+([eE][-+]?\d+)?\s*", text) is not None
