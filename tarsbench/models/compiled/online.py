"""The base of online models whose `predict`, `update` and `stream` are one compiled loop."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Predictions, Queries, Ratings
from tarsbench.models.compiled.schedule import Schedule, stream_steps
from tarsbench.models.online import OnlineModel


class CompiledModel(OnlineModel):
    """An online model whose kernel runs a `Schedule`.

    A subclass defines `_start`, `_reserve` and `_run_kernel`; `biases.py` is a short example.
    """

    has_distribution: ClassVar[bool] = False  # whether the kernel fills `Schedule.probabilities`

    @abstractmethod
    def _reserve(self, ratings: Ratings) -> None:
        """Make room to learn `ratings`, as a kernel cannot allocate."""

    @abstractmethod
    def _run_kernel(self, schedule: Schedule, rows: Ratings | Queries) -> None:
        """Take the steps of `schedule`, which was made from `rows`, and write the answers into it."""

    def predict(self, queries: Queries) -> Predictions:
        return self._take_steps(queries, np.arange(len(queries)))

    def _learn(self, ratings: Ratings, starts: Array) -> Predictions:
        self._reserve(ratings)
        return self._take_steps(ratings, stream_steps(len(ratings), starts))

    def _take_steps(self, rows: Ratings | Queries, steps: Array) -> Predictions:
        if isinstance(rows, Ratings):
            stars = rows.stars
            level = self.scale.level(rows.value).astype(np.int8)
        else:
            stars = np.zeros(0)
            level = np.zeros(0, np.int8)
        predicted = np.zeros(len(rows))
        probabilities = np.zeros((len(rows), self.scale.count if self.has_distribution else 0), np.float32)
        schedule = Schedule(steps, rows.user, rows.item, rows.seconds, stars, level, predicted, probabilities)
        self._run_kernel(schedule, rows)
        return self._on_given_scale(predicted, probabilities if self.has_distribution else None)
