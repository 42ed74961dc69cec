"""What a saved model knows beside its own state: ids, attributes, and the ratings that it has learned."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Interactions, Ratings
from tarsbench.core.requests import Histories, Requests
from tarsbench.core.scale import Scale
from tarsbench.core.state import record
from tarsbench.data.prepare import with_attributes
from tarsbench.evaluation.rating_scores import Interest

DAMPING = 25  # imaginary average ratings that each item starts with
ITEM_BITS = 32  # a pair is one number: the user's index, and in these low bits the item's
ITEM_MASK = 2**ITEM_BITS - 1
NO_TIME = np.iinfo(np.int64).min
Events = TypeVar("Events", bound=Interactions)


@record("Known")
@dataclass(frozen=True, eq=False)
class TrainingIndex:
    """`pairs`, `values` and `times` have an entry for each learned event: by user, then as learned.

    A value of NaN stands for any rating of the pair up to that time: format 1 kept only the pairs.
    """

    users: Entities
    items: Entities
    scale: Scale | None  # None for data with no ratings, whose values are all 1
    last: int | None  # the time of the last rating
    pairs: Array
    values: Array
    times: Array
    counts: Array  # of each item's ratings
    totals: Array
    unmet_users: Entities  # those that had attributes and no event at training
    unmet_items: Entities

    @classmethod
    def of(cls, events: Interactions, unmet_users: Entities, unmet_items: Entities) -> Self:
        scale = events.scale if isinstance(events, Ratings) else None
        integers, numbers = np.zeros(0, np.int64), np.zeros(0)
        empty = cls(
            users=events.users,
            items=events.items,
            scale=scale,
            last=None,
            pairs=integers,
            values=numbers,
            times=integers,
            counts=integers,
            totals=numbers,
            unmet_users=unmet_users,
            unmet_items=unmet_items,
        )
        return empty.including(events)

    def including(self, events: Interactions) -> Self:
        """`events` must be `indexed`, and not empty."""
        room = 0, events.n_items - len(self.counts)
        pairs = np.r_[self.pairs, _pairs(events)]
        order = np.argsort(pairs >> ITEM_BITS, kind="stable")
        times = np.full(len(events), NO_TIME) if events.time is None else events.time
        last = int(times.max(initial=NO_TIME if self.last is None else self.last))
        return replace(
            self,
            users=events.users,
            items=events.items,
            last=None if last == NO_TIME else last,
            pairs=pairs[order],
            values=np.r_[self.values, _values(events)][order],
            times=np.r_[self.times, times][order],
            counts=np.pad(self.counts, room) + np.bincount(events.item, minlength=events.n_items),
            totals=np.pad(self.totals, room) + np.bincount(events.item, _values(events), events.n_items),
        )

    def has_learned(self, events: Interactions) -> Array:
        """A mask of the `indexed` ratings that were learned before. A missing time matches any."""
        new = pd.DataFrame({"pair": _pairs(events), "value": _values(events)})
        new["time"] = NO_TIME if events.time is None else events.time
        same_pair = pd.Series(self.pairs, copy=False).isin(new["pair"]).to_numpy()
        old = pd.DataFrame(
            {"pair": self.pairs[same_pair], "value": self.values[same_pair], "time": self.times[same_pair]}
        )

        def match(rows: pd.DataFrame, *keys: str) -> Array:
            return pd.MultiIndex.from_frame(new[list(keys)]).isin(pd.MultiIndex.from_frame(rows[list(keys)]))

        learned = match(old, "pair", "value", "time")
        learned |= match(old if events.time is None else old[old["time"] == NO_TIME], "pair", "value")
        pairs_only = old[old["value"].isna()]
        until = pairs_only["time"].max()
        return learned | (
            match(pairs_only, "pair") & ((new["time"] <= until) | (until == NO_TIME)).to_numpy()
        )

    @cached_property
    def user_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.users.ids)}

    @cached_property
    def item_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.items.ids)}

    @cached_property
    def catalogue(self) -> Entities:
        """The items, and after them those that have only attributes."""
        return _extended(self.items, self.item_index, self.unmet_items.ids, self.unmet_items)[1]

    @cached_property
    def catalogue_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.catalogue.ids)}

    @property
    def catalogue_counts(self) -> Array:
        return np.pad(self.counts, (0, len(self.catalogue) - len(self.counts)))

    @property
    def mean(self) -> float:
        return self.totals.sum() / self.counts.sum()

    @property
    def damped_means(self) -> Array:
        """Shape (catalogue,)."""
        totals = np.pad(self.totals, (0, len(self.catalogue) - len(self.totals)))
        return (totals + DAMPING * self.mean) / (self.catalogue_counts + DAMPING)

    @cached_property
    def events(self) -> Interactions:
        """All that was learned. An event with no time has that of the last one."""
        time = None if self.last is None else np.where(self.times == NO_TIME, self.last, self.times)
        events = Interactions(self.pairs >> ITEM_BITS, self.pairs & ITEM_MASK, time, self.users, self.items)
        return with_values(events, self.values, self.scale)

    @cached_property
    def histories(self) -> Histories:
        return Histories(self.events)

    @cached_property
    def interest(self) -> Interest:
        return Interest(self.events)

    def requests(self, users: Array, time: int | None, items: Entities) -> Requests:
        """A request for each of these users' lists, all at one time."""
        times = None if time is None else np.full(len(users), time)
        return self.histories.requests(users, times, items)

    def visitors_request(self, history: Array, time: int | None, items: Entities) -> Requests:
        """The request of a new user who has just met these items, and given each the mean rating."""
        count = len(history)
        user = np.full(count, len(self.users))
        users = Entities(np.append(self.users.ids, ""))
        times = None if time is None else np.full(count, time)
        events = Interactions(user, history, times, users, self.catalogue)
        rated = with_values(events, np.full(count, self.mean), self.scale)
        asked_at = None if time is None else np.array([time])
        return Requests(np.array([len(self.users)]), asked_at, rated, np.array([0, count]), items)

    def indexed(self, rows: Events) -> Events:
        """The same rows in the model's indexes, where unknown ids follow the known ones."""
        user, users = _extended(self.users, self.user_index, rows.users.ids, self.unmet_users)
        item, items = _extended(self.items, self.item_index, rows.items.ids, self.unmet_items)
        return replace(rows, user=user[rows.user], item=item[rows.item], users=users, items=items)

    def timed(self, rows: Events) -> Events:
        """Rows with no time get that of the last rating."""
        if rows.time is not None or self.last is None:
            return rows
        return replace(rows, time=np.full(len(rows), self.last))


def with_values(events: Interactions, values: Array, scale: Scale | None) -> Interactions:
    """The events as ratings, if there is a scale."""
    if scale is None:
        return Interactions(**vars(events))
    return Ratings(**vars(events), value=values, scale=scale)


def _values(events: Interactions) -> Array:
    return events.value if isinstance(events, Ratings) else np.ones(len(events))


def _pairs(events: Interactions) -> Array:
    return events.user << ITEM_BITS | events.item


def _extended(table: Entities, index: dict[str, int], ids: Array, unmet: Entities) -> tuple[Array, Entities]:
    places = np.array([index.get(name, -1) for name in ids], np.int64)
    new = places < 0
    places[new] = len(table) + np.arange(new.sum())
    added = with_attributes(Entities(ids[new]), unmet).attributes
    blank = np.full(new.sum(), "", object)
    attributes = {name: np.r_[column, added.get(name, blank)] for name, column in table.attributes.items()}
    return places, Entities(np.r_[table.ids, ids[new]], attributes)
