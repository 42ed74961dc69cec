"""The simplest baseline: the mean rating."""

import numpy as np

from tarsbench.core.interactions import Predictions, Queries, Ratings
from tarsbench.core.model import Model


class Mean(Model):
    """The mean of the ratings so far, or the middle of the scale before any.

    Attributes:
        total: The sum of the ratings learned, in stars.
        count: Their number.
    """

    def fit(self, ratings: Ratings) -> None:
        self.scale = ratings.scale
        self.total = 0.0
        self.count = 0
        self.update(ratings)

    def update(self, ratings: Ratings) -> None:
        self.total += float(ratings.stars.sum())
        self.count += len(ratings)

    def predict(self, queries: Queries) -> Predictions:
        stars = np.full(len(queries), self.total / max(self.count, 1))
        return Predictions(self.scale.from_stars(stars))

    def stream(self, ratings: Ratings, starts: np.ndarray) -> Predictions:
        group_sizes = np.diff(starts, append=len(ratings))
        rows_seen = np.repeat(starts, group_sizes)  # by the time that each row is predicted
        running_total = np.cumsum(np.r_[self.total, ratings.stars])
        stars = running_total[rows_seen] / np.maximum(self.count + rows_seen, 1)
        self.update(ratings)
        return Predictions(self.scale.from_stars(stars))
