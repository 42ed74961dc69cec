"""Parse delimited text with Arrow, and trace any fault back to its line."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tarsbench.core.errors import NoRows
from tarsbench.data.io.columns import UNUSED, is_id_role
from tarsbench.data.io.formats.compression import BLOCK_BYTES
from tarsbench.data.io.formats.csv_rows import (
    UNIT_SEPARATOR,
    CsvRow,
    csv_rows,
    is_comment,
    is_filler,
    simplify_delimiter,
    split_row,
    strip_padding,
)
from tarsbench.data.io.formats.layout import Layout, find_layout
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns
from tarsbench.data.io.totals import describe_total_row, is_total_label
from tarsbench.data.io.values import first_where
from tarsbench.data.spec import Reading


@dataclass(frozen=True)
class _Body:
    """The text from the first row of data on, as it is parsed."""

    text: bytes
    delimiter: str  # one character
    quoted: bool
    width: int
    lines_above: int
    comments_above: int  # between the header and the data

    def rows(self) -> Iterator[CsvRow]:
        """The rows that Arrow does not skip, with their lines in the file. Arrow does not count lines."""
        for line, fields in csv_rows(self.text, self.delimiter, self.quoted):
            if len(fields) == self.width or not is_filler(fields):
                yield CsvRow(self.lines_above + line, fields)

    def line_of(self, row: int) -> int:
        return next(islice(self.rows(), row, None)).line


def read_delimited(source: str, text: bytes, reading: Reading, finder: ColumnFinder) -> RawColumns:
    """The chosen columns as text. Only empty rows, comments and repeats of the header are passed over."""
    layout = find_layout(text, reading, finder.is_header, finder.min_fields)
    try:
        chosen = finder.choose(layout.names)
    except ParseError as error:
        raise ParseError(error.cause, f"line {layout.first_line}") from None
    if not layout.sample:
        raise NoRows(f"{source}: no ratings below the header")

    body = _body_of(text, layout, chosen)
    table, comments = _parse(body)

    first_chosen = next(iter(chosen.values()))
    skipped = _rows_equal_to([""] * layout.width, table, first_chosen)
    repeated_headers = 0
    if layout.header:
        is_header = _rows_equal_to(layout.names, table, first_chosen)
        repeated_headers = int(is_header.sum())
        skipped = skipped | is_header
    kept = np.flatnonzero(~skipped)
    if len(kept) < len(table):
        table = table.take(kept)

    raw = RawColumns(
        Origin(source, lambda row: f"line {body.line_of(kept[row])}"),
        columns={role: table.column(position) for role, position in chosen.items()},
        names={role: layout.names[position] for role, position in chosen.items()},
        facts={
            "delimiter": layout.delimiter,
            "header": bool(layout.header),
            "lines_above": layout.first_line - 1,
        },
    )
    if lines_skipped := body.comments_above + comments + repeated_headers:
        raw.facts["lines_skipped"] = lines_skipped
    _check_nothing_beyond(len(layout.names), table, raw)
    return raw


def split_small_table(text: bytes, is_header: Callable[[list[str]], bool], min_fields: int) -> list[CsvRow]:
    """Every row with content, titles and header included, with its fields stripped. Rows may be uneven."""
    layout = find_layout(text, Reading(), is_header, min_fields)
    text, delimiter = simplify_delimiter(text, layout.delimiter)
    if delimiter != " ":
        text = strip_padding(text, delimiter)
    rows = []
    for line, fields in csv_rows(text, delimiter, quoted=delimiter != UNIT_SEPARATOR):
        if not is_filler(fields):
            rows.append(CsvRow(line, [field.strip() for field in fields]))
    return rows


def _body_of(text: bytes, layout: Layout, chosen: dict[str, int]) -> _Body:
    text, delimiter = simplify_delimiter(text, layout.delimiter)
    lines_above = layout.sample[0].line - 1
    above = re.match(rb"(?:[^\r\n]*+(?:\r\n|\r|\n)){%d}" % lines_above, text)
    assert above
    below_header = above[0].splitlines()[layout.first_line :]
    comments_above = sum(line.lstrip().startswith(b"#") for line in below_header)

    text = text[above.end() :]
    if _is_padded(layout, chosen):
        text = strip_padding(text, delimiter)
    quoted = _uses_quotes(text, delimiter, lines_above)
    return _Body(text, delimiter, quoted, layout.width, lines_above, comments_above)


def _is_padded(layout: Layout, chosen: dict[str, int]) -> bool:
    """Whether spaces are the file's layout, as in `a, b, 3`, and so no part of its ids."""
    if layout.delimiter == " ":
        return False
    not_ids = [
        position for role, position in chosen.items() if not is_id_role(role) and not role.startswith(UNUSED)
    ]
    texts = list(layout.header or [])
    for _, fields in layout.sample:
        texts += [fields[position] for position in not_ids if position < len(fields)]
    return any(text != text.strip(" ") for text in texts)


def _uses_quotes(text: bytes, delimiter: str, lines_above: int) -> bool:
    """Whether quotes enclose fields. A misplaced one is refused, since it would swallow rows."""
    if delimiter == UNIT_SEPARATOR or b'"' not in text:
        return False
    if _is_well_quoted(text, delimiter):
        return True
    if delimiter != "\t":  # in tab-separated text a quote is often just a character
        for _ in csv_rows(b"\n" * lines_above + text, delimiter, strict=True):
            pass  # until it raises, with the line
    return False


def _is_well_quoted(text: bytes, delimiter: str) -> bool:
    edge = rf"\x{ord(delimiter):02x}\r\n"
    quoted_field = r'"(?:[^"]|"")*"'
    bare_field = rf'[^"{edge}][^{edge}]*'
    field = f"(?:{quoted_field}|{bare_field}|)"
    whole = pa.array([text], pa.large_binary())
    return pc.match_substring_regex(whole, rf"\A{field}(?:[{edge}]{field})*\z")[0].as_py()


def _parse(body: _Body) -> tuple[pa.Table, int]:
    """All columns as text, and the number of comments that were skipped."""
    comments = 0

    def on_uneven_row(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal comments
        fields = split_row(row.text, body.delimiter)
        if is_comment(fields):
            comments += 1
        return "skip" if is_filler(fields) else "error"

    names = [str(position) for position in range(body.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=body.delimiter,
                quote_char='"' if body.quoted else False,
                newlines_in_values=body.quoted,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        for line, fields in body.rows():
            if len(fields) != body.width:
                cause = f"expected {body.width} fields, found {len(fields)}"
                if len(fields) < body.width and is_total_label(fields[0]):
                    cause = describe_total_row(fields[0])
                raise ParseError(cause, f"line {line}") from None
        raise ParseError(f"cannot be parsed ({error})") from None
    return table, comments


def _rows_equal_to(fields: list[str], table: pa.Table, first: int) -> np.ndarray:
    """Mark the rows that equal `fields`. The column `first` is tried alone, since it mostly rules all out."""

    def equal(column: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
        return pc.equal(pc.ascii_trim_whitespace(column), text)

    if not pc.any(equal(table.column(first), fields[first])).as_py():
        return np.full(len(table), False)
    return reduce(pc.and_, map(equal, table.columns, fields)).to_numpy()


def _check_nothing_beyond(named: int, table: pa.Table, raw: RawColumns) -> None:
    """Refuse a value after the `named` columns, where a trailing delimiter leaves an empty field."""
    for position in range(named, table.num_columns):
        row = first_where(pc.not_equal(table.column(position), ""))
        if row is not None:
            raise raw.error(row, f"expected {named} fields, found {position + 1}")
