"""Read a folder of Parquet files, as Spark, pandas, Dask and Arrow write one."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from tarsbench.data.io.columns import best_matches
from tarsbench.data.io.formats.parquet import PARQUET_ERRORS, ParquetFile, Unpacked
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns
from tarsbench.data.spec import Reading


def read_parquet_folder(folder: Path, reading: Reading, finder: ColumnFinder) -> RawColumns:
    """The chosen columns of all its files. A subfolder such as `country=DE` gives its rows a column."""
    if (folder / "_delta_log").exists():
        raise ParseError("is a Delta table, whose folder keeps deleted rows too; export it as Parquet")
    try:
        parts = _parts(folder)
        schema = {field.name: field.type for fragment in parts for field in fragment.physical_schema}
        all_names = [*schema, *_keys_to_offer(parts, schema, reading)]
        names = {role: all_names[position] for role, position in finder.choose(all_names).items()}
        unpacked = Unpacked(folder)
        tables = [_read_part(part, keys, names, unpacked) for part, keys in parts.items()]
        table = pa.concat_tables(_unify_time_units(tables), promote_options="permissive")
    except PARQUET_ERRORS as error:
        raise ParseError(f"cannot be read as a folder of Parquet files ({error})") from None

    starts = np.cumsum([0, *map(len, tables)])
    files = [Path(part.path).relative_to(folder.resolve()) for part in parts]

    def place_of(row: int) -> str:
        number = int(np.searchsorted(starts, row, "right")) - 1
        return f"{files[number]}, row {row - starts[number] + 1}"

    columns = {role: table[role] for role in names}
    return RawColumns(Origin(str(folder), place_of), columns, names, {"files": len(files)})


def _parts(folder: Path) -> dict[ds.Fragment, dict[str, Any]]:
    """Each file, with the values in its subfolders' names. Arrow leaves out those such as _SUCCESS."""
    files = ds.dataset(folder.resolve(), schema=pa.schema([]), format="parquet").files
    if not files:
        raise ParseError("is a folder with no Parquet files; name a file")
    # The values stay text, since 007 may be an id.
    subfolders = [name for file in files for name in Path(file).relative_to(folder.resolve()).parent.parts]
    keys = dict.fromkeys(name.partition("=")[0] for name in subfolders if "=" in name)
    dataset = ds.dataset(
        sorted(files, key=_natural_order),
        format="parquet",
        partitioning=ds.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive"),
        partition_base_dir=str(folder.resolve()),
        schema=pa.schema([(key, pa.string()) for key in keys]),
    )
    parts = {}
    for part in dataset.get_fragments():
        parts[part] = dict.fromkeys(keys) | ds.get_partition_keys(part.partition_expression)
    return parts


def _unify_time_units(tables: list[pa.Table]) -> list[pa.Table]:
    """Cast nanoseconds to microseconds where a file has those. Arrow's opposite cast can overflow."""
    fields = [field for table in tables for field in table.schema if pa.types.is_timestamp(field.type)]
    types = {field.name: field.type for field in fields if field.type.unit == "us"}
    schemas = [
        [(field.name, types.get(field.name, field.type)) for field in table.schema] for table in tables
    ]
    return [table.cast(pa.schema(schema), safe=False) for table, schema in zip(tables, schemas, strict=True)]


def _natural_order(name: str) -> list[str | int]:
    """Puts part.2 before part.10."""
    return [int(text) if position % 2 else text for position, text in enumerate(re.split(r"(\d+)", name))]


def _keys_to_offer(
    parts: dict[ds.Fragment, dict[str, Any]], schema: dict[str, pa.DataType], reading: Reading
) -> list[str]:
    """The subfolders' columns. One such as `date=2021-03-14` gives way to an exact time in the files."""
    keys = [key for key in next(iter(parts.values())) if key not in schema]
    timed = [name for name, kind in schema.items() if not _may_be_time_of_day(name, kind)]
    if best_matches("time", timed) and not reading.columns.time:
        return [key for key in keys if not best_matches("time", [key])]
    return keys


def _may_be_time_of_day(name: str, kind: pa.DataType) -> bool:
    return name.lower().endswith("time") and (
        pa.types.is_time(kind) or kind in (pa.string(), pa.large_string())
    )


def _read_part(
    part: ds.Fragment, keys: dict[str, Any], names: dict[str, str], unpacked: Unpacked
) -> pa.Table:
    file = ParquetFile(Path(part.path).read_bytes(), unpacked)
    columns = {}
    for role, name in names.items():
        if name in file.names:
            columns[role] = file.column(name, role)
        else:
            value = keys.get(name)  # None too where only the other files have that column
            unpacked.add(len(file) * len(value or " "))
            columns[role] = pa.repeat(value, len(file))
    return pa.table(columns)
