"""The model under test, and ways to get its answers as plain numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Ratings
from tarsbench.core.model import Learner, ModelFactory, check_predictions, check_scores, model_rng
from tarsbench.core.requests import Histories
from tarsbench.core.traits import traits_of
from tarsbench.evaluation.fitting import fit_before
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.rank import Rank
from tarsbench.evaluation.rate import Rate
from tarsbench.evaluation.walk import walk
from tarsbench.splits.base import Split
from tarsbench.splits.online import OnlineSplit
from tarsbench.splits.plan import Plan

LAST = -1e9  # stands for a score of -inf, so that it can be subtracted


@dataclass
class Subject(ABC):
    create: ModelFactory
    ratings: Ratings

    @abstractmethod
    def answers(self, model: Any, rows: Array, learned: int) -> Array:
        """A row of numbers for each of these rows of `stream`, after `learned` rows were learned."""

    @abstractmethod
    def through(self, plan: Plan, may_stream: bool = True) -> Array:
        """A row of numbers for each scored row of the plan."""

    def plan(self, split: type[Split], ties: str = "sequential") -> Plan:
        return split.parse({"ties": ties, "refits": 3, "cold": "score"}).plan(self.ratings)

    @cached_property
    def stream(self) -> Ratings:
        return self.plan(OnlineSplit).ratings

    @property
    def rows(self) -> Array:
        return np.arange(len(self.stream))

    @property
    def half(self) -> int:
        return len(self.stream) // 2

    def fitted(self) -> Any:
        """A model that has learned the first half of the stream."""
        model = self.create(model_rng(0))
        fit_before(model, self.plan(OnlineSplit), self.half)
        return model

    def future(self, model: Any) -> Array:
        """What a `fitted` model says now and, if it is online, after learning the other half."""
        answers = [self.answers(model, self.rows, self.half)]
        if traits_of(model).learns_online:
            model.update(self.stream[self.half :])
            answers.append(self.answers(model, self.rows, len(self.stream)))
        return np.hstack(answers)


class RatingSubject(Subject):
    """Its answers are the mean, and then any probabilities."""

    def answers(self, model: Any, rows: Array, learned: int) -> Array:
        answer = check_predictions(model.predict(self.stream.queries[rows]), len(rows), self.ratings.scale)
        if answer.probabilities is None:
            return answer.mean[:, None]
        return np.c_[answer.mean, answer.probabilities]

    def through(self, plan: Plan, may_stream: bool = True) -> Array:
        question = Rate(plan) if may_stream else _RateInSteps(plan)
        walk(self.create, plan, 0, [question])
        return question.mean[:, None]


class RankingSubject(Subject):
    """Its answers are the scores of all items. Ranks would magnify any rounding between near ties."""

    def answers(self, model: Any, rows: Array, learned: int) -> Array:
        plan = self.plan(OnlineSplit)
        items = self.stream.items[: plan.items_before[learned]]
        lengths = plan.history_lengths("user")[rows]
        users, times = self.stream.user[rows], plan.list_times(rows)
        requests = Histories(self.stream).requests(users, times, items, lengths, horizon=plan.horizon)
        return check_scores(model.score_items(requests), requests).clip(LAST)

    def through(self, plan: Plan, may_stream: bool = True) -> Array:
        question = _KeepScores(plan, self.ratings.n_items, may_stream)
        walk(self.create, plan, 0, [question])
        return question.scores[question.lists.list_of]


class _RateInSteps(Rate):
    def can_stream(self, model: Learner) -> bool:
        return False


class _KeepScores(Rank):
    def __init__(self, plan: Plan, n_items: int, may_stream: bool) -> None:
        super().__init__(plan, 0, RankRules(seen="include"))
        self.scores = np.full((len(self.lists), n_items), LAST)
        self.may_stream = may_stream

    def can_stream(self, model: Learner) -> bool:
        return self.may_stream and super().can_stream(model)

    def _keep(self, batch: slice, scores: Array) -> None:
        whole = self._of_catalogue(batch, scores)
        self.scores[batch, : whole.shape[1]] = whole.clip(LAST)
