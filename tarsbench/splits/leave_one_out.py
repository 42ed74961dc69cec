"""The split on which most published figures of next-item recommendation rest."""

from dataclasses import replace

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions
from tarsbench.splits.base import Split
from tarsbench.splits.plan import Plan


class LeaveLastOut(Split):
    """Each user's last event tests, and the one before it validates.

    With `ties: together`, all the events at the user's last time do. A model trains on other users' futures.
    """

    takes_train_percent = False
    takes_given_split = False
    named_dataset_ties = "sequential"  # their published benchmarks are defined by the file order

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        events = self.sort_events(events)
        assert events.time is not None
        rows = np.arange(len(events))
        last = np.zeros(events.n_users, np.int64)
        np.maximum.at(last, events.user, rows)
        if self.ties == "together":
            is_test = events.time == events.time[last[events.user]]
        else:
            is_test = rows == last[events.user]
        plan = self.arrange(events[np.argsort(is_test, kind="stable")])
        return replace(plan, ties_together=False, horizon=self.next_step).cut_at(int((~is_test).sum()))

    def validation(self, plan: Plan) -> Plan:
        return self.plan(plan.events[: plan.tuning_stop])

    def describe(self, plan: Plan, is_given: bool) -> str:
        return f"each user's last event tests; {plan.score_from:,} train, other users' futures included"
