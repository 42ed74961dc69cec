"""Read a table of users' or items' attributes: an id column, and any other columns."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.errors import DataError, NoRows
from tarsbench.core.interactions import Entities
from tarsbench.data.io.attribute_columns import AttributeFinder, how_to_name_attribute
from tarsbench.data.io.columns import ATTRIBUTE, DATE, POSSIBLE_ID
from tarsbench.data.io.formats.detect import read_columns
from tarsbench.data.io.known_layouts import ATOMIC_TYPE
from tarsbench.data.io.missing import find_empty
from tarsbench.data.io.raw import Facts, Origin, ParseError, RawColumns, lacks_header
from tarsbench.data.io.reader import drop_rows
from tarsbench.data.io.values import (
    NUMBER,
    SEPARATOR,
    as_text,
    find_incomplete,
    is_list,
    join_values,
    most_match,
    parse_ids,
)
from tarsbench.data.spec import Columns, Reading

_ID_NAME = re.compile(r"(\b|_)id\b|I[dD]\b")  # as in actor_id or tagId, whose numbers are no quantities


class AttributeFile(NamedTuple):
    """The users or items of an attribute file, and what was understood of it."""

    entities: Entities
    facts: Facts
    origin: Origin


def read_attributes(
    path: Path, reading: Reading, finder: AttributeFinder, rated: Collection[str] = ()
) -> AttributeFile:
    """The attributes in a file. The ids that are `rated` tell its id column from others like it."""
    role = finder.subject
    raw = _read_table(path, reading, finder, rated)
    header = list(raw.names.values())
    try:
        id_key = _id_column(raw, finder, rated)
        keys = _attribute_columns(raw, finder, id_key)
    except ParseError as error:
        raise error.in_source(raw.origin.source) from None
    raw.columns[role] = raw.columns[id_key]
    raw.facts["columns"] = {"id": raw.names[id_key]} | {name: raw.names[key] for name, key in keys.items()}

    raw.known_ids = {role: rated}
    if reading.incomplete == "skip":
        raw = drop_rows(raw, find_incomplete(raw), "incomplete")
    index, ids = parse_ids(raw, role, reading)
    is_events = len(ids) < len(index) and finder.describes_events(header)
    attributes = {}
    for name, key in keys.items():
        if pa.types.is_nested(raw.columns[key].type) and not is_list(raw.columns[key].type):
            raw.facts.setdefault("ignored", []).append(raw.names[key])
        elif (values := _per_id(raw, name, key, index, ids, is_events)) is not None:
            attributes[name] = values
    if is_events and not attributes:
        raise DataError(f"{path}: has a row for each event, and no column that describes the {role}s alone")
    return AttributeFile(Entities(ids, attributes), raw.facts, raw.origin)


def _read_table(path: Path, reading: Reading, finder: AttributeFinder, rated: Collection[str]) -> RawColumns:
    reading = reading.model_copy(update={"columns": Columns(**{finder.subject: finder.stated.id})})
    try:
        raw = read_columns(path, reading, finder)
    except NoRows:
        raise NoRows(f"{path}: has no rows of {finder.subject}s") from None
    # A first row that is all text passes for a header, but a rated id shows that it is data.
    if raw.facts.get("header") and isinstance(finder.stated.id, int) and raw.names[_ids(raw)[0]] in rated:
        return read_columns(path, reading.model_copy(update={"header": False}), finder)
    return raw


def _ids(raw: RawColumns) -> list[str]:
    return [key for key in raw.columns if key.startswith(POSSIBLE_ID)]


def id_columns(raw: RawColumns, finder: AttributeFinder, rated: Collection[str]) -> list[str]:
    """The columns with the surest name, of those that hold at least half as many rated ids as the fullest.

    There are several only if they differ.
    """
    keys = _ids(raw)
    if len(keys) > 1 and finder.stated.id is None:
        known = pa.array(list(rated), pa.string())
        held = {key: pc.sum(pc.is_in(known, as_text(raw, key).unique()), min_count=0).as_py() for key in keys}
        keys = [key for key in keys if 2 * held[key] >= max(held.values())]
        keys = [keys[position] for position in finder.id_ranks([raw.names[key] for key in keys])[0]]
    are_alike = all(as_text(raw, key).equals(as_text(raw, keys[0])) for key in keys[1:])
    return keys[:1] if are_alike else keys


def _id_column(raw: RawColumns, finder: AttributeFinder, rated: Collection[str]) -> str:
    keys = id_columns(raw, finder, rated)
    if len(keys) > 1:
        candidates = " and ".join(repr(raw.names[key]) for key in keys)
        raise ParseError(f"{candidates} could each be the id; {how_to_name_attribute(finder.subject, 'id')}")
    return keys[0]


def _attribute_columns(raw: RawColumns, finder: AttributeFinder, id_key: str) -> dict[str, str]:
    """The key in `raw` of each attribute, by the attribute's name."""
    keys = {int(key.removeprefix(ATTRIBUTE).removeprefix(POSSIBLE_ID)): key for key in raw.columns}
    header = [raw.names[keys[position]] if position in keys else "" for position in range(max(keys) + 1)]
    id_position = int(id_key.removeprefix(POSSIBLE_ID))
    named = finder.attribute_names(header, id_position, has_header=not lacks_header(raw.facts))
    return {name: keys[position] for position, name in named.items()}


