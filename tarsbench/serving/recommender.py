"""A trained model with all that it needs to answer in the users' own ids."""

import logging
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from tarsbench.core.errors import ConfigError, DataError, ModelError, NoRows, unknown
from tarsbench.core.model import call_text, check_predictions, model_rng
from tarsbench.core.moments import moment, nanoseconds
from tarsbench.core.requests import Horizon
from tarsbench.core.state import State
from tarsbench.core.ties import Ties, sort_by_time
from tarsbench.core.traits import traits_of
from tarsbench.data.account import DROPPED, counted, describe_counts
from tarsbench.data.form import reading_like
from tarsbench.data.io.columns import how_to_name
from tarsbench.data.io.id_lists import ANONYMOUS_USER, read_ids
from tarsbench.data.io.reader import Source, read_queries
from tarsbench.data.prepare import first_occurrences
from tarsbench.data.spec import Reading
from tarsbench.evaluation.lists import By
from tarsbench.plugins.reference import ModelRef
from tarsbench.serving.candidates import select_candidates
from tarsbench.serving.file import Saved, check_target, locked, write_model
from tarsbench.serving.given_ids import listed_users, point_out, visitors_items
from tarsbench.serving.later_files import (
    TABLE_SETTINGS,
    check_id_spelling,
    read_later_ratings,
    with_later_tables,
)
from tarsbench.serving.lists import HORIZONS, ListMaker, score_items
from tarsbench.serving.training_index import TrainingIndex, with_values

log = logging.getLogger(__name__)
KEEP = (
    "All that it learns must be arrays, numbers, text, lists, dicts or networks in its own public attributes"
)


class Update(NamedTuple):
    """How many rows an update learned, and how many it dropped as repeats."""

    learned: int
    repeated: int


