"""Compare a results table with an expected one."""

import math
import re
from functools import cache
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pandas as pd

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.files import write_text
from tarsbench.core.text import to_utf8
from tarsbench.data.io.formats.csv_rows import CsvRow
from tarsbench.data.io.formats.delimited import split_small_table
from tarsbench.data.io.raw import ParseError
from tarsbench.metrics.registry import DEFAULT_METRICS, FURTHER_COLUMNS, IMPORT_PATH, find_metric
from tarsbench.report.spreadsheet import to_csv

KEY = ["dataset", "protocol", "model", "seed"]
COUNTS = ["scored", "ranked"]
ROUNDING_SLACK = 1e-9  # so that a move of exactly the tolerance passes
# What a spreadsheet adds to a whole number: the ".0" of 9.0, or the separator of 9,000.
_NUMBER_FORMATTING = re.compile(r"[.,]0{1,2}$|[.,\s](?=\d{3})")

Cells = dict[tuple[str, ...], dict[str, Any]]  # each row's values by column, under the row's `KEY`


def read_cells(path: Path) -> Cells:
    """Each row by its labels. The file may have been through a spreadsheet."""
    header, rows = _read_rows(path)
    cells: Cells = {}
    for line, fields in rows:
        where = f"{path}, line {line}"
        row = _parse_row(header, fields, where)
        key = tuple(row[name] for name in KEY)
        if key in cells:
            raise DataError(f"{where}: the cell {' '.join(key)} appears twice")
        cells[key] = row
    if not cells:
        raise DataError(f"{path}: has no cells")
    return cells


def _read_rows(path: Path) -> tuple[list[str], list[CsvRow]]:
    """The header, with our own columns' names in lower case, and the rows below it."""
    text, _ = to_utf8(path, path.read_bytes())
    try:
        rows = split_small_table(text, _is_header, min_fields=2)
    except ParseError:
        rows = []  # not a table at all, which the missing columns will say
    rows = list(dropwhile(lambda row: not _is_header(row.fields), rows))
    written = rows[0].fields if rows else []

    header = [name.lower() if _ignores_case(name) else name for name in written]
    for name in header:
        if name and header.count(name) > 1:
            raise DataError(f"{path}: has the column '{name}' twice")
    for name in KEY:
        if name not in header:
            raise DataError(f"{path}: not a results table, since it has no column '{name}'")
    if not any(map(_is_metric, header)):
        raise DataError(f"{path}: not a results table, since it has no column for a metric")
    return header, rows[1:]


def _ignores_case(column: str) -> bool:
    if IMPORT_PATH.fullmatch(column):
        return False
    return _is_compared(column.lower()) or column.lower() == "tolerance"


def _is_compared(column: str) -> bool:
    return column in (*KEY, "status", *COUNTS) or _is_metric(column)


@cache
def _is_metric(column: str) -> bool:
    """Whether a column is of a metric that is guarded. Those that a run only adds for reference are not."""
    if IMPORT_PATH.fullmatch(column):  # its code is neither needed nor run
        return True
    try:
        find_metric(column)
    except ConfigError:
        return False
    return column in DEFAULT_METRICS or column not in FURTHER_COLUMNS


def _is_header(names: list[str]) -> bool:
    return any(name.strip().lower() == "dataset" for name in names)


def _parse_row(header: list[str], fields: list[str], where: str) -> dict[str, Any]:
    if any(fields[len(header) :]) or any(header[len(fields) :]):
        raise DataError(f"{where}: expected {len(header)} fields, found {len(fields)}")
    row = {}
    for number, (name, text) in enumerate(zip(header, fields, strict=False), 1):
        if name:
            row[name] = _parse_value(name, text, where)
        elif text:
            row[f"column {number}"] = text
    return row


def _parse_value(name: str, text: str, where: str) -> str | float | None:
    if name in ("seed", *COUNTS):
        text = _NUMBER_FORMATTING.sub("", text)
    if name not in (*COUNTS, "tolerance") and not _is_metric(name):
        return text
    if not text:
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise DataError(f"{where}: the {name} '{text}' is not a number") from None


def compare(results: Cells, expected: Cells, tolerance: float) -> list[str]:
    """A line for each cell that moved, is missing or is new. An expected row may have its own `tolerance`."""
    lines = [f"missing  {' '.join(key)}" for key in expected if key not in results]
    for key, row in results.items():
        if key not in expected:
            lines.append(f"new      {' '.join(key)}")
        elif changes := _changes(row, expected[key], tolerance):
            lines.append(f"moved    {' '.join(key)}: {', '.join(changes)}")
    return lines


def _changes(row: dict[str, Any], old: dict[str, Any], tolerance: float) -> list[str]:
    status = row.get("status", "ok")
    old_status = old.get("status", "ok")
    if status.partition(":")[0] != old_status.partition(":")[0]:  # the reason after the colon may change
        return [f"status {old_status} -> {status}"]
    if old.get("tolerance") is not None:
        tolerance = old["tolerance"]
    changes = []
    for name in old:
        if name in COUNTS and name in row:
            allowed = 0.0
        elif _is_metric(name):
            allowed = tolerance
        else:
            continue
        if _has_moved(old[name], row.get(name), allowed):
            changes.append(f"{name} {_shown(old[name])} -> {_shown(row.get(name))}")
    return changes


def _has_moved(old: float | None, new: float | None, allowed: float) -> bool:
    if old is None or new is None:
        return old != new
    return not math.isclose(old, new, rel_tol=0, abs_tol=allowed + ROUNDING_SLACK)


def _shown(value: float | None) -> str:
    return "none" if value is None else f"{round(value, 6):.10g}"


def is_from_a_run(cells: Cells) -> bool:
    """Whether a table has the columns that `write_expected` leaves out."""
    return {"seconds", "params"} <= next(iter(cells.values()), {}).keys()


def write_expected(path: Path, results: Cells, earlier: Cells) -> None:
    """Write what can be compared. The tolerances of `earlier`, and any other columns of it, stay."""
    compared = [name for name in next(iter(results.values())) if _is_compared(name)]
    is_copy = is_from_a_run(earlier)  # then its other columns are the run's too, and are brought up to date
    for key in earlier.keys() - results.keys():
        notes = [
            name
            for name, text in earlier[key].items()
            if text and name != "tolerance" and not _is_compared(name)
        ]
        if notes and not is_copy:
            raise DataError(
                f"{path}: --update would drop the cell {' '.join(key)} with its '{notes[0]}'; "
                "delete its row first"
            )
    rows = []
    for key, row in results.items():
        fresh = {name: value for name, value in row.items() if name in compared or is_copy}
        rows.append({"tolerance": None} | earlier.get(key, {}) | fresh)
    frame = pd.DataFrame(rows).round(10)
    frame = frame.filter(dict.fromkeys([*compared, "tolerance", *frame.columns]))
    write_text(path, to_csv(frame, float_format="%.10g"))
