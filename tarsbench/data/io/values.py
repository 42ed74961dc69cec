"""Turn raw columns into ids and ratings.

A column has far fewer distinct texts than rows, so each text is checked and converted only once.
"""

import json
import re
import shlex
from collections.abc import Collection, Container
from dataclasses import replace
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.errors import DataError
from tarsbench.data.io.columns import best_matches, format_column_flag
from tarsbench.data.io.missing import describe_missing, find_empty, find_missing_ids
from tarsbench.data.io.raw import RawColumns, lacks_header
from tarsbench.data.spec import Reading

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MAX_RATING = 1e100  # whose square is still finite
SAMPLE_SIZE = 200  # enough rows to tell what most of a column looks like
QUOTED_LENGTH = 60  # the most characters of a value that a message quotes
SEPARATOR = "|"  # between the values of one attribute
UUID_BYTES = 16
MAX_PADDED_ID_LENGTH = 20
LARGE_FLOAT = 1e10  # from which Arrow writes an exponent, as in 4.006381333931e+12
LARGEST_EXACT_FLOAT = 2.0**53
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def as_text(raw: RawColumns, role: str) -> pa.ChunkedArray:
    """A column as text, with "" where a value is missing."""
    column = raw.columns[role]
    try:
        if _holds_uuids(column):
            column = _uuid_texts(column)
        if pa.types.is_boolean(column.type):
            column = column.cast(pa.int8())
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            if _holds_long_integers(column):
                column = column.cast(pa.int64())
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise DataError(f"{raw.origin.source}: the {role} column holds {column.type}") from None


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def join_values(values: list[Any]) -> str:
    """The several values of one attribute as its text. Lists inside the list count as their values."""
    texts = [
        join_values(value) if isinstance(value, list) else str(value) for value in values if value is not None
    ]
    return SEPARATOR.join(texts)


def _holds_uuids(column: pa.ChunkedArray) -> bool:
    """Whether a column is typed as UUIDs, or holds them untyped, as 16 bytes that are no text."""
    if getattr(column.type, "extension_name", None) == "arrow.uuid":
        return True
    if column.type not in (pa.binary(), pa.large_binary(), pa.binary(UUID_BYTES)):
        return False
    if not pc.all(pc.equal(pc.binary_length(column), UUID_BYTES)).as_py():
        return False
    try:
        return not pc.all(pc.utf8_is_printable(column.cast(pa.string()))).as_py()
    except pa.ArrowInvalid:
        return True


def _uuid_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    encoded = column.cast(pa.binary(UUID_BYTES)).dictionary_encode().combine_chunks()
    texts = pa.array([str(UUID(bytes=value)) for value in encoded.dictionary.to_pylist()], pa.string())
    return pa.chunked_array([texts.take(encoded.indices)])


def _holds_long_integers(floats: pa.ChunkedArray) -> bool:
    """Whether they are such as barcodes, which pandas turns into floats beside a gap."""
    largest = pc.max(pc.abs(floats)).as_py() or 0
    return (
        LARGE_FLOAT <= largest <= LARGEST_EXACT_FLOAT and pc.all(pc.equal(pc.floor(floats), floats)).as_py()
    )


def first_where(mask: pa.Array | pa.ChunkedArray) -> int | None:
    """The position of the first true value, if there is one."""
    position = pc.index(mask, True).as_py()
    return None if position < 0 else position


