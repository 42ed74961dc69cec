"""Read a JSON array of ids."""

import re

import pyarrow as pa

from tarsbench.data.io.formats.json_objects import _decode
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns

# It does not match an id in brackets on its own line, such as "[REC]" or "[500] Days".
JSON_ARRAY_START = re.compile(
    rb"""\s*(\{\s*"[^"]*"\s*:\s*)?\[\s*(["'\[]|null|[-\d.]+\s*(,|\]\s*\}?\s*\Z)|\]\s*\}\s*\Z)"""
)


def read_json_array(source: str, text: bytes, finder: ColumnFinder) -> RawColumns:
    """Read an array of scalars as one column. It may be the only value of an object.

    Args:
        source: The file's name, for messages.
        text: Its content in UTF-8, which matches `JSON_ARRAY_START`.
        finder: Chooses the column's role.

    Raises:
        ParseError: If the text is not valid JSON, or holds anything but such an array.
    """
    values, name = _decode(text, first_line=1), "id"
    if isinstance(values, dict) and len(values) == 1:
        [key] = values
        if finder.is_header([key]) or finder.is_header([key.removesuffix("s")]):
            name, values = key, values[key]
    if isinstance(values, dict) or not all(isinstance(value, str | None) for value in values):
        raise ParseError('expected a JSON array of ids, as in ["3", "5"], or of objects with an id')
    [role] = finder.choose([name])
    return RawColumns(Origin(source), {role: pa.chunked_array([values], pa.string())}, {role: name})
