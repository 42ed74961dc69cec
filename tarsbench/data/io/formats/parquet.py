"""Read Parquet, within the limit on what a file may unpack to."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tarsbench.core.files import check_unpacked, unpack_limit
from tarsbench.data.io.columns import ATTRIBUTE, UNUSED
from tarsbench.data.io.formats.frames import to_arrow
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns
from tarsbench.data.io.values import is_list

BYTES_PER_NUMBER = 8
MAX_MICROSECONDS = 2**63 // 1000  # the limit of int64 nanoseconds
PARQUET_ERRORS = (pa.ArrowException, OSError, ValueError, KeyError, TypeError)


def read_parquet(path: Path, content: bytes, finder: ColumnFinder) -> RawColumns:
    """The chosen columns of `content`, which was read from `path`."""
    try:
        file = ParquetFile(content, Unpacked(path))
        names = {role: file.names[position] for role, position in finder.choose(file.names).items()}
        columns = {role: file.column(name, role) for role, name in names.items()}
    except PARQUET_ERRORS as error:
        raise ParseError(f"cannot be read as Parquet ({error})") from None
    return RawColumns(Origin(str(path)), columns, names)


class Unpacked:
    """Counts the bytes that a file or a folder has unpacked to, and refuses it past its limit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.limit = unpack_limit(path)
        self.size = 0

    def expect(self, size: int) -> None:
        check_unpacked(self.path, size, self.limit)

    def add(self, size: int) -> None:
        self.size += size
        self.expect(self.size)


class ParquetFile:
    """A value that repeats takes no room in the file, so values are measured before they are repeated."""

    def __init__(self, content: bytes, unpacked: Unpacked) -> None:
        self._content = content
        self._unpacked = unpacked
        self._file = pq.ParquetFile(pa.BufferReader(content))
        self._metadata = self._file.metadata
        self._schema = self._file.schema_arrow
        self._groups = [self._metadata.row_group(number) for number in range(self._file.num_row_groups)]
        self.names: list[str] = self._schema.names
        unpacked.expect(sum(group.total_byte_size for group in self._groups))

    def __len__(self) -> int:
        return self._metadata.num_rows

    def column(self, name: str, role: str) -> pa.ChunkedArray:
        """One column. Only an attribute may hold lists, and other nested values are left unread."""
        kind = self._schema.field(name).type
        is_plain_list = is_list(kind) and not pa.types.is_nested(kind.value_type)
        if pa.types.is_nested(kind) and not (is_plain_list and role.startswith(ATTRIBUTE)):
            if not role.startswith((ATTRIBUTE, UNUSED)):
                raise ParseError(f"the column '{name}' holds {kind}")
            self._unpacked.add(len(self))
            return pa.chunked_array([pa.nulls(len(self), pa.struct([]))])

        paths = [leaf.path for leaf in self._file.schema]
        if is_plain_list:
            position = next(number for number, path in enumerate(paths) if path.startswith(f"{name}."))
        else:
            position = paths.index(name)
        if self._file.schema.column(position).physical_type == "INT96" and len(self) and not is_plain_list:
            return self._read_int96(name, position)
        return self._with_periods(name, self._read(name, position))

    def _read_int96(self, name: str, position: int) -> pa.ChunkedArray:
        """Read in nanoseconds, or in microseconds if those overflow, which Arrow does not check."""
        source = pa.BufferReader(self._content)
        file = pq.ParquetFile(source, metadata=self._metadata, coerce_int96_timestamp_unit="us")
        column = self._read(name, position)
        microseconds = file.read([name], use_threads=False).column(0)
        if (pc.max(pc.abs(microseconds.cast(pa.int64()))).as_py() or 0) >= MAX_MICROSECONDS:
            column = microseconds
        return column.cast(pa.timestamp(column.type.unit, "UTC")) if self._is_from_spark else column

    @property
    def _is_from_spark(self) -> bool:
        """Spark's times are in UTC, though their type does not say so."""
        return b"org.apache.spark.version" in (self._metadata.metadata or {})

    def _read(self, name: str, position: int) -> pa.ChunkedArray:
        leaf = self._file.schema.column(position)
        chunks = [group.column(position) for group in self._groups]
        count = max(len(self), sum(chunk.num_values for chunk in chunks))
        self._unpacked.expect(count * max(BYTES_PER_NUMBER, leaf.length or 0))

        file = self._file
        batch_rows = len(self)
        if any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks):
            # Each text repeats the start of the last. None is longer than its chunk, so a few are safe.
            largest_chunk = max(chunk.total_uncompressed_size for chunk in chunks)
            batch_rows = self._unpacked.limit // max(largest_chunk, 1)
        elif leaf.physical_type == "BYTE_ARRAY":
            source = pa.BufferReader(self._content)
            file = pq.ParquetFile(source, metadata=self._metadata, read_dictionary=[leaf.path])

        parts = []
        for number in range(len(self._groups)):  # Arrow cannot join the dictionaries of lists across groups
            for batch in file.iter_batches(max(batch_rows, 1), [number], [name], use_threads=False):
                part = batch.column(0)
                self._unpacked.add(_plain_size(part))
                parts.append(part.dictionary_decode() if pa.types.is_dictionary(part.type) else part)
        return pa.chunked_array(parts or [pa.nulls(0)])

    def _with_periods(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """pandas stores periods as counts since 1970, and notes their length beside the table."""
        notes = (self._schema.pandas_metadata or {}).get("columns", [])
        kind = next((note["numpy_type"] for note in notes if note["field_name"] == name), "")
        if not kind.startswith("period["):
            return column
        counts = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
        return to_arrow(pd.Series(pd.arrays.PeriodArray(counts, dtype=kind)))


def _plain_size(values: pa.Array) -> int:
    """The bytes that `values` take once every repeat is written out."""
    if is_list(values.type):
        return _plain_size(values.flatten())
    if not pa.types.is_dictionary(values.type):
        return values.nbytes
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices), min_count=0).as_py()
