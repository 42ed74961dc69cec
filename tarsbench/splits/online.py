"""The online split, in which a model learns each row after it has answered it."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy import ndarray as Array
from pydantic import PositiveInt

from tarsbench.core.interactions import Interactions
from tarsbench.core.settings import Settings
from tarsbench.splits.base import Split
from tarsbench.splits.cuts import Cut, cut_in_zone, rows_before
from tarsbench.splits.plan import Plan

TUNING_PERCENT = 20
SAMPLE_KEY = 3  # sets the sample's generator apart from the others of its seed


class StreamRules(Settings):
    """Settings of the online split, which a config may also give at its top."""

    score_from: Cut | None = None
    sample: PositiveInt | None = None  # how many of the scored rows are really scored


class OnlineSplit(Split, StreamRules):
    """TOO, the time-ordered online protocol. A batch model is fitted afresh `refits` times."""

    online = True
    takes_train_percent = False

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        plan = self.arrange(self.sort_events(events, given_test))
        count = len(events)
        if first := self._first_scored(plan.events, given_test):
            plan = plan.cut_at(min(first, count - 1))
            scored_part = count - plan.score_from
            plan = plan.with_fit_points(plan.score_from + scored_part * np.arange(self.refits) // self.refits)
        else:
            plan = replace(plan, tuning_stop=int(plan.group_start(count * TUNING_PERCENT // 100)))
            plan = plan.with_fit_points(count * np.arange(1, self.refits + 1) // (self.refits + 1))
        return self._sampled(plan, seed)

    def in_zone(self, zone: str) -> Self:
        return self.model_copy(update={"score_from": cut_in_zone(self.score_from, zone)})

    def objection(self, events: Interactions, given_test: Array | None) -> str | None:
        if objection := super().objection(events, given_test):
            return objection
        if self.score_from is not None and given_test is not None:
            return "takes score_from or a dataset's own split, not both"
        if self._first_scored(events, given_test) == len(events):
            return f"has nothing to score, since every event is before {self.score_from}"
        return None

    def validation(self, plan: Plan) -> Plan:
        """The start of the stream, or the last of the rows that are only learned if there are such."""
        if plan.score_from:
            return self._sampled(super().validation(replace(plan, sampled=None)), seed=0)
        start = plan.before(plan.tuning_stop)
        scored = start.scored
        if not len(scored) or any(point <= scored[-1] for point in plan.fit_points):
            return start
        # With few refits none falls here, and no batch model would be fitted at all.
        return start.with_fit_points([scored[len(scored) // 2]])

    def describe(self, plan: Plan, is_given: bool) -> str:
        learned = f"first {plan.score_from:,} train, then " if plan.score_from else ""
        sample = "" if plan.sampled is None else "; a sample is scored"
        return f"{learned}each event answered, then learned{sample}"

    def _first_scored(self, events: Interactions, given_test: Array | None) -> int:
        """How many of the earliest rows are only learned."""
        if given_test is not None:
            return self.training_size(events, given_test)
        return rows_before(events, self.score_from or 0)

    def _sampled(self, plan: Plan, seed: int) -> Plan:
        if not self.sample or len(scored := plan.scored) <= self.sample:
            return plan
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(SAMPLE_KEY,)))
        sampled = np.zeros(len(plan.events), bool)
        sampled[rng.choice(scored, self.sample, replace=False)] = True
        return replace(plan, sampled=sampled)
