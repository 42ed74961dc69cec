"""The question of rating prediction."""

from typing import Any

import numpy as np

from tarsbench.core.interactions import Predictions
from tarsbench.core.model import Learner, check_predictions
from tarsbench.core.traits import traits_of
from tarsbench.evaluation.question import Question
from tarsbench.splits.plan import Plan


class Rate(Question):
    """What rating will this user give this item?"""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan, plan.scored)
        self.scale = plan.ratings.scale
        self.queries = plan.ratings.queries
        self.mean = np.empty(len(self.rows))
        self.probabilities: np.ndarray | None = np.empty((len(self.rows), self.scale.count), np.float32)

    def ask(self, model: Any, part: slice, learned: int) -> None:
        queries = self.queries[self.rows[part]]
        self._keep(part, check_predictions(model.predict(queries), len(queries), self.scale))

    def stand_in(self, part: slice) -> None:
        """The mean of the earlier ratings, and each level's share of them."""
        earlier = self.plan.group_start(self.rows[part])  # how many there are for each row
        values = self.plan.ratings.value[: earlier.max()]
        means = np.r_[self.scale.middle, np.cumsum(values) / np.arange(1, len(values) + 1)]
        one_of_each = np.ones(self.scale.count)
        one_hot = np.eye(self.scale.count)[self.scale.level(values)]
        counts = np.vstack([one_of_each, one_hot]).cumsum(0)[earlier]
        self._keep(part, Predictions(means[earlier], counts / counts.sum(1, keepdims=True)))

    def can_stream(self, model: Learner) -> bool:
        return traits_of(model).streams

    def stream(self, model: Any) -> None:
        ratings = self.plan.ratings
        answer = check_predictions(model.stream(ratings, self.plan.starts), len(ratings), self.scale)
        scored = answer[self.rows]
        self.mean = scored.mean
        self.probabilities = scored.probabilities

    def answers(self) -> Predictions:
        return Predictions(self.mean.clip(self.scale.low, self.scale.high), self.probabilities)

    def _keep(self, part: slice, predictions: Predictions) -> None:
        self.mean[part] = predictions.mean
        if predictions.probabilities is None:
            self.probabilities = None
        elif self.probabilities is not None:
            self.probabilities[part] = predictions.probabilities