def _texts(raw: RawColumns, name: str, key: str) -> pa.ChunkedArray:
    """A column as text, with `SEPARATOR` between the values of a list or of a RecBole sequence."""
    if is_list(raw.columns[key].type):
        joined = [join_values(values or []) for values in raw.columns[key].to_pylist()]
        return pa.chunked_array([joined], pa.string())
    texts = as_text(raw, key)
    typed = ATOMIC_TYPE.search(raw.names[key])
    if not (typed and typed["sequence"]) or name == "title":
        return texts
    has_commas = pc.any(pc.match_substring(texts, ", ")).as_py()  # as in "Fast Food, Pizza"
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), ", " if has_commas else " +", SEPARATOR)


def _per_id(
    raw: RawColumns, name: str, key: str, index: np.ndarray, ids: np.ndarray, is_events: bool
) -> np.ndarray | None:
    """One text for each id, from its one or more rows. None for a column that describes events."""
    texts = _texts(raw, name, key)
    rows = pd.DataFrame({"id": index, "text": texts.to_numpy()}, dtype=object)
    rows = rows[~find_empty(texts).to_numpy()]
    if len(ids) < len(index):
        rows = rows.drop_duplicates()
    if is_events:  # the order of events must not select a title, or order the genres
        rows = rows.sort_values("text")
    is_further = rows.id.duplicated()
    values = np.full(len(ids), "", object)
    values[rows.id[~is_further].to_numpy(int)] = rows.text[~is_further]
    if not is_further.any():
        return values

    role = "user" if "user" in raw.columns else "item"
    describes_item = role == "item" and name in ("title", "genres")
    if is_events and not describes_item:  # such as the ratings, which models must not see
        raw.facts.setdefault("ignored", []).append(raw.names[key])
        return None
    if is_events and name == "title":
        raw.facts["renamed_items"] = rows.id[is_further].nunique()
        return values
    if not _may_have_several(name, raw.names[key], pa.chunked_array([rows.text.tolist()], pa.string())):
        row = is_further.idxmax()
        cause = f"the {role} '{ids[index[row]]}' appears again with another {name}"
        raise raw.error(row, f"{cause}; keep one row for it, or remove that column")
    for position, text in rows[is_further].itertuples(index=False):
        values[position] += SEPARATOR + text
    raw.facts.setdefault("gathered", []).append(raw.names[key])
    return values


def _may_have_several(name: str, column: str, texts: pa.ChunkedArray) -> bool:
    """Two tags or actors are a list, but two titles, ages or dates are a conflict."""
    if name == "genres" or _ID_NAME.search(column):
        return True
    is_quantity = most_match(pc.replace_substring(texts, ",", "."), NUMBER) or most_match(texts, f"^{DATE}$")
    return name != "title" and not is_quantity