@dataclass(repr=False)
class Recommender:
    """A trained model that answers in the dataset's own ids. `train` and `load` make one.

    Attributes:
        model: The fitted model itself, which works on indexes.
        params: Its parameters, with the defaults.
        horizon: The default of `recommend`: that of the `tuned` run, or else "future".
        ties: The order in which `update` learns rows with equal timestamps.
    """

    ref: ModelRef
    params: dict[str, Any]
    model: Any
    known: TrainingIndex
    form: Reading
    seen: str  # whether a list holds the user's own items: exclude or include
    horizon: Horizon = "future"
    ties: Ties = "sequential"

    def __repr__(self) -> str:
        sizes = {"users": len(self.known.users), "items": len(self.known.items)}
        return call_text("Recommender", {"model": self.ref.name, **sizes})

    def predict(self, queries: str | Source, **reading: Any) -> pd.DataFrame:
        """Predict ratings.

        Args:
            queries: A file or a DataFrame, with columns for user, item and, optionally, time.
            **reading: A dataset's settings, where `queries` is not in the form of the training data.

        Returns:
            The columns `user`, `item`, `time` and `prediction`, with a row for each query.
        """
        if self.known.scale is None or not traits_of(self.model).rates:
            raise ConfigError(f"{self.ref.name} only ranks, so it predicts no rating; use recommend")
        source, options = _source(queries), reading_like(self.form, {"time_zone": self._zone} | reading)
        asked = read_queries(source, options)
        source_name = str(source) if isinstance(source, Path) else "the DataFrame"
        check_id_spelling(self.known, asked, source_name, reading, options.trim_ids)
        indexed = self.known.timed(self.known.indexed(asked))
        if asked.time is None and self._needs_time:
            log.warning("The queries have no time, so the time of the last known rating is used.")
        new = (indexed.user >= len(self.known.users)) | (indexed.item >= len(self.known.items))
        if new.any():
            log.warning(
                "%d of %d queries name a user or item that the model has not met.", new.sum(), len(new)
            )
        time = None if indexed.time is None else pd.to_datetime(indexed.time, unit="ns", utc=True)
        columns = {"user": asked.users.ids[asked.user], "item": asked.items.ids[asked.item], "time": time}
        scale = self.known.scale
        predicted = check_predictions(self.model.predict(indexed), len(indexed), scale).mean
        return pd.DataFrame(columns | {"prediction": predicted.clip(scale.low, scale.high)})

    @property
    def users(self) -> list[str]:
        """The ids of all the users whom the model has met, in that order."""
        return self.known.users.ids.tolist()

    def knows(self, user: object) -> bool:
        """Whether the model has learned a rating of this user."""
        return read_ids([user], "user", self.form)[0] in self.known.user_index

    def recommend(
        self,
        user: Any = None,
        at: str | date | None = None,
        k: int = 10,
        min_ratings: int = 1,
        by: By | None = None,
        *,
        history: Any = None,
        only: Any = None,
        exclude: Any = None,
        horizon: Horizon | None = None,
    ) -> pd.DataFrame:
        """The best items for a user: of those that the user has not met, unless `seen` is include.

        Args:
            user: An id, or several: a list such as `users`, or a DataFrame or the `Path` of a file.
            at: A date such as "2021-03-13". By default, the time of the last known rating.
            k: How many items a user gets.
            min_ratings: Items with fewer ratings are left out. 0 lets in those that have only attributes.
            by: How a rating model orders the list. "interest", the default, weighs the predicted rating with
                how likely the user is to pick the item at all. "rating" takes the predicted rating alone.
            history: In place of `user`, the items of a visitor whom the model has not met, the latest last.
            only, exclude: The only items to offer, and those not to: a list of ids, a DataFrame or a file.
                A table with a user column, (user, item) pairs or a dict of lists apply to each user apart.
            horizon: What the list is for: the user's next "event", the next "moment", such as a basket, or
                all of the user's "future". By default the model's, with "moment" for a visitor's "future".

        Returns:
            The columns `rank`, `item`, `prediction`, `title` and `genres`, after `user` for several users.
            A ranker's `prediction` is its score.
        """
        if (user is None) == (history is None):
            raise ConfigError("give `user` or `history`, and not both; the attribute `users` lists everyone")
        if k < 1:
            raise ConfigError("k must be at least 1")
        if horizon is None:
            horizon = "moment" if history is not None and self.horizon == "future" else self.horizon
        if horizon not in HORIZONS:
            raise ConfigError(f"horizon: {unknown('horizon', horizon, HORIZONS)}")
        users = listed_users(self.known, self.form, user) if history is None else [ANONYMOUS_USER]
        candidates = select_candidates(
            self.known, self.form, users, min_ratings, _source(only), _source(exclude)
        )
        maker = ListMaker(
            self.model, self.known, candidates, self._time(at), k, self._order(by), self.seen, horizon
        )
        if history is not None:
            return maker.for_visitor(visitors_items(self.known, self.form, history)).drop(columns="user")
        lists = maker.for_users(users)
        if not (isinstance(user, Path) or pd.api.types.is_list_like(user)):
            return lists.drop(columns="user")
        point_out(
            sorted(set(users) - set(lists.user.unique())),
            "No item is left to recommend to the user '{id}'.",
            "No item is left to recommend to {count} users, such as '{id}'.",
        )
        return lists

    def update(self, ratings: str | Source, *, allow_time_gap: bool = False, **settings: Any) -> Update:
        """Let an online model learn further ratings, in time order.

        Args:
            ratings: A file or a DataFrame. The rows that the model has already learned are dropped.
            allow_time_gap: Accept rows whose time is far beyond the rest of the data.
            **settings: A dataset's settings, where `ratings` is not in the form of the training data.
                `items` and `users` name newer tables of attributes.

        Returns:
            How many rows were `learned`, and how many were `repeated`.
        """
        if not traits_of(self.model).learns_online:
            raise ConfigError(f"{self.ref.name} learns in batch only; train it again")
        tables = {key: settings.pop(key) for key in TABLE_SETTINGS & settings.keys()}
        before = with_later_tables(self.known, self.form, tables)
        try:
            rows = read_later_ratings(before, self.form, _source(ratings), settings, allow_time_gap)
        except NoRows as error:
            log.warning("%s, so nothing is learned.", error)
            self.known = before
            return Update(0, 0)
        if rows.queries.time is None and self._needs_time:
            raise DataError(f"{self.ref.name} needs ratings with a time; {how_to_name('time')}")
        self.known = before

        given = with_values(rows.queries, rows.value, before.scale)
        is_new = first_occurrences(rows.queries, rows.value) & ~before.has_learned(before.indexed(given))
        done = Update(int(is_new.sum()), int((~is_new).sum()))
        if done.learned:
            new = before.timed(before.indexed(sort_by_time(given[is_new], self.ties).renumbered()))
            self.model.update(new)
            self.known = before.including(new)
        facts = rows.facts | {"dropped_repeats": done.repeated}
        log.log(
            logging.WARNING if any(map(facts.get, DROPPED)) else logging.INFO,
            "Learned %s, with %s and %s.",
            describe_counts(done.learned, facts, "row").removesuffix(" read"),
            counted(len(self.known.users) - len(before.users), "new user"),
            counted(len(self.known.items) - len(before.items), "new item"),
        )
        return done

    def save(self, path: str | Path) -> None:
        """Write the model to a file, which must be new or hold a saved model."""
        path = Path(path).expanduser()
        check_target(path)
        with locked(path):
            write_model(path, self.saved())

    def saved(self) -> Saved:
        state = self.checked_state()
        return Saved(
            self.ref.name, self.params, self.seen, self.horizon, self.ties, self.form, self.known, state
        )

    def checked_state(self) -> State:
        """The model's state. It raises if that cannot be saved, or would not give the model back."""
        state = self.model.state()
        if self.ref.code is not None:
            self._check_restores(state)
        return state

    def sample_scores(self, model: Any) -> np.ndarray:
        """A model's scores for the first and the last user. It raises if they are not finite."""
        requests = self.known.requests(
            np.array([0, len(self.known.users) - 1]), self.known.last, self.known.items
        )
        return score_items(model, self.known, requests, "rating")[0]

    def _check_restores(self, state: State) -> None:
        """A user's model may keep something where `state` does not look."""
        copy = self.ref.afresh().create(model_rng(0), self.params, self.seen)
        try:
            copy.restore(state)
            restored = self.sample_scores(copy)
        except Exception as error:
            raise ModelError(
                f"cannot save {self.ref.name}: restored, it fails with {error!r}. {KEEP}"
            ) from None
        original = self.sample_scores(self.model)
        is_repeatable = np.allclose(original, self.sample_scores(self.model))
        if is_repeatable and not np.allclose(original, restored):
            raise ModelError(f"cannot save {self.ref.name}: restored, it would predict otherwise. {KEEP}")

    @cached_property
    def _needs_time(self) -> bool:
        return self.ref.traits(self.params).needs_time

    @property
    def _zone(self) -> str:
        """The zone of a query's date that names none: the model's calendar, if it has one."""
        return self.params.get("time_zone") or self.form.time_zone

    def _order(self, by: By | None) -> By:
        if by is not None and by not in get_args(By):
            raise ConfigError(f"by: {unknown('order', by, get_args(By))}")
        if traits_of(self.model).ranks:
            if by == "rating":
                raise ConfigError(f"{self.ref.name} has an order of its own, so it cannot list by rating")
        elif by is None:
            log.info("The list is ordered by interest; --by rating orders it by the predicted rating alone.")
        return by or "interest"

    def _time(self, at: str | date | None) -> int | None:
        if at is None:
            return self.known.last
        try:
            return int(np.int64(nanoseconds(moment(at), self._zone)))
        except ValueError as error:
            raise ConfigError(f"at: {error}") from None
        except OverflowError:
            raise ConfigError("at: is outside the years 1679 to 2261") from None


def _source(source: Any) -> Any:
    """Text names a file."""
    return Path(source).expanduser() if isinstance(source, str) else source
