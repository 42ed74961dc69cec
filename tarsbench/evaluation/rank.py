"""The question of ranking."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.answers import Rankings
from tarsbench.core.model import Learner, check_scores
from tarsbench.core.requests import SCORES_AT_ONCE, Histories, HistoryFilter, Requests, even_batch_size
from tarsbench.core.threads import in_ranges
from tarsbench.core.top_k import top_k
from tarsbench.core.traits import traits_of
from tarsbench.evaluation.filtered_histories import FilteredHistories
from tarsbench.evaluation.lists import By, RankRules, make_lists
from tarsbench.evaluation.question import Question
from tarsbench.evaluation.ranks import fill_catalogue, fill_ranks, fill_tie_orders, hide_items
from tarsbench.evaluation.rating_scores import Interest, scores_by_rating
from tarsbench.models.counts import Popular
from tarsbench.splits.plan import Plan

HISTORY_AT_ONCE = 1_000_000  # rows
LEAST_COMPARISONS = 10_000_000  # of scores: about a millisecond's work, which is worth a thread
LIST_COST = 8  # to copy a list's scores and find its top takes about as long as to rank this many events
STALE_SHARE = 0.01  # how far behind a stream the table of `by: interest` may be
TIES_KEY = 2  # sets the tie order's generator apart from the split's and the models'


class Rank(Question):
    """Where does this event's item stand in the user's list of the whole catalogue?

    `length` is how much of each list to keep, and `by` how a rating model orders it.
    """

    def __init__(
        self,
        plan: Plan,
        seed: int,
        rules: RankRules,
        length: int = 0,
        by: By = "rating",
    ) -> None:
        self.lists = make_lists(plan, rules)
        super().__init__(plan, self.lists.rows)
        self.rules = rules
        self.by = by
        self.ranks = np.zeros(len(self.rows), np.int32)
        self.top = np.zeros((len(self.lists), length), np.int32)

        events, first_row = plan.events, self.lists.first_row
        self.histories = Histories(events if plan.online else events[: plan.score_from])
        self.history_items = events.item[self.histories.rows].astype(np.uint32)
        self.by_list = np.argsort(self.lists.list_of, kind="stable")  # the ranked events
        self.list_starts = np.r_[0, np.cumsum(np.bincount(self.lists.list_of))]
        self.interest: tuple[int, Interest] | None = None  # with the number of rows that it knows
        self.filtered: FilteredHistories | None = None  # for the latest model's filter

        # These have an entry for each list.
        self.users = events.user[first_row]
        self.times = plan.list_times(first_row)
        self.visible = plan.visible[first_row]
        self.lengths = plan.history_lengths("user")[first_row]
        self.catalogue = plan.items_before[self.visible]
        # Drawn by row or by user, so that no later row changes a list's order of equal scores.
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(TIES_KEY,)))
        owners = first_row if plan.online else self.users
        self.keys = (rng.random(owners.max(initial=0) + 1) * 2**32).astype(np.uint32)[owners]

    def ask(self, model: Learner, part: slice, learned: int) -> None:
        traits = traits_of(model)
        lists = part if self.plan.online else slice(None)
        # In a stream, a later request's history would tell a user's model an earlier one's answer.
        apart = traits.is_users_own or self.by == "interest"
        histories = self._filter_histories(model)
        for batch in self._batches(lists, histories.lengths, apart):
            requests = self._requests(batch, self.plan.items_before[learned], histories)
            self._keep(batch, self._scores(model, requests, batch))

    def stand_in(self, part: slice) -> None:
        """The items with the most earlier events."""
        model = Popular()
        model.fit(self.plan.events[:0])
        self._stream(model, part)

    def can_stream(self, model: Learner) -> bool:
        return traits_of(model).streams_scores

    def stream(self, model: Learner) -> None:
        self._stream(model, slice(None))

    def answers(self) -> Rankings:
        return Rankings(self.ranks, self.top)

    def _stream(self, model: Any, lists: slice) -> None:
        learned = 0
        histories = self._filter_histories(model)
        for batch in self._batches(lists, histories.lengths):
            visible = self.visible[batch]
            requests = self._requests(batch, self.catalogue[batch][-1], histories)
            scores = model.score_stream(self.plan.events[learned : visible[-1]], requests, visible - learned)
            self._keep(batch, check_scores(scores, requests))
            learned = visible[-1]

    def _filter_histories(self, model: Any) -> FilteredHistories:
        traits = traits_of(model)
        if not traits.ranks:
            uses_history = self.by == "interest"
            history_filter = HistoryFilter(distinct=self.plan.online) if uses_history else HistoryFilter(0)
        elif self.plan.online and traits.filters_history and traits.history_limit is None:
            history_filter = model.get_history_filter()
        else:
            history_filter = HistoryFilter(traits.history_limit)
        if self.filtered is None or self.filtered.filter != history_filter:
            self.filtered = FilteredHistories(self.histories, self.users, self.lengths, history_filter)
        return self.filtered

    def _batches(self, lists: slice, lengths: Array, apart: bool = False) -> Iterator[slice]:
        """Consecutive lists that fit in memory. With `apart`, they also share their visible rows."""
        start, stop, _ = lists.indices(len(self.lists))
        most = even_batch_size(stop - start, SCORES_AT_ONCE // max(self.catalogue[stop - 1], 1))
        while start < stop:
            end = min(start + most, stop)
            if apart:
                end = start + int(np.searchsorted(self.visible[start:end], self.visible[start], "right"))
            end = start + max(int(np.searchsorted(np.cumsum(lengths[start:end]), HISTORY_AT_ONCE)), 1)
            yield slice(start, end)
            start = end

    def _requests(self, batch: slice, n_items: int, histories: FilteredHistories) -> Requests:
        times = None if self.times is None else self.times[batch]
        return histories.build_requests(batch, times, self.plan.events.items[:n_items], self.plan.horizon)

    def _scores(self, model: Any, requests: Requests, batch: slice) -> Array:
        if traits_of(model).ranks:
            return check_scores(model.score_items(requests), requests)
        ratings = self.plan.ratings
        predicted = scores_by_rating(model, requests, ratings.users, ratings.scale)
        if self.by == "rating":
            return predicted
        visible = int(self.visible[batch.start])
        if self.plan.online:  # a new table for each event would cost more than all the rest
            visible = _rounded_down(visible)
        if self.interest is None or self.interest[0] != visible:
            self.interest = visible, Interest(ratings[:visible])
        return self.interest[1].scores(model, requests, predicted, ratings.scale)

    def _keep(self, batch: slice, scores: Array) -> None:
        def keep(first: int, stop: int) -> None:
            if first < stop:
                self._keep_lists(slice(batch.start + first, batch.start + stop), scores[first:stop])

        if len(scores) == 1:  # as in a stream, where even to weigh the work would show
            self._keep_lists(batch, scores)
            return
        n_events = np.diff(self.list_starts[batch.start : batch.stop + 1])
        in_ranges(keep, (n_events + LIST_COST) * scores.shape[1], LEAST_COMPARISONS)

    def _keep_lists(self, batch: slice, scores: Array) -> None:
        scores = self._of_catalogue(batch, scores)
        events = self.by_list[self.list_starts[batch.start] : self.list_starts[batch.stop]]
        items = self.plan.events.item[self.rows[events]]
        is_known = items < self.catalogue[self.lists.list_of[events]]  # a new item's rank stays 0
        events, items = events[is_known], items[is_known]
        keys = self.keys[batch]
        ranks = np.empty(len(events), np.int32)
        fill_ranks(ranks, scores, keys, self.lists.list_of[events] - batch.start, items)
        self.ranks[events] = ranks
        if length := self.top.shape[1]:
            self.top[batch] = top_k(scores, length, lambda row, item: _tie_orders(keys[row], item))

    def _of_catalogue(self, batch: slice, scores: Array) -> Array:
        """The model's scores with -inf for what is in no list. Items that it has not met come last."""
        catalogue = self.catalogue[batch]
        whole = np.empty((len(scores), catalogue[-1]), scores.dtype)
        fill_catalogue(whole, np.ascontiguousarray(scores), catalogue, np.finfo(scores.dtype).min)
        if self.rules.seen == "exclude":
            firsts = self.histories.first.take(self.users[batch], mode="clip")
            hide_items(whole, self.history_items, firsts, self.lengths[batch])
        return whole


def _tie_orders(keys: Array, items: Array) -> Array:
    orders = np.empty(len(items), np.uint32)
    fill_tie_orders(orders, keys, items)
    return orders


def _rounded_down(count: int) -> int:
    """`count`, or less by at most `STALE_SHARE`, in steps that depend on nothing else."""
    step = 1 << max(int(count * STALE_SHARE).bit_length() - 1, 0)
    return count // step * step
