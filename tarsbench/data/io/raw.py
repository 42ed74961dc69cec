"""What the steps of reading hand to each other, and the way back from a row to its line."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Protocol, Self, SupportsInt, TypeAlias

import numpy as np
import pyarrow as pa

from tarsbench.core.errors import DataError
from tarsbench.core.interactions import Entities, Queries

# What was found or counted while reading, such as "delimiter" or "dropped_unrated". `data show` prints it.
Facts: TypeAlias = dict[str, Any]
Subject: TypeAlias = Literal["event", "user", "item", "id"]  # what a table has a row for


class ParseError(DataError):
    """A fault found by code that does not know the file's name. `place` is such as "line 3"."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place = place

    def in_source(self, source: str) -> DataError:
        """The error for the user, which names the file."""
        where = f"{source}, {self.place}" if self.place else source
        return DataError(f"{where}: {self.cause}")


class ColumnFinder(Protocol):
    """Tells a format's parser which columns are wanted."""

    @property
    def subject(self) -> Subject:
        """Whether the table is one of events, or of users' or items' attributes."""

    @property
    def min_fields(self) -> int:
        """The fewest fields that a row can have."""

    def is_header(self, names: list[str]) -> bool:
        """Whether a row of text names the wanted columns."""

    def choose(self, names: list[str]) -> dict[str, int]:
        """The position of each wanted column, by role. Raises `ParseError` if one is missing."""


def _row_number(position: int) -> str:
    return f"row {position + 1}"


@dataclass(frozen=True, eq=False)
class Origin:
    """Where rows came from. It may hold the whole file in memory, so it is not kept once they are checked."""

    source: str  # the file's name, as messages give it
    place_of: Callable[[int], str] = _row_number  # from a position in the source to, say, "line 3"
    kept: np.ndarray | None = None  # (rows,) each row's position in the source, once some are dropped
    encoding: str | None = None  # None for ASCII, which reads alike in all, and for what is not text
    following: "tuple[int, Origin] | None" = None  # the first row that is from another source, and that one

    def position(self, rows: Any) -> Any:
        """Where `rows` stood, from 0, before any row was dropped."""
        return rows if self.kept is None else self.kept[rows]

    def followed_by(self, other: "Origin", count: int) -> Self:
        """The origin of this one's `count` rows, and below them the rows of `other`."""
        return replace(self, following=(count, other))

    def error(self, row: SupportsInt, cause: str) -> DataError:
        """An error that names the source, and the line or record of `row`."""
        row = int(row)
        if self.following:
            count, other = self.following
            if row >= count:
                return other.error(row - count, cause)
        place = self.place_of(int(self.position(row)))
        return ParseError(cause, place).in_source(self.source)


@dataclass
class RawColumns:
    """The wanted columns of a file, with their values as the file has them."""

    origin: Origin
    columns: dict[str, pa.ChunkedArray]  # by role
    names: dict[str, str]  # what the file calls each, by role
    facts: Facts = field(default_factory=dict)
    is_queries: bool = False  # each of which needs an answer, so that none may be dropped
    # Every column that was read from a table of events, by name and in file order, with dropped rows too.
    source_columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    # The ids in the dataset's other files, by role. Null markers are recognised only for these roles.
    known_ids: Mapping[str, Collection[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def error(self, row: SupportsInt, cause: str) -> DataError:
        return self.origin.error(row, cause)

    def get_source_column(self, name: str) -> pa.ChunkedArray:
        """Return one of `source_columns` without the dropped rows."""
        column = self.source_columns[name]
        return column if self.origin.kept is None else column.take(self.origin.kept)

    def select_column(self, role: str, name: str) -> None:
        """Assign one of `source_columns` to `role`."""
        if self.names.get(role) != name:
            self.columns[role] = self.get_source_column(name)
            self.names[role] = name

    def without(self, dropped: np.ndarray) -> Self:
        """The columns without the rows of the mask `dropped`. Errors still name the right lines."""
        rows = np.flatnonzero(~dropped)
        columns = {role: column.take(rows) for role, column in self.columns.items()}
        origin = replace(self.origin, kept=self.origin.position(rows))
        return replace(self, origin=origin, columns=columns)


class RawRatings(NamedTuple):
    """A file's ratings before any preparation. They have no scale yet."""

    queries: Queries
    value: np.ndarray  # (rows,)
    facts: Facts
    origin: Origin
    is_rated: bool = True  # if not, the file has only interactions, and each value is 1
    described: dict[str, Entities] | None = None  # a named dataset's attribute tables, by role
    unused_columns: dict[str, pa.ChunkedArray] | None = None  # those that were read and have no role, by name

    def error(self, row: SupportsInt, cause: str) -> DataError:
        """An error that names the file and the line of `row`, an index into `value`."""
        return self.origin.error(row, cause)


def lacks_header(facts: Facts) -> bool:
    """Whether the source is delimited text with no header. Other formats always name their columns."""
    return facts.get("header") is False
