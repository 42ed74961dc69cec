"""Read a sheet of a workbook: .xlsx, .xls, .xlsb or .ods."""

import io
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tarsbench.core.errors import NoRows, TarsbenchError
from tarsbench.core.files import check_unpacked
from tarsbench.data.io.columns import is_id_role
from tarsbench.data.io.formats.csv_rows import CsvRow
from tarsbench.data.io.formats.layout import SAMPLE_ROWS, Layout, layout_of_rows
from tarsbench.data.io.formats.sheets import fitting_sheet, reject_continuation, stated_sheet
from tarsbench.data.io.formats.xlsx_archive import check_size, pads_numbers
from tarsbench.data.io.missing import SPREADSHEET_ERRORS
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns
from tarsbench.data.spec import Reading

TOO_MANY_DIGITS = 1e15  # a spreadsheet keeps 15 digits of a number, and turns the rest into zeros
BYTES_PER_CELL = 8


def read_workbook(path: Path, content: bytes, reading: Reading, finder: ColumnFinder) -> RawColumns:
    """The chosen columns as text. Only empty rows and repeats of the header are passed over."""
    try:
        archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None  # .xls is none
        if archive:
            check_size(path, archive)
        is_padded = archive is not None and pads_numbers(archive)
        name, rows = _read_sheet(path, content, reading, finder)
    except TarsbenchError:
        raise
    except PasswordError:
        raise ParseError("is a workbook with a password; save a copy without one") from None
    except Exception as error:  # zipfile, zlib and calamine each have their own
        raise ParseError(f"cannot be read as a workbook ({error}); if it is an archive, unpack it") from None

    try:
        layout = _layout(rows, reading, finder)
        chosen = finder.choose(layout.names)
    except ParseError as error:
        raise ParseError(error.cause, f"sheet '{name}'") from None
    if not layout.sample:
        raise NoRows(f"{path}: no ratings below the header")

    numbers, repeated_headers = _rows_of_data(rows, layout)
    raw = RawColumns(
        Origin(str(path), lambda row: f"sheet '{name}', row {numbers[row]}"),
        columns={},
        names={role: layout.names[position] for role, position in chosen.items()},
        facts={"sheet": name, "header": bool(layout.header), "lines_above": layout.first_line - 1},
    )
    if repeated_headers:
        raw.facts["lines_skipped"] = repeated_headers
    for role, position in chosen.items():
        cells = [rows[number - 1][position] for number in numbers]
        cells = [_text(cell) if isinstance(cell, CellError) else cell for cell in cells]  # not hashable
        texts = {cell: _text(cell) for cell in set(cells)}
        if is_id_role(role):
            _check_ids(raw, role, cells, texts)
            if is_padded and any(isinstance(cell, float) for cell in texts):
                raw.facts["unpadded_ids"] = True
        if role == "rating":
            texts |= {cell: _rating_text(cell, reading) for cell in texts if isinstance(cell, float)}
        raw.columns[role] = pa.chunked_array([[texts[cell] for cell in cells]], pa.string())
    return raw


def _read_sheet(path: Path, content: bytes, reading: Reading, finder: ColumnFinder) -> tuple[str, list[Any]]:
    """The name and the rows of the stated sheet, or else of the visible one that has the wanted columns."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if reading.sheet:
        names = [stated_sheet(reading.sheet, workbook.sheet_names, finder)]
    else:
        visible = [sheet for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [sheet.name for sheet in visible if sheet.typ == SheetTypeEnum.WorkSheet]

    has_merges = b"opendocument" not in content[:100]  # calamine cannot tell them in .ods
    sheets = {}
    cells = 0
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
        if sheet.end:
            sheets[name] = sheet
            cells += (sheet.end[0] + 1) * (sheet.end[1] + 1)
            check_unpacked(path, cells * BYTES_PER_CELL)
    if not sheets:
        raise NoRows(f"{path}: no ratings: the workbook is empty")

    layouts = {name: _find_sheet_layout(sheet, reading, finder) for name, sheet in sheets.items()}
    name = fitting_sheet({name: layout.names if layout else [] for name, layout in layouts.items()}, finder)
    reject_continuation(name, layouts, finder)
    rows = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)
    if has_merges:
        _fill_down(rows, sheets[name])
    first_column = (sheets[name].start or (0, 0))[1]
    return name, [row[first_column:] for row in rows] if first_column else rows


def _fill_down(rows: list[Any], sheet: CalamineSheet) -> None:
    """A cell that is merged over several rows gives its value to each."""
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if column < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]


def _find_sheet_layout(sheet: CalamineSheet, reading: Reading, finder: ColumnFinder) -> Layout | None:
    with suppress(ParseError):  # such as a sheet of notes
        rows = list(_sample(sheet.to_python(nrows=SAMPLE_ROWS)))
        return layout_of_rows(
            rows, reading, finder.is_header, min(finder.min_fields, 2)
        )  # the rating is optional
    return None


def _layout(rows: list[Any], reading: Reading, finder: ColumnFinder) -> Layout:
    return layout_of_rows(list(_sample(rows)), reading, finder.is_header, finder.min_fields)


def _sample(rows: list[Any]) -> Iterator[CsvRow]:
    for number, row in enumerate(rows[:SAMPLE_ROWS], 1):
        yield CsvRow(number, [_text(cell) for cell in row])


def _rows_of_data(rows: list[Any], layout: Layout) -> tuple[list[int], int]:
    """The number of each row of data, from 1, and how many repeats of the header lie between them."""
    header = rows[layout.first_line - 1] if layout.header else None
    numbers = []
    repeated_headers = 0
    for number in range(layout.sample[0].line, len(rows) + 1):
        row = rows[number - 1]
        if row == header:
            repeated_headers += 1
        elif any(cell.strip() if isinstance(cell, str) else not isinstance(cell, CellError) for cell in row):
            numbers.append(number)
    return numbers, repeated_headers


def _text(cell: Any) -> str:
    """A whole number has no decimals, and a date is in ISO 8601."""
    if isinstance(cell, bool) or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    if isinstance(cell, CellError):
        return cell.value if cell.value in SPREADSHEET_ERRORS else ""
    return str(cell)


def _rating_text(number: float, reading: Reading) -> str:
    return _text(number).replace(".", reading.decimal or ".")


def _check_ids(raw: RawColumns, role: str, cells: list[Any], texts: dict[Any, str]) -> None:
    """Refuse the ids that a spreadsheet has changed for good, such as 3-14 into a date."""
    changed = {cell for cell in texts if isinstance(cell, date) or _has_lost_digits(cell)}
    if changed:
        row = next(row for row, cell in enumerate(cells) if cell in changed)
        kind = "a date" if isinstance(cells[row], date) else "a number, of which only 15 digits are kept"
        cause = f"the id '{texts[cells[row]]}' in '{raw.names[role]}' is stored as {kind}"
        raise raw.error(row, f"{cause}; export that column as text")


def _has_lost_digits(cell: Any) -> bool:
    return isinstance(cell, float) and abs(cell) >= TOO_MANY_DIGITS
