"""What really happened in a plan's scored rows, for the metrics."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.answers import Answers
from tarsbench.evaluation.lists import Lists, RankRules, make_lists
from tarsbench.metrics.base import Grouping, Metric, ScoredRows, Totals, group_rows
from tarsbench.metrics.periods import Periods
from tarsbench.metrics.ranking import ScoredLists
from tarsbench.splits.plan import Plan


class Scorer:
    """Computes any metric of any model's answers on one plan.

    Sums can be grouped only with `users`, which numbers the plan's users as other plans do.
    With `periods`, they are also grouped by date.
    """

    def __init__(
        self, plan: Plan, rules: RankRules, users: Grouping | None = None, periods: Periods | None = None
    ) -> None:
        self.plan = plan
        self.rules = rules
        self.users = users
        self.periods = periods

    @cached_property
    def lists(self) -> Lists:
        return make_lists(self.plan, self.rules)

    def totals(self, metric: Metric, answers: Answers, grouped: bool = False) -> Totals | None:
        """None where the answers lack what the metric needs."""
        truth: Any
        own: Any
        if metric.of_lists:
            if answers.rankings is None or not len(self.lists):
                return None
            truth, own = self._scored_lists, answers.rankings
        else:
            predictions = answers.predictions
            if predictions is None or (metric.needs_probabilities and predictions.probabilities is None):
                return None
            truth, own = self._scored_rows, predictions
        return metric.totals(truth if grouped else truth.ungrouped(), own)

    def value(self, metric: Metric, answers: Answers) -> float | None:
        totals = self.totals(metric, answers)
        return None if totals is None else float(metric.value(totals.overall))

    @cached_property
    def _scored_rows(self) -> ScoredRows:
        ratings, rows = self.plan.ratings, self.plan.scored
        groupings = self._groupings(rows, by_item=True, by_date=True)
        return ScoredRows(ratings.value[rows], ratings.scale, lambda: ratings[rows], groupings=groupings)

    @cached_property
    def _scored_lists(self) -> ScoredLists:
        plan, lists = self.plan, self.lists
        pairs = lists.list_of * plan.events.n_items + plan.events.item[lists.rows]
        _, relevant = np.unique(pairs, return_index=True)
        return ScoredLists(
            groupings=self._groupings(lists.first_row, by_item=plan.online, by_date=plan.lists_at_own_time),
            count=len(lists),
            user=plan.events.user[lists.first_row],
            users=plan.events.users,
            items=plan.events.items,
            relevant=relevant,
            list_of=lists.list_of[relevant],
            catalogue=int(plan.items_before[plan.visible[lists.rows[-1]]]),
            shares=self._shares,
        )

    def _shares(self, items: Array) -> Array:
        visible = self.plan.visible[self.lists.first_row, None]
        return self.plan.count_before("item", items, visible) / np.maximum(visible, 1)

    def _groupings(self, rows: Array, by_item: bool, by_date: bool) -> dict[str, Grouping]:
        if self.users is None:
            return {}
        plan = self.plan
        groupings = group_rows(
            user=Grouping(self.users.group[plan.events.user[rows]], self.users.size),
            user_history=plan.history_lengths("user")[rows],
            item_history=plan.history_lengths("item")[rows] if by_item else None,
            progress=rows / len(plan.events) if plan.online else None,
        )
        if by_date and self.periods and plan.events.time is not None:
            groupings["period"] = self.periods.grouping(plan.events.time[rows])
        return groupings
