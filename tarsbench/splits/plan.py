"""A plan: the rows in the order that a model meets them, and what is done with each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions, Ratings
from tarsbench.core.requests import Horizon


@dataclass(frozen=True, eq=False)
class Plan:
    """Whatever the split, a model has only ever learned a prefix of `events`.

    Their indexes follow first appearance, so a prefix tells nothing of later users and items.
    """

    events: Interactions
    score_from: int  # the rows before it are only learned
    fit_points: tuple[int, ...]  # a model is fitted afresh on the rows before each, unless it learns online
    tuning_stop: int  # a search for parameters may see the rows before it
    validation: Callable[["Plan"], "Plan"]  # its split's rule for cutting validation rows from those
    online: bool = False  # whether a row may be learned once it has been answered
    ties_together: bool = False  # whether rows with one timestamp form a group, and may not see each other
    scores_cold: bool = False  # whether rows with a new user or item are scored
    horizon: Horizon = "future"  # which of a user's events a list is for
    sampled: Array | None = None  # a mask of the only rows that may be scored
    cut_shift: int = 0  # the number of tied rows by which `score_from` precedes the requested cut

    @property
    def ratings(self) -> Ratings:
        """The events, for a question that needs their ratings."""
        assert isinstance(self.events, Ratings)
        return self.events

    @cached_property
    def items_before(self) -> Array:
        """For each number of first rows, how many items they hold."""
        return np.r_[0, np.maximum.accumulate(self.events.item) + 1]

    @cached_property
    def starts(self) -> Array:
        """The first row of each group."""
        time = self.events.time
        if time is None or not self.ties_together or not len(time):
            return np.arange(len(self.events))
        return np.flatnonzero(np.r_[True, time[1:] != time[:-1]])

    def group_start(self, rows: Array | int) -> Array:
        """The first row of the group of each of `rows`."""
        if not self.ties_together or not len(self.events):
            return np.asarray(rows)
        return self.starts[np.searchsorted(self.starts, rows, "right") - 1]

    @cached_property
    def visible(self) -> Array:
        """For each row, how many of the first rows a model may have learned before it answers."""
        if self.online:
            return self.group_start(np.arange(len(self.events)))
        return np.full(len(self.events), self.score_from)

    @cached_property
    def scored(self) -> Array:
        """The numbers of the rows whose answers count."""
        keep = np.arange(len(self.events)) >= self.score_from
        if self.sampled is not None:
            keep &= self.sampled[: len(keep)]
        if not self.scores_cold:
            for index in (self.events.user, self.events.item):
                highest_in_prefix = np.r_[-1, np.maximum.accumulate(index)]
                keep &= index <= highest_in_prefix[self.visible]
        return np.flatnonzero(keep)

    def history_lengths(self, side: Literal["user", "item"]) -> Array:
        """For each row, how many visible rows its user or item has."""
        index = getattr(self.events, side)
        if not self.online:
            return np.bincount(index[: self.score_from], minlength=index.max() + 1)[index]
        order = np.argsort(index, kind="stable")  # searches are several times faster in order
        lengths = np.empty(len(index), np.int64)
        lengths[order] = self.count_before(side, index[order], self.visible[order])
        return lengths

    def count_before(self, side: Literal["user", "item"], owners: Array, stops: Array) -> Array:
        """How many rows each of these users or items has before the row in `stops`."""
        count = len(self.events)
        # Sorted keys of (owner, row) put each owner's rows together, so two searches count them.
        keys = np.sort(getattr(self.events, side) * count + np.arange(count))
        firsts = owners.astype(np.int64) * count
        return np.searchsorted(keys, firsts + stops) - np.searchsorted(keys, firsts)

    @property
    def lists_at_own_time(self) -> bool:
        """Whether a list is for its event's time. One for all of a user's future, or gaps, is not."""
        return self.horizon in ("event", "moment")

    def list_times(self, rows: Array) -> Array | None:
        """The time of the list of each of `rows`: its own or, for many events, the last learned one."""
        time = self.events.time
        if time is None:
            return None
        if self.lists_at_own_time:
            return time[rows]
        return np.full(len(rows), time[: self.score_from].max(initial=time.min()))

    def before(self, stop: int) -> Self:
        """The same plan without the rows from `stop` on."""
        return replace(self, events=self.events[:stop])

    def with_fit_points(self, rows: Array | list[int]) -> Self:
        """Each point moves back to the start of its group. One with no row before it is left out."""
        points = np.unique(self.group_start(np.array(rows, np.int64)))
        return replace(self, fit_points=tuple(points[points > 0].tolist()))

    def cut_at(self, row: int) -> Self:
        """The plan that trains on the rows before the group of `row`, and scores the rest."""
        cut = int(self.group_start(row))
        return replace(self, score_from=cut, tuning_stop=cut, cut_shift=row - cut).with_fit_points([cut])
