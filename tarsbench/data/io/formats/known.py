"""Parse text in one of the `known_layouts`."""

import re
from collections.abc import Iterator
from itertools import dropwhile

import pyarrow as pa

from tarsbench.data.io.formats.csv_rows import CsvRow, csv_rows, filled_width, is_filler, simplify_delimiter
from tarsbench.data.io.formats.delimited import read_delimited
from tarsbench.data.io.known_layouts import BLOCK_COLUMNS, BLOCKS, KNOWN_LAYOUTS, KnownLayout
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns
from tarsbench.data.io.values import QUOTED_LENGTH
from tarsbench.data.spec import Reading

START_BYTES = 4096  # in which the first row is looked for
_QUOTED_ID = re.compile(rb'^"\w+"', re.MULTILINE)
_BLOCKS_START = re.compile(rb"[ \t\r\n]*\d+:[ ,]*[\r\n]+(?P<first_row>\d+(,[^\r\n]*)?)([\r\n]|$)")
_BLOCK_HEADING = re.compile(rb"\n[ \t]*(\d+):[ ,]*$", re.MULTILINE)
_START_OF_ROW = re.compile(rb"\n(?=[ \t]*[^\s#])")


def read_known(source: str, text: bytes, reading: Reading, finder: ColumnFinder) -> RawColumns | None:
    """The chosen columns, or None unless `text` is in a known layout and the settings state no other."""
    if finder.subject == "event" and (start := _BLOCKS_START.match(text)):
        return _read_blocks(source, text, start["first_row"], reading, finder)
    if any(isinstance(column, int) for _, column in reading.columns):
        return None
    for layout in [layout for layout in KNOWN_LAYOUTS if layout.subject == finder.subject]:
        for delimiter in layout.delimiters:
            first = next(_rows(text[:START_BYTES], layout, delimiter), None)
            if first and not _misfit([first], layout):
                return _read_rows(source, list(_rows(text, layout, delimiter)), layout, finder)
    return None


def _rows(text: bytes, layout: KnownLayout, delimiter: str) -> Iterator[CsvRow]:
    """The rows below any title, without the empty fields that follow the layout's columns."""
    is_quoted = delimiter != layout.delimiters[0] or _QUOTED_ID.search(text[:START_BYTES]) is not None
    width = len(layout.columns)
    rows = csv_rows(*simplify_delimiter(text, delimiter), quoted=is_quoted)
    for line, fields in dropwhile(lambda row: filled_width(row.fields) <= 1, rows):
        fields = fields[: max(width, filled_width(fields))]
        if layout.ends_in_free_text and len(fields) > width:
            fields = [*fields[: width - 1], ",".join(fields[width - 1 :])]
        if not is_filler(fields):
            yield CsvRow(line, fields)


def _misfit(rows: list[CsvRow], layout: KnownLayout) -> tuple[int, str] | None:
    """The line of a row that does not fit `layout`, and the cause, if there is one."""
    for line, fields in rows:
        if len(fields) != len(layout.columns):
            return line, f"expected {len(layout.columns)} fields, found {len(fields)}"
    for position, (name, pattern) in enumerate(layout.columns.items()):
        fits = re.compile(pattern, re.DOTALL).fullmatch
        for line, fields in rows:
            if not fits(fields[position].strip()):
                return line, f"'{fields[position][:QUOTED_LENGTH]}' does not suit the column '{name}'"
    return None


def _read_rows(source: str, rows: list[CsvRow], layout: KnownLayout, finder: ColumnFinder) -> RawColumns:
    if misfit := _misfit(rows, layout):
        line, cause = misfit
        raise ParseError(f"{cause}, in a file that starts as {layout.name} does", f"line {line}")
    fields = {}
    for position, name in enumerate(layout.columns):
        strip = str.lstrip if name == "title" else str.strip  # some published titles end in a space
        fields[name] = [strip(row.fields[position]) for row in rows]
    fields = layout.tidy(fields)

    kept = [name for name in fields if not name.startswith("_")]
    names = {role: kept[position] for role, position in finder.choose(kept).items()}
    columns = {role: pa.chunked_array([fields[name]], pa.string()) for role, name in names.items()}
    origin = Origin(source, lambda row: f"line {rows[row].line}")
    return RawColumns(origin, columns, names, {"layout": layout.name, "lines_above": rows[0].line - 1})


def _read_blocks(
    source: str, text: bytes, first_row: bytes, reading: Reading, finder: ColumnFinder
) -> RawColumns:
    """Write each block's item before its rows. Every row keeps its line, for the sake of errors."""
    columns = BLOCK_COLUMNS.get(first_row.count(b",") + 1)
    if columns is None:
        raise ParseError(f"has {BLOCKS}, but their rows are not {BLOCK_COLUMNS[max(BLOCK_COLUMNS)]}")
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    above, *parts = _BLOCK_HEADING.split(b"\n" + text)
    blocks = []
    for item, block in zip(parts[::2], parts[1::2], strict=True):
        blocks.append(_START_OF_ROW.sub(b"\n%b," % item, block))
    table = above + f"item,{columns}".encode() + b"\n".join(blocks)  # the header replaces the first heading
    raw = read_delimited(source, table, reading.model_copy(update={"delimiter": ",", "header": True}), finder)
    raw.facts["layout"] = BLOCKS
    return raw
