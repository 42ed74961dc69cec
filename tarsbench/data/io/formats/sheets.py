"""Choose among the tables of one file: a workbook's sheets, or the lists in a JSON object."""

import re
import shlex
from collections.abc import Collection

from tarsbench.core.errors import unknown
from tarsbench.data.io.columns import DATE, best_matches
from tarsbench.data.io.formats.csv_rows import filled_width
from tarsbench.data.io.formats.layout import Layout
from tarsbench.data.io.raw import ColumnFinder, ParseError
from tarsbench.data.io.values import NUMBER

SHEET_SETTINGS = {"event": "sheet", "user": "user_sheet", "item": "item_sheet"}


def stated_sheet(sheet: str, sheets: Collection[str], finder: ColumnFinder) -> str:
    """The sheet that a setting names, in any case."""
    for name in sorted(sheets, key=lambda name: name != sheet):
        if name.strip().lower() == sheet.strip().lower():
            return name
    raise ParseError(f"{SHEET_SETTINGS[finder.subject]}: {unknown('sheet', sheet, sheets)}")


def fitting_sheet(headers: dict[str, list[str]], finder: ColumnFinder) -> str:
    """The only sheet, or the only one whose header has the wanted columns."""
    fitting = [name for name, header in headers.items() if finder.is_header(header)] or list(headers)
    if finder.subject != "event":  # a sheet of orders has the items' ids too
        fitting = [name for name in fitting if _has_ids_of(headers[name]) == [finder.subject]] or fitting
    if len(fitting) > 1:
        listed = ", ".join(map(repr, fitting))
        setting = SHEET_SETTINGS.get(finder.subject)  # a list of ids has no settings
        how = (
            f"name one, as in --set '{setting}={fitting[0]}'" if setting else "save one as a file of its own"
        )
        raise ParseError(f"holds several tables ({listed}); {how}")
    return fitting[0]


def reject_continuation(name: str, layouts: dict[str, Layout | None], finder: ColumnFinder) -> None:
    """Reject a workbook whose table continues in a sheet with no header.

    Args:
        name: The selected sheet.
        layouts: Each visible sheet's layout, or None if it holds no table.
        finder: Determines the setting that the message names.

    Raises:
        ParseError: The rows of another sheet look like those of the selected sheet.
    """
    table = layouts[name]
    for other, layout in layouts.items():
        if other != name and table and layout and _is_continuation(layout, table):
            advice = "save all rows as one CSV file"
            if setting := SHEET_SETTINGS.get(finder.subject):
                advice += f", or use --set {shlex.quote(f'{setting}={name}')} to read only that sheet"
            raise ParseError(f"the sheet '{other}' has no header and seems to continue '{name}'; {advice}")


def _is_continuation(layout: Layout, table: Layout) -> bool:
    """Whether the first row of `layout` has the width and the value types of the rows of `table`."""
    first_row = layout.header or layout.sample[0].fields
    rows = [row.fields for row in table.sample]
    if not rows or not min(map(filled_width, rows)) <= filled_width(first_row) <= len(rows[0]):
        return False
    columns = [set(column) for column in zip(*rows, strict=True)]
    cells = [(text, column - {""}) for text, column in zip(first_row, columns, strict=False) if text]
    if all(_classify_value(text) == "text" for text in first_row):  # it may be another table's header
        return not _has_ids_of(layout.names) and any(text in column for text, column in cells)
    # One column may differ: ids can be numbers in some rows and text in others.
    mismatch_count = sum(
        _classify_value(text) not in map(_classify_value, column) for text, column in cells if column
    )
    return mismatch_count <= (1 if len(cells) > 2 else 0)


def _classify_value(text: str) -> str:
    if re.match(NUMBER, text):
        return "number"
    return "date" if re.fullmatch(DATE, text) else "text"


def _has_ids_of(header: list[str]) -> list[str]:
    return [role for role in ("user", "item") if best_matches(role, header)]
