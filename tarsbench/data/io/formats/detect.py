"""Tell a file's format from its content, and hand it to that format's parser."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from tarsbench.core.errors import DataError, NoRows
from tarsbench.core.text import line_at, to_utf8
from tarsbench.data.io.formats.compression import unpack
from tarsbench.data.io.formats.delimited import read_delimited
from tarsbench.data.io.formats.frames import read_frame
from tarsbench.data.io.formats.json_arrays import JSON_ARRAY_START, read_json_array
from tarsbench.data.io.formats.json_objects import read_json
from tarsbench.data.io.formats.known import read_known
from tarsbench.data.io.formats.parquet import read_parquet
from tarsbench.data.io.raw import ColumnFinder, ParseError, RawColumns
from tarsbench.data.spec import Reading

Source: TypeAlias = Path | pd.DataFrame

# The bytes by which a format is known.
PARQUET = b"PAR1"
ZIP_OR_XLSX = b"PK\x03\x04"
XLS = b"\xd0\xcf\x11\xe0"
GZIP = b"\x1f\x8b"
MATLAB = b"MATLAB"
TAR = b"ustar"
TAR_OFFSET = 257

_BLANK_OR_EMPTY_LIST = re.compile(rb"\s*(\[\s*\]\s*)?")
_JSON_START = re.compile(rb"""\s*(\[\s*)?\{\s*["'}]""")


def read_columns(source: Source, reading: Reading, finder: ColumnFinder) -> RawColumns:
    """The columns that `finder` chooses, with at least one row. Every error names the source."""
    name = str(source) if isinstance(source, Path) else "the DataFrame"
    try:
        if isinstance(source, Path):
            raw = _read_file(source, reading, finder)
        else:
            raw = read_frame(name, source, finder)
    except OSError as error:
        raise DataError(f"{name}: {error.strerror}") from None
    except ParseError as error:
        raise error.in_source(name) from None
    if not len(raw):
        raise NoRows(f"{name}: no ratings")
    return raw


def _read_file(path: Path, reading: Reading, finder: ColumnFinder) -> RawColumns:
    # These two parsers are imported on demand, as most runs need neither.
    if path.is_dir():
        from tarsbench.data.io.formats.parquet_folder import read_parquet_folder

        return read_parquet_folder(path, reading, finder)
    content = unpack(path)
    if content.startswith((ZIP_OR_XLSX, XLS)):
        from tarsbench.data.io.formats.workbook import read_workbook

        return read_workbook(path, content, reading, finder)
    if content.startswith(PARQUET):
        return read_parquet(path, content, finder)
    if content.startswith((GZIP, MATLAB)) or content.startswith(TAR, TAR_OFFSET):
        raise ParseError("is a MATLAB file or an archive; save the ratings as CSV, or unpack them")

    content, encoding = to_utf8(path, content, reading.encoding, reading.earlier.encoding)
    if _BLANK_OR_EMPTY_LIST.fullmatch(content):
        raise NoRows(f"{path}: no ratings: the file is empty")
    if b"\0" in content:
        line = line_at(content, content.index(b"\0"))
        raise ParseError("holds a NUL byte, so it is not text, or `encoding` must be set", f"line {line}")

    if finder.subject == "id" and JSON_ARRAY_START.match(content):
        raw = read_json_array(str(path), content, finder)
    elif _JSON_START.match(content):
        raw = read_json(str(path), content, reading, finder)
    elif (known := read_known(str(path), content, reading, finder)) is not None:
        raw = known
    else:
        raw = read_delimited(str(path), content, reading, finder)
    raw.facts["encoding"] = encoding
    if not content.isascii():
        raw.origin = replace(raw.origin, encoding=encoding)
    return raw
