"""Cross-validation, in which every row tests once."""

from typing import Annotated

import numpy as np
from numpy import ndarray as Array
from pydantic import Field

from tarsbench.core.interactions import Interactions
from tarsbench.splits.base import MAX_PARTS, Split
from tarsbench.splits.holdout import random_plan
from tarsbench.splits.plan import Plan

Folds = Annotated[int, Field(ge=2, le=MAX_PARTS)]


class KFold(Split):
    """CL's permutation, cut into `folds` parts. Each tests a model that is fitted on the others."""

    needs_time = False
    takes_train_percent = False
    takes_given_split = False

    folds: Folds = 5

    def parts(self) -> list[Split]:
        return [Fold(**dict(self), number=number) for number in range(self.folds)]

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        raise NotImplementedError("each of its `parts` has a plan")

    def objection(self, events: Interactions, given_test: Array | None) -> str | None:
        if objection := super().objection(events, given_test):
            return objection
        if len(events) < self.folds:
            return f"has {self.folds} folds, and there are only {len(events)} events"
        return None

    def describe(self, plan: Plan, is_given: bool) -> str:
        return f"{self.folds} random folds, each of which tests once"


class Fold(KFold):
    number: int  # from 0

    def plan(self, events: Interactions, seed: int = 0, given_test: Array | None = None) -> Plan:
        start = len(events) * self.number // self.folds
        stop = len(events) * (self.number + 1) // self.folds
        order = np.random.default_rng(seed).permutation(len(events))
        is_test = np.full(len(events), False)
        is_test[order[start:stop]] = True
        return random_plan(self, events, seed, is_test)
