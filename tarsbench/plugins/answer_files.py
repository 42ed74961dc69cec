"""A file of another library's predictions or lists, as a model that looks its answers up."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.errors import ModelError
from tarsbench.core.interactions import Entities, Interactions, Predictions, Queries, Ratings
from tarsbench.core.model import Model, Ranker, seed_of
from tarsbench.core.requests import Requests
from tarsbench.core.units import iso
from tarsbench.data.io.answers import read_answers
from tarsbench.splits.digest import compute_split_digest
from tarsbench.splits.plan import Plan

ROUNDING = 1000  # nanoseconds that a time may have lost as a float of seconds
GUARD = "'"  # our CSV files put it before an id that a spreadsheet would take for a formula


@dataclass(frozen=True, eq=False)
class AnswerFile:
    name: str
    table: pd.DataFrame  # see `read_answers`

    def select_rows(self, digest: str | None, seed: int) -> pd.DataFrame:
        """Select the rows of a split's digest and of a seed, by whichever of those columns the file has."""
        rows = self.table
        for column, value in (("split", digest), ("seed", seed)):
            if column in rows:
                rows = rows[rows[column] == value]
        return rows

    def lacks(self, what: str, rng: np.random.Generator) -> ModelError:
        return ModelError(
            f"{self.name} has no {what}. It must answer all that `tarsbench split` marks as scored, "
            f"for the same dataset, protocol and settings, and the seed {seed_of(rng)}"
        )


class PredictionFile(Model):
    file: ClassVar[AnswerFile]

    def fit(self, ratings: Ratings) -> None:
        rows = self.file.table
        self._values = rows["value"].to_numpy()
        self._times: Any = rows["time"].to_numpy() if "time" in rows else None
        self._rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row, pair in enumerate(zip(rows["user"], rows["item"], strict=True)):
            self._rows[pair].append(row)

    def update(self, ratings: Ratings) -> None:
        """Being online spares it the stand-in that answers for a batch model at the start of TOO."""

    def predict(self, queries: Queries) -> Predictions:
        users, items = queries.users.ids[queries.user], queries.items.ids[queries.item]
        times = [None] * len(queries) if queries.time is None or self._times is None else queries.time
        return Predictions(self._values[list(map(self._row_of, users, items, times))])

    def _row_of(self, user: str, item: str, time: int | None) -> int:
        spellings = product((user, GUARD + user), (item, GUARD + item))
        rows = [row for pair in spellings for row in self._rows.get(pair, [])]
        if time is not None:
            rows = [row for row in rows if abs(self._times[row] - time) <= ROUNDING]
        if not rows:
            when = "" if time is None else f" at {iso(time)}"
            raise self.file.lacks(f"prediction for the user '{user}' and the item '{item}'{when}", self.rng)
        return rows[0]


class ListFile(Ranker):
    """An item that a user's list lacks comes last."""

    file: ClassVar[AnswerFile]
    history_limit = 0

    def fit(self, events: Interactions) -> None:
        rows = self.file.table
        self._values = rows["value"].to_numpy()
        self._user_ids = events.users.ids
        self._item_ids = rows["item"].to_numpy()
        self._rows = rows.groupby("user").indices

    def score_items(self, requests: Requests) -> Array:
        items = get_indexes(self._item_ids, requests.items)
        if len(items) and items.max() < 0:
            raise self.file.lacks(f"item of the training part, such as '{requests.items.ids[0]}'", self.rng)
        scores = np.full((len(requests), requests.n_items), -np.inf)
        for row, user in zip(scores, self._user_ids[requests.user], strict=True):
            rows = self._rows.get(user, self._rows.get(GUARD + user))
            if rows is None:
                raise self.file.lacks(f"list for the user '{user}'", self.rng)
            rows = rows[items[rows] >= 0]
            row[items[rows]] = self._values[rows]
        return scores


def model_of_file(path: Path, name: str) -> type:
    """A class that holds the file's rows, so that they travel with it to any worker."""
    table, is_lists = read_answers(path)
    base = ListFile if is_lists else PredictionFile
    return type(base.__name__, (base,), {"file": AnswerFile(name, table), "search_space": {}})


def bind_file_to_plan(cls: type[PredictionFile | ListFile], plan: Plan, seed: int) -> type:
    """Create a subclass of `cls` that holds only the file's rows for `plan` and `seed`."""
    rows = cls.file.select_rows(compute_split_digest(plan), seed)
    return type(cls.__name__, (cls,), {"file": replace(cls.file, table=rows)})


def get_indexes(ids: Array | pd.Series, entities: Entities) -> Array:
    """Look up each of `ids`, with or without `GUARD`, in `entities`. An unknown id gets -1."""
    known = pd.Index(entities.ids, dtype=object)
    indexes = known.get_indexer(ids)
    return np.where(indexes >= 0, indexes, (GUARD + known).get_indexer(ids))


def encode_pairs(rows: pd.DataFrame, events: Interactions) -> Array:
    """Encode a file's rows as `user * events.n_items + item`, or as -1 where `events` lacks either id."""
    user, item = get_indexes(rows["user"], events.users), get_indexes(rows["item"], events.items)
    return np.where((user >= 0) & (item >= 0), user * events.n_items + item, -1)
