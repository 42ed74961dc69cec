"""Lists as a CSV file."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tarsbench.core.errors import ConfigError
from tarsbench.core.files import atomic, check_replaceable
from tarsbench.report.spreadsheet import write_csv
from tarsbench.serving.lists import COLUMNS

NOT_CSV = {
    ".gz",
    ".bz2",
    ".xz",
    ".zst",
    ".zip",
    ".parquet",
    ".xlsx",
    ".xls",
    ".ods",
    ".json",
    ".jsonl",
    ".tsv",
}


def check_list_target(path: Path) -> None:
    if path.suffix.lower() in NOT_CSV:
        raise ConfigError(f"--out {path}: lists are written as plain CSV; end the name with .csv")
    check_replaceable(path, f"a file of lists with just the columns {', '.join(COLUMNS)}", _holds_lists)


def write_lists(path: Path, lists: pd.DataFrame) -> None:
    """A visitor's list has an empty `user`."""
    with atomic(path) as file:
        write_csv(file, COLUMNS, [dict(lists.reindex(columns=COLUMNS))])


def _holds_lists(path: Path) -> bool:
    """Tell whether the header and every row have exactly the columns that `write_lists` writes."""
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
    conversion = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.binary()))
    try:
        with pyarrow.csv.open_csv(path, parse_options=parsing, convert_options=conversion) as batches:
            return batches.schema.names == COLUMNS and all(batch.num_columns for batch in batches)
    except (pa.ArrowInvalid, UnicodeDecodeError):  # such as a row with more fields than the header
        return False
