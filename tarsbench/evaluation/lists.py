"""Which events are ranked, and which list each of them is looked for in."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions, Ratings
from tarsbench.core.settings import Settings
from tarsbench.splits.plan import Plan

By = Literal["interest", "rating"]  # how a rating model orders its lists


class RankRules(Settings):
    """They affect ranking alone, and never which events a model is fitted on."""

    liked: float | None = None  # only events rated this or more are ranked
    seen: Literal["exclude", "include"] = "exclude"  # whether a list holds the user's earlier items


@dataclass(frozen=True, eq=False)
class Lists:
    """In an online plan each ranked event has a list of its own. Otherwise a user's events share one."""

    rows: Array  # the ranked events, as rows of the plan
    list_of: Array  # the list of each of them
    first_row: Array  # of each list: a row that has its user, its time and its history
    repeats: int  # the events that are not ranked because they repeat an earlier item of their user

    def __len__(self) -> int:
        return len(self.first_row)


def make_lists(plan: Plan, rules: RankRules) -> Lists:
    events = plan.events
    rows = plan.scored
    if rules.liked is not None and isinstance(events, Ratings):
        rows = rows[events.value[rows] >= rules.liked]
    repeats = 0
    if rules.seen == "exclude":
        is_repeat = _first_of_pair(events, rows) < plan.visible[rows]
        rows = rows[~is_repeat]
        repeats = int(is_repeat.sum())
    if plan.online:
        return Lists(rows, np.arange(len(rows)), rows, repeats)
    _, first, list_of = np.unique(events.user[rows], return_index=True, return_inverse=True)
    return Lists(rows, list_of, rows[first], repeats)


def _first_of_pair(events: Interactions, rows: Array) -> Array:
    """For each of `rows`, the first row with the same user and item."""
    pairs = events.user * events.n_items + events.item
    if np.diff(np.sort(pairs)).all():  # most data has no repeat, and this shows it in a tenth of the time
        return rows
    _, first_of_pair, pair = np.unique(pairs, return_index=True, return_inverse=True)
    return first_of_pair[pair[rows]]
