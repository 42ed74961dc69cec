"""Read a list of users or of items: from Python values, one id on each line, or a table's id column."""

import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from tarsbench.core.errors import DataError, NoRows
from tarsbench.data.io.attribute_columns import AttributeFinder
from tarsbench.data.io.attributes import id_columns
from tarsbench.data.io.columns import POSSIBLE_ID, best_matches, plain_name, quoted_names
from tarsbench.data.io.formats.detect import Source, read_columns
from tarsbench.data.io.formats.frames import to_arrow
from tarsbench.data.io.raw import Origin, ParseError, RawColumns, Subject
from tarsbench.data.io.values import find_incomplete, parse_ids
from tarsbench.data.spec import Reading

log = logging.getLogger(__name__)
ANONYMOUS_USER = ""  # the user of a list for a history


def read_ids(values: list[Any], role: str, reading: Reading) -> list[str]:
    """Python values as the ids that they would be in a DataFrame's column, so that 1.0 is the user 1."""
    places_by_type = defaultdict(list)  # a column of mixed types would be read as text
    for place, value in enumerate(values):
        places_by_type[type(value)].append(place)
    ids = np.empty(len(values), object)
    for places in places_by_type.values():
        column = to_arrow(pd.Series([values[place] for place in places]))
        origin = Origin(f"the {role}s", kept=np.array(places))
        ids[places] = _ids_of(RawColumns(origin, {role: column}, names={}), role, reading)
    return ids.tolist()


def read_id_table(
    source: Source,
    role: Literal["user", "item"],
    form: Reading,
    known: Collection[str],
    known_users: Collection[str] | None = None,
) -> dict[str, list[str]]:
    """Read the ids of a file or DataFrame, which may have none.

    Args:
        source: One id on each line, a JSON array, or a table with an id column.
        role: Whose ids they are.
        form: How the `known` ids were read.
        known: The model's ids of that role.
        known_users: If given, the user column of a table of items is read too, if there is one.

    Returns:
        Each row's id, by role. A row with an empty user has `ANONYMOUS_USER`.

    Raises:
        DataError: If the source cannot be parsed, or its id column is ambiguous.
    """
    reading = Reading(trim_ids=bool(form.trim_ids))
    reading._earlier = Reading(encoding=form.encoding)
    table = AttributeFinder(role, in_events=form.columns.names)
    finder = _IdFinder(table, known, reads_user=known_users is not None)
    try:
        raw = read_columns(source, reading, finder)
    except NoRows:
        return {role: []}
    keys = id_columns(raw, table, known)
    if len(keys) > 1:
        candidates = " and ".join(repr(raw.names[key]) for key in keys)
        raise DataError(f"{raw.origin.source}: {candidates} could each be the {role}; keep just one of them")
    id_column = replace(raw, columns={role: raw.columns[keys[0]]})
    is_empty = find_incomplete(id_column)
    ids = _ids_of(id_column.without(is_empty), role, reading).tolist()
    if known_users is not None and "user" in raw.columns:
        return {role: ids, "user": _read_users(raw.without(is_empty), reading, form, known_users)}
    if known_users is not None and finder.ignored_names:
        log.info(
            "%s applies to every user (ignored columns: %s); name a column 'user' to filter for each user.",
            raw.origin.source,
            quoted_names(finder.ignored_names),
        )
    return {role: _drop_comments(ids, known) if isinstance(source, Path) and len(raw.names) == 1 else ids}


def _read_users(raw: RawColumns, reading: Reading, form: Reading, known: Collection[str]) -> list[str]:
    raw = replace(raw, columns={"user": raw.columns["user"]})
    is_anonymous = find_incomplete(raw)
    ids = _ids_of(raw.without(is_anonymous), "user", reading)
    name = plain_name(raw.names["user"])
    is_certain = name.startswith("user") or name == plain_name(form.columns.names.get("user", ""))
    if len(ids) and not is_certain and not any(user.strip() in known for user in ids):
        raise DataError(
            f"{raw.origin.source}: the column {raw.names['user']!r} has no known user; "
            "name it 'user' if each row is for one user, or else remove it"
        )
    users = np.full(len(raw), ANONYMOUS_USER, object)
    users[~is_anonymous] = ids
    return users.tolist()


def _drop_comments(lines: list[str], known: Collection[str]) -> list[str]:
    """Drop the comments of a single column. Where ids start with "#", a comment starts with "# "."""
    marked = {line for line in lines if line.lstrip().startswith("#") and line.strip() not in known}
    if marked and any(name.startswith("#") for name in known):
        marked = {line for line in marked if line.split()[0].strip("#") == ""}
    return [line for line in lines if line not in marked]


def _ids_of(raw: RawColumns, role: str, reading: Reading) -> np.ndarray:
    index, ids = parse_ids(replace(raw, is_queries=True), role, reading)
    return ids[index]


@dataclass(frozen=True)
class _IdFinder:
    """The `ColumnFinder` that wants the only column, or those that may be the id of an attribute `table`."""

    table: AttributeFinder
    known: Collection[str]
    reads_user: bool = False
    ignored_names: list[str] = field(default_factory=list)  # set by `choose`
    subject: Subject = "id"
    min_fields = 1

    def is_header(self, names: list[str]) -> bool:
        return self.table.is_header(names) and names[0] not in self.known

    def choose(self, names: list[str]) -> dict[str, int]:
        ranks = [[0]] if len(names) == 1 else self.table.id_ranks(names)
        if not ranks:
            raise ParseError(f"needs one id on each line, or a header with a column '{self.table.subject}'")
        chosen = {f"{POSSIBLE_ID}{position}": position for rank in ranks for position in rank}
        if self.reads_user and (position := self._find_user_column(names)) is not None:
            chosen = {key: other for key, other in chosen.items() if other != position}
            if not chosen:
                raise ParseError(f"has the user column {names[position]!r}, and no item column")
            chosen["user"] = position
        self.ignored_names[:] = [name for index, name in enumerate(names) if index not in chosen.values()]
        return chosen

    def _find_user_column(self, names: list[str]) -> int | None:
        training_name = self.table.in_events.get("user")
        # In a table of items, an author describes the item.
        other_names = ["" if plain_name(name).startswith("author") else name for name in names]
        positions = best_matches("user", names, training_name) if training_name else []
        positions = positions or best_matches("user", other_names)
        if len(positions) > 1:
            candidates = " and ".join(repr(names[position]) for position in positions)
            raise ParseError(f"{candidates} could each be the user; keep just one of them")
        return positions[0] if positions else None