def most_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    """Whether most texts match, judged by a sample from the whole column."""
    rows = range(0, len(texts), len(texts) // SAMPLE_SIZE + 1)
    sample = pa.array([texts[row] for row in rows], pa.string())
    return pc.mean(pc.match_substring_regex(sample, pattern)).as_py() > 0.5


def quoted(text: pa.StringScalar) -> str:
    """The start of a value in quotes, for a message."""
    return f"'{text.as_py()[:QUOTED_LENGTH]}'"


def parse_ids(raw: RawColumns, role: str, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index, of shape (rows,), and the distinct ids exactly as written."""
    index, ids = _distinct(raw, role)
    trimmed = pc.utf8_trim_whitespace(ids)
    _reject_missing(raw, role, index, trimmed, find_missing_ids(trimmed, raw.known_ids.get(role)))

    # Ids that look alike on a screen share a code here.
    spaced = pc.replace_substring_regex(trimmed, r"\p{Zs}", " ")
    by_look = pc.utf8_normalize(spaced, "NFC").dictionary_encode()
    codes = by_look.indices.to_numpy()
    has_twins = len(by_look.dictionary) < len(ids)
    is_typed_by_hand = "header" in raw.facts  # delimited text or a workbook
    if reading.trim_ids:
        index = codes[index]
        ids = by_look.dictionary
    elif reading.trim_ids is None and has_twins and is_typed_by_hand:
        twin = int(np.argmax(codes != np.arange(len(codes))))
        raise raw.error(
            np.argmax(index == twin),
            f"the {role}s '{ids[twin]}' and '{ids[codes[twin]]}' differ only in spaces or hidden spelling; "
            "set trim_ids=true if they are the same, or trim_ids=false if not",
        )
    return index, ids.to_numpy(zero_copy_only=False)


def _reject_missing(
    raw: RawColumns, role: str, index: np.ndarray, texts: pa.Array, is_missing: pa.Array
) -> None:
    """Raise for the first row with a missing value. `is_missing` marks those among the distinct `texts`."""
    if not pc.any(is_missing).as_py():
        return
    rows = np.flatnonzero(is_missing.to_numpy(zero_copy_only=False)[index])
    cause = describe_missing(role, texts[index[rows[0]]].as_py())
    if raw.is_queries:
        raise raw.error(rows[0], cause)
    column = f" in the column '{raw.names[role]}'" if role in raw.names else ""
    advice = []
    if role != "rating" and (alternative := _find_complete_column(raw, role)):
        advice.append(f"use {format_column_flag(role, alternative)}, which has no empty value")
    if len(rows) < len(index) or raw.known_ids.get(role):  # an update may be left with no row
        advice.append("set incomplete=skip to drop such rows")
    elif not advice:  # skipping would leave no row
        advice.append("use --set columns.rating=none" if role == "rating" else "select another column")
    raise raw.error(rows[0], f"{cause}; {', or '.join(advice)} ({len(rows):,} of {len(index):,}{column})")


def _find_complete_column(raw: RawColumns, role: str) -> str | None:
    """Find an unused column with a usual name for `role` and no missing value."""
    names = [name for name in raw.source_columns if name not in raw.names.values()]
    while indices := best_matches(role, names):
        name = names.pop(indices[0])
        if not pa.types.is_nested(raw.source_columns[name].type):
            other = replace(raw, columns={role: raw.get_source_column(name)})
            if not find_incomplete(other).any():
                return name
    return None


def find_incomplete(raw: RawColumns) -> np.ndarray:
    """Mark the rows whose user, item or rating is missing."""
    incomplete = np.full(len(raw), False)
    for role in raw.columns.keys() & {"user", "item", "rating"}:
        index, texts = _distinct(raw, role)
        is_missing = find_missing_ids(pc.utf8_trim_whitespace(texts), raw.known_ids.get(role))
        incomplete |= is_missing.to_numpy(zero_copy_only=False)[index]
    return incomplete


def find_unrated(raw: RawColumns, reading: Reading) -> np.ndarray:
    """Mark the rows whose rating means "not rated". Numbers match by value, and other texts as written."""
    marks = reading.unrated_texts
    numbers = [float(mark) for mark in marks if re.match(NUMBER, mark)]
    index, written = _distinct(raw, "rating")
    texts = pc.utf8_trim_whitespace(written)
    by_text = pc.is_in(texts, pa.array(marks)).to_numpy(zero_copy_only=False)
    if "" in marks:
        by_text |= find_empty(texts).to_numpy(zero_copy_only=False)
    by_value = np.isin(_to_numbers(texts, reading.decimal), numbers)
    return (by_text | by_value)[index]


def parse_ratings(raw: RawColumns, reading: Reading) -> np.ndarray:
    """Each row's rating, of shape (rows,). The decimal mark is added to the facts."""
    index, written = _distinct(raw, "rating")
    texts = pc.utf8_trim_whitespace(written)

    def refuse(mask: pa.Array | np.ndarray, cause: str) -> None:
        wrong = first_where(pa.array(mask))
        if wrong is not None:
            raise raw.error(np.argmax(index == wrong), f"the rating {quoted(written[wrong])} {cause}")

    has_comma = pc.match_substring(texts, ",")
    may_be_thousands = _has_thousands(texts, ",")
    if reading.decimal is None and has_comma.equals(may_be_thousands):  # no value such as 4,5 settles it
        refuse(has_comma, "may have a decimal comma or a thousands separator; set decimal=, or decimal=.")
    _reject_missing(raw, "rating", index, texts, find_empty(texts))

    values = _to_numbers(texts, reading.decimal)
    if lacks_header(raw.facts) and not reading.columns.rating and np.isnan(values).all():
        hint = "there is no header, so use --set columns.rating=N for its position, or columns.rating=none"
    else:
        marks = [*reading.unrated, texts[int(np.isnan(values).argmax())].as_py()[:QUOTED_LENGTH]]
        setting = shlex.quote(f"unrated={json.dumps(marks, ensure_ascii=False)}")  # YAML would parse NULL
        hint = f"use --set {setting} if it means not rated"
    refuse(np.isnan(values), f"is not a number; {hint}")
    refuse(np.abs(values) > MAX_RATING, "is too large")
    if reading.scale:
        low, high = reading.scale
        refuse((values < low) | (values > high), f"is outside the scale {low:g} to {high:g}")

    if reading.decimal:
        raw.facts["decimal"] = reading.decimal
    elif pc.any(has_comma).as_py():
        raw.facts["decimal"] = ","
    elif pc.any(pc.match_substring(texts, ".")).as_py():
        raw.facts["decimal"] = "."
    return values[index]


def parse_numbers(raw: RawColumns, role: str) -> np.ndarray:
    """A column of numbers that a program computed, and so have no thousands separator."""
    index, written = _distinct(raw, role)
    values = _to_numbers(pc.utf8_trim_whitespace(written), None)
    if (wrong := first_where(pa.array(~np.isfinite(values)))) is not None:
        raise raw.error(np.argmax(index == wrong), f"the {role} {quoted(written[wrong])} is not a number")
    return values[index]


def _distinct(raw: RawColumns, role: str) -> tuple[np.ndarray, pa.Array]:
    """Each row's index, and the column's distinct texts in order of first appearance."""
    encoded = as_text(raw, role).dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def _has_thousands(texts: pa.Array, separator: str) -> pa.Array:
    """Mark the texts such as 1,234."""
    return pc.match_substring_regex(texts, rf"^[-+\x{{2212}}]?[1-9]\d{{0,2}}[{separator}]\d{{3}}$")


def _to_numbers(texts: pa.Array, decimal: str | None) -> np.ndarray:
    """Each text's value, or NaN where it is no number."""
    if decimal:
        thousands = "," if decimal == "." else "."
        ungrouped = pc.replace_substring(texts, thousands, "")
        texts = pc.if_else(_has_thousands(texts, thousands), ungrouped, texts)
    if decimal != ".":
        texts = pc.replace_substring(texts, ",", ".")
    texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    numbers = pc.if_else(pc.match_substring_regex(texts, NUMBER), texts, "nan")
    return numbers.cast(pa.float64()).to_numpy() + 0.0  # -0 is 0


def check_same_spelling(
    role: str,
    known: Container[str],
    ids: Collection[str],
    source: str,
    strict: bool = False,
    advice: str = "",
) -> None:
    """Reject an id that is new only by its leading zeros, a ".0", or a UUID's case.

    Spreadsheets drop leading zeros, and pandas writes whole numbers as floats beside a gap. If `ids` has
    both spellings, they are two ids. Unless `strict`, they also are if a known id kept its leading zero.
    """
    distinct_ids = dict.fromkeys(ids)
    if not strict and any(name in known and re.match(r"0\d", name) for name in distinct_ids):
        return
    for name in distinct_ids:
        for other in [] if name in known else _list_spellings(name):
            if other in known and other not in distinct_ids:
                raise spelt_otherwise(role, name, other, source, advice)


def _list_spellings(name: str) -> list[str]:
    if match := re.fullmatch(r"(-?)0*(\d+)(\.0+)?", name):
        number = match[1] + match[2]
        return [f"{number}.0", number, *map(number.zfill, range(len(number) + 1, MAX_PADDED_ID_LENGTH + 1))]
    return [name.lower(), name.upper()] if _UUID.fullmatch(name) else []


def spelt_otherwise(role: str, name: str, other: str, source: str, advice: str = "") -> DataError:
    return DataError(
        f"{source}: has the {role} '{name}' where the training data has '{other}'; write them alike{advice}"
    )
