"""Find the rows of totals that reports and spreadsheets add to a table of events."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.data.io.columns import ROLES
from tarsbench.data.io.raw import RawColumns

MAX_TRAILING_ROWS = 5  # such as a count, a sum and a mean below the table
_TOTAL = r"(grand|sub|overall)?[ -]?(totals?|totaal|totale|totalt|totaux)"
_LABEL = (
    rf"({_TOTAL}( \pL+)?|(total|sum|average|count) (of|for|number|all) .*"
    r"|sum|summary|average|avg|mean|count|(zwischen|gesamt|end)?summe|(ins)?gesamt"
    r"|(gesamt)?ergebnis|mittelwert|sous-total|somme|moyenne|suma|soma|promedio|eindtotaal|summa|razem"
    r"|итого|всего|合计|合計|总计|総計|합계|σ)"  # noqa: RUF001
)
TOTAL_LABEL = rf"(?i)^[\s*=(\[-]*{_LABEL}\s*(\(.*\)|:.*)?[\s*=.)\]-]*$"
_GROUP_LABEL = rf"(?i)\S {_TOTAL}$"  # Excel's subtotals, such as "ann Total"


def find_total_rows(raw: RawColumns) -> dict[int, str]:
    """Find the rows of totals.

    Such a row has a label such as "Total", and either has an empty field or ends the table. "Total" can
    also be an id, so a complete row counts only if the label occurs once, in the first column or in a
    column of numbers or codes.

    Args:
        raw: The columns, before any row is dropped.

    Returns:
        The label of each row of totals, by row index.
    """
    columns = [column for role, column in raw.columns.items() if role in ROLES]
    first_column = next(iter(raw.source_columns.values()))
    is_incomplete = np.full(len(raw), False)
    for column in columns:
        is_empty = (
            pc.equal(column, "").fill_null(True) if _is_text(column) else column.is_null(nan_is_null=True)
        )
        is_incomplete |= is_empty.to_numpy()

    labels: dict[int, str] = {}
    if is_incomplete.any():
        rows = np.flatnonzero(is_incomplete)
        patterns = [
            (first_column, _GROUP_LABEL),
            *((column, TOTAL_LABEL) for column in [first_column, *columns]),
        ]
        for column, pattern in patterns:
            if _is_text(column):
                texts = column.filter(is_incomplete)
                distinct = texts.unique()
                found = distinct.filter(pc.match_substring_regex(distinct, pattern))
                if len(found):
                    indices = np.flatnonzero(pc.is_in(texts, found).to_numpy())
                    labels.update(zip(rows[indices].tolist(), texts.take(indices).to_pylist(), strict=True))
    id_columns = [column for column in columns if _is_text(column) and re.search(r"\d", str(column[0]))]
    label_columns = [first_column, *id_columns] if _is_text(first_column) else id_columns
    for row in range(len(raw) - 1, max(len(raw) - 1 - MAX_TRAILING_ROWS, 0), -1):
        for column in label_columns:
            text = column[row].as_py() or ""
            if is_total_label(text) and pc.sum(pc.equal(column, text)).as_py() == 1:
                labels[row] = text
        if row not in labels:
            break
    return labels


def is_total_label(text: str) -> bool:
    """Return whether `text` labels a row of totals, as "Grand Total" does."""
    return pc.match_substring_regex(text, TOTAL_LABEL).as_py()


def describe_total_row(label: str) -> str:
    """Describe a row of totals for an error message."""
    return f"'{label.strip()}' labels a row of totals, which is not an event; remove that row"


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())
