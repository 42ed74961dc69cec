"""The data that models are shown, and their answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.scale import Scale
from tarsbench.core.units import to_seconds

Selection = slice | Array  # of rows: a slice, their numbers or a mask


@dataclass(frozen=True, eq=False)
class Entities:
    """A table of users or of items. Row k of `ids` and of each attribute is the text for index k.

    An attribute that is missing is "".
    """

    ids: Array
    attributes: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Selection) -> "Entities":
        return self.map(lambda column: column[rows])

    def read_only(self) -> "Entities":
        return self.map(_read_only)

    def map(self, change: Callable[[Array], Array]) -> "Entities":
        """A table with `change` applied to each column."""
        return Entities(change(self.ids), {name: change(column) for name, column in self.attributes.items()})


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Who met which item, and when: read-only NumPy columns with a row for each event.

    Attributes:
        user, item: Indexes into `users` and `items`, from 0 in order of first appearance.
        time: Nanoseconds since 1970 in UTC, or None if the data has no time.
        users, items: Their `ids` and `attributes`.

    It is sliced like an array, as in `events[:100]` or `events[events.user == 3]`.
    """

    user: Array
    item: Array
    time: Array | None
    users: Entities
    items: Entities

    def __post_init__(self) -> None:
        for name, column in self._columns().items():
            column = np.ascontiguousarray(column, np.float64 if name == "value" else np.int64)
            object.__setattr__(self, name, _read_only(column))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows, {self.n_users:,} users, {self.n_items:,} items>"

    def __getitem__(self, rows: Selection) -> Self:
        """Some rows. The tables end at the last user and item in them, so that later ones stay hidden."""
        columns: dict[str, Any] = {name: column[rows] for name, column in self._columns().items()}
        users = self.users[: columns["user"].max(initial=-1) + 1]
        items = self.items[: columns["item"].max(initial=-1) + 1]
        return replace(self, **columns, users=users, items=items)

    @property
    def n_users(self) -> int:
        return len(self.users)

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def seconds(self) -> Array:
        """Time as float64 seconds since 1970; zeros where there is no time."""
        if self.time is None:
            return np.zeros(len(self))
        return to_seconds(self.time)

    @property
    def queries(self) -> "Queries":
        """The same rows as questions, with nothing that answers them."""
        return Queries(self.user, self.item, self.time, self.users, self.items)

    def copy(self, tables: bool = True) -> Self:
        """Rows that share no memory with these. Without `tables`, the tables are only made read-only."""
        columns: dict[str, Any] = {name: column.copy() for name, column in self._columns().items()}
        change = np.copy if tables else _read_only
        return replace(self, **columns, users=self.users.map(change), items=self.items.map(change))

    def time_order(self) -> Array:
        """The numbers of the rows from the earliest to the latest. Tied rows keep their order."""
        if self.time is None:
            return np.arange(len(self))
        return np.argsort(self.time, kind="stable")

    def in_time_order(self) -> Self:
        """The rows in `time_order`."""
        if self.time is None or (self.time[1:] >= self.time[:-1]).all():
            return self
        return self[self.time_order()]

    def renumbered(self) -> Self:
        """The same rows with indexes in order of first appearance, and no unused index."""
        user, users = _renumber(self.user, self.users)
        item, items = _renumber(self.item, self.items)
        return replace(self, user=user, item=item, users=users, items=items)

    def _columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if isinstance(column, np.ndarray)}


@dataclass(frozen=True, eq=False, repr=False)
class Queries(Interactions):
    """The ratings to predict. An index that the model has not been shown is a new user or item."""


@dataclass(frozen=True, eq=False, repr=False)
class Ratings(Interactions):
    """Interactions with a rating each.

    Attributes:
        value: The ratings, as float64.
        scale: Their `low` and `high` ends, and their `levels`.
    """

    value: Array
    scale: Scale

    @property
    def stars(self) -> Array:
        """The values on the common scale of `Scale.to_stars`."""
        return self.scale.to_stars(self.value)


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's answer to some queries.

    Attributes:
        mean: The predicted ratings, with shape (queries,).
        probabilities: The probability of each of the scale's levels, with shape (queries, levels); or None.
    """

    mean: Array
    probabilities: Array | None = None

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, rows: Selection) -> "Predictions":
        return Predictions(self.mean[rows], None if self.probabilities is None else self.probabilities[rows])

    @staticmethod
    def of(answer: Any) -> "Predictions":
        """`answer` itself, or bare numbers as their means."""
        return answer if isinstance(answer, Predictions) else Predictions(np.array(answer, np.float64))

    @staticmethod
    def join(parts: Sequence["Predictions"]) -> "Predictions":
        """One part after another. There are probabilities only if every part has them."""
        mean = np.concatenate([part.mean for part in parts])
        tables = [part.probabilities for part in parts if part.probabilities is not None]
        return Predictions(mean, np.concatenate(tables) if len(tables) == len(parts) else None)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def _renumber(index: Array, table: Entities) -> tuple[Array, Entities]:
    never = len(index)
    first_row = np.full(len(table), never)
    np.minimum.at(first_row, index, np.arange(len(index)))
    order = np.argsort(first_row)
    used = order[: (first_row < never).sum()]
    return np.argsort(order)[index], table[used]
