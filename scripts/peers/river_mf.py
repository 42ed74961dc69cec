"""River's BiasedMF as a tarsbench model."""

from itertools import pairwise

import numpy as np
from river import optim, reco

from tarsbench import Queries, Ratings


class BiasedMF:
    """It is fastest with no `penalty` on the factors, and most accurate on ML-1M's stream with 0.02."""

    def __init__(
        self,
        seed: int,
        factors: int = 10,
        bias_rate: float = 0.03,
        latent_rate: float = 0.05,
        penalty: float = 0.0,
    ) -> None:
        start = optim.initializers.Normal(0, 0.05, seed)  # this was tuned on ML-1M's stream
        rates = optim.SGD(bias_rate), optim.SGD(latent_rate)
        self.model = reco.BiasedMF(factors, *rates, l2_latent=penalty, latent_initializer=start, seed=seed)

    def fit(self, ratings: Ratings) -> None:
        self.update(ratings.in_time_order())

    def update(self, ratings: Ratings) -> None:
        for row in zip(ratings.user.tolist(), ratings.item.tolist(), ratings.value.tolist(), strict=True):
            self.model.learn_one(*row)

    def predict(self, queries: Queries) -> list[float]:
        return list(map(self.model.predict_one, queries.user.tolist(), queries.item.tolist()))

    def stream(self, ratings: Ratings, starts: np.ndarray) -> list[float]:
        """River's own loop, so that none of its time is ours. It is bare where each group is one rating."""
        users, items, values = ratings.user.tolist(), ratings.item.tolist(), ratings.value.tolist()
        predict, learn, answers = self.model.predict_one, self.model.learn_one, []
        if len(starts) == len(values):
            for user, item, value in zip(users, items, values, strict=True):
                answers.append(predict(user, item))
                learn(user, item, value)
            return answers
        for start, stop in pairwise([*starts.tolist(), len(values)]):
            for n in range(start, stop):
                answers.append(predict(users[n], items[n]))
            for n in range(start, stop):
                learn(users[n], items[n], values[n])
        return answers
