"""CSV files in which text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd

from tarsbench.core.units import SECOND

ROWS_AT_ONCE = 500_000
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def as_text(value: Any) -> Any:
    """Put a ' before text that a spreadsheet would run as a formula.

    >>> as_text("=1+1"), as_text("-2")
    ("'=1+1", '-2')
    """
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def unix_seconds(time: np.ndarray) -> np.ndarray:
    """Whole seconds since 1970, with a fraction only where some time has one."""
    whole, part = np.divmod(time, SECOND)
    return whole + part / SECOND if part.any() else whole


def to_csv(frame: pd.DataFrame, **options: Any) -> str:
    texts = [name for name, column in frame.items() if not pd.api.types.is_numeric_dtype(column)]
    guarded = frame.assign(**{name: frame[name].map(as_text, na_action="ignore") for name in texts})
    write = partial(guarded.to_csv, index=False, lineterminator="\n", **options)
    text = write()
    if "\r" in text:  # readers end a row there, but the writer quotes only the line ending that it uses
        return write(quoting=csv.QUOTE_NONNUMERIC)
    return text


def write_csv(file: IO[bytes], columns: Sequence[str], parts: Iterable[dict[str, Any]]) -> None:
    """Write a long table a part at a time. In a part, one value may stand for a whole column."""
    file.write(to_csv(pd.DataFrame(columns=columns)).encode())
    for part in parts:
        length = max(len(values) for values in part.values() if pd.api.types.is_list_like(values))
        labels = {name: text for name, text in part.items() if isinstance(text, str)}
        # As categories, the labels are guarded once and not in every row.
        frame = pd.DataFrame(
            part | {name: pd.Categorical([text]).repeat(length) for name, text in labels.items()}
        )
        for start in range(0, length, ROWS_AT_ONCE):
            file.write(to_csv(frame[start : start + ROWS_AT_ONCE], header=False).encode())
