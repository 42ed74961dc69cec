"""Read JSON Lines, or a JSON list of objects, which may lie inside an object."""

import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.json

from tarsbench.data.io.columns import ATTRIBUTE, UNUSED
from tarsbench.data.io.formats.compression import BLOCK_BYTES
from tarsbench.data.io.formats.sheets import fitting_sheet, stated_sheet
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns
from tarsbench.data.io.values import join_values
from tarsbench.data.spec import Reading

SAMPLE_OBJECTS = 100  # whose keys are taken as the columns

# Numbers stay text, so that an id is read as it is written.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


class _Object(NamedTuple):
    place: str  # such as "line 3"
    values: dict[str, Any]


def read_json(source: str, text: bytes, reading: Reading, finder: ColumnFinder) -> RawColumns:
    """The chosen keys of text with one object a line, or with a list of objects."""
    facts = {}
    records = None if _is_one_a_line(text) else _decode(text, first_line=1)
    if isinstance(records, dict):
        key, records = _list_inside(records, reading, finder)
        if key:
            facts["list"] = key

    def objects() -> Iterator[_Object]:
        return _lines(text) if records is None else _records(records)

    keys = _keys(objects())
    if not keys:
        raise ParseError("no ratings")
    names = {role: keys[position] for role, position in finder.choose(keys).items()}
    nested = {key for key, value in next(objects()).values.items() if isinstance(value, list | dict)}
    names = {role: name for role, name in names.items() if not (role.startswith(UNUSED) and name in nested)}
    try:
        table = _parse_with_arrow(text, names) if records is None else _parse_as_text(objects(), names)
    except (ValueError, LookupError, TypeError):
        table = _parse_as_text(objects(), names)

    def place_of(row: int) -> str:
        return next(islice(objects(), row, None)).place

    columns = dict(zip(names, table.columns, strict=True))
    return RawColumns(Origin(source, place_of), columns, names, facts)


def _is_one_a_line(text: bytes) -> bool:
    """Whether the first line is a whole object, and more follows."""
    lines = (line.strip() for line in io.BytesIO(text) if not line.isspace())
    first = next(lines)
    return first.startswith(b"{") and first.endswith(b"}") and next(lines, b",")[:1] not in b",]}"


def _list_inside(whole: dict[str, Any], reading: Reading, finder: ColumnFinder) -> tuple[str, list[Any]]:
    """The list of records in an object, with its key. An object that holds none is itself the one record."""
    lists = dict(_lists_of_objects(whole))
    if reading.sheet and lists:
        key = stated_sheet(reading.sheet, lists, finder)
        return key, lists[key]
    headers = {key: _keys(_records(records)) for key, records in lists.items()}
    if not lists or (finder.is_header(list(whole)) and not any(map(finder.is_header, headers.values()))):
        return "", [whole]
    key = fitting_sheet(headers, finder)
    return key, lists[key]


def _lists_of_objects(values: dict[str, Any], above: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each such list at any depth, under a key such as `data.orders`."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _lists_of_objects(value, f"{above}{key}.")
        elif isinstance(value, list) and all(isinstance(record, dict) for record in value[:1]):
            yield above + key, value


def _keys(objects: Iterator[_Object]) -> list[str]:
    return list(dict.fromkeys(key for found in islice(objects, SAMPLE_OBJECTS) for key in found.values))


def _parse_with_arrow(text: bytes, names: dict[str, str]) -> pa.Table:
    """Arrow is many times faster, but fails unless each key keeps the type that it has on the first line."""
    first = json.loads(io.BytesIO(text).readline())
    schema = pa.schema([(name, _arrow_type(role, first.get(name))) for role, name in names.items()])
    return pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=BLOCK_BYTES),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    )


def _arrow_type(role: str, value: Any) -> pa.DataType:
    """Raises a KeyError where Arrow would lose how an id is written: as floats, 7.0 and 7 are one."""
    types: dict[type, pa.DataType] = {str: pa.string(), int: pa.int64()}
    if role in ("rating", "time"):
        types[float] = pa.float64()
    if role.startswith(UNUSED):
        types |= {float: pa.float64(), bool: pa.bool_(), type(None): pa.string()}
    return types[type(value)]


def _parse_as_text(objects: Iterator[_Object], names: dict[str, str]) -> pa.Table:
    columns: dict[str, list[str | None]] = {role: [] for role in names}
    for _, values in objects:
        for role, column in columns.items():
            value = values.get(names[role])
            if isinstance(value, bool):
                value = int(value)
            elif isinstance(value, list) and role.startswith(ATTRIBUTE):
                value = join_values(value)
            column.append(None if value is None else str(value))
    return pa.table(columns, pa.schema([(role, pa.string()) for role in columns]))


def _records(records: list[Any]) -> Iterator[_Object]:
    for number, value in enumerate(records, 1):
        yield _as_object(value, f"record {number}")


def _lines(text: bytes) -> Iterator[_Object]:
    for number, line in enumerate(io.BytesIO(text), 1):
        if line.strip():
            yield _as_object(_decode(line, first_line=number), f"line {number}")


def _decode(text: bytes, first_line: int) -> Any:
    try:
        return _DECODER.decode(text.decode().rstrip())
    except json.JSONDecodeError as error:
        raise ParseError(f"not valid JSON ({error.msg})", f"line {first_line + error.lineno - 1}") from None
    except RecursionError as error:
        raise ParseError(f"not valid JSON ({error})", f"line {first_line}") from None


def _as_object(value: Any, place: str) -> _Object:
    if not isinstance(value, dict):
        raise ParseError("expected a JSON object", place)
    return _Object(place, value)
