"""Splits with one cut: a model is fitted once, on the rows before it."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions
from tarsbench.core.units import iso
from tarsbench.splits.base import Rules, Split
from tarsbench.splits.cuts import Cut, cut_in_zone, cut_text, rows_before, span_text
from tarsbench.splits.plan import Plan


class RandomSplit(Split):
    """CL, the classical protocol: a seeded permutation of the rows, of which the first train."""

    needs_time = False

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        return random_plan(self, events, seed, given_test)

    def describe(self, plan: Plan, is_given: bool) -> str:
        return f"{'fixed' if is_given else 'random'} {plan.score_from:,} train"


def random_plan(split: Split, events: Interactions, seed: int, is_test: Array | None) -> Plan:
    """The rows in the seed's order, with any that `is_test` marks last."""
    order = np.random.default_rng(seed).permutation(len(events))
    if is_test is not None:
        order = order[np.argsort(is_test[order], kind="stable")]
    plan = replace(split.arrange(events[order]), horizon="gaps")
    return plan.cut_at(split.training_size(events, is_test))


class TimeSplit(Split):
    """TO, the time-ordered protocol: the earliest rows train. A `cut` takes the place of `train_percent`."""

    cut: Cut | None = None

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        plan = self.arrange(self.sort_events(events, given_test))
        return plan.cut_at(self.training_size(events, given_test))

    def training_size(self, events: Interactions, given_test: Array | None) -> int:
        return (
            super().training_size(events, given_test) if self.cut is None else rows_before(events, self.cut)
        )

    def in_zone(self, zone: str) -> Self:
        return self.model_copy(update={"cut": cut_in_zone(self.cut, zone)})

    def objection(self, events: Interactions, given_test: Array | None) -> str | None:
        if self.cut is None or events.time is None:
            return super().objection(events, given_test)
        if given_test is not None:
            return "takes a cut or a dataset's own split, not both"
        if self.train_percent != Rules().train_percent:
            return "takes a cut or train_percent, not both"
        if not 0 < (size := rows_before(events, self.cut)) < len(events):
            return f"has no event {'from' if size else 'before'} {cut_text(self.cut)}; {span_text(events)}"
        return None

    def describe(self, plan: Plan, is_given: bool) -> str:
        assert plan.events.time is not None
        first_test = plan.events.time.take(plan.score_from, mode="clip")
        return f"first {plan.score_from:,} train, up to {iso(first_test)}"
