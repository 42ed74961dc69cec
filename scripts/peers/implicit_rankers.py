"""implicit's ALS and cosine neighbours as tarsbench rankers."""

import os

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from tarsbench import Interactions, Requests
from tarsbench.models.table_ranker import histories_of, table_of, with_width

THREADS = int(os.environ.get("OMP_NUM_THREADS", 1))
START = 0.1  # the spread of the items' first factors, as in `ials`


class ALS:
    """The loss, start and defaults of `ials`. implicit's own `alpha` is the whole weight of a met item.

    `steps` are those of conjugate gradients in each solve. implicit's default is 3.
    """

    def __init__(
        self,
        seed: int,
        factors: int = 64,
        alpha: float = 2,
        penalty: float = 35,
        iterations: int = 15,
        steps: int = 3,
    ) -> None:
        self.seed = seed
        with threadpool_limits(1, "blas"):  # as implicit asks, since it has threads of its own
            self.model = AlternatingLeastSquares(
                factors, penalty, 1 + alpha, iterations=iterations, num_threads=THREADS
            )
        self.model.cg_steps = steps

    def fit(self, events: Interactions) -> None:
        self.table = csr_matrix(table_of(events))
        rng, factors = np.random.default_rng(self.seed), self.model.factors
        self.model.user_factors = np.zeros((events.n_users, factors), np.float32)
        self.model.item_factors = START * rng.standard_normal((events.n_items, factors), np.float32)
        with threadpool_limits(1, "blas"):
            self.model.fit(self.table, show_progress=False)

    def top_items(self, k: int) -> np.ndarray:
        """From the fit's own user vectors, which is faster than solving them afresh."""
        with threadpool_limits(1, "blas"):
            return self.model.recommend(np.arange(self.table.shape[0]), self.table, k)[0]

    def score_items(self, requests: Requests) -> np.ndarray:
        histories = csr_matrix(histories_of(requests, self.table.getnnz(axis=0)))
        users = self.model.recalculate_user(requests.user, histories)
        return with_width(users @ self.model.item_factors.T, requests.n_items, -np.inf)


class Cosine:
    """Unlike `item-knn`, it has no shrinkage, and computes in float64."""

    def __init__(self, neighbours: int = 10) -> None:
        self.model = CosineRecommender(neighbours + 1, THREADS)  # it counts an item as its own neighbour

    def fit(self, events: Interactions) -> None:
        self.table = csr_matrix(table_of(events), dtype=np.float64)
        self.model.fit(self.table, show_progress=False)

    def top_items(self, k: int) -> np.ndarray:
        return self.model.recommend(np.arange(self.table.shape[0]), self.table, k)[0]

    def score_items(self, requests: Requests) -> np.ndarray:
        scores = histories_of(requests, self.table.getnnz(axis=0)) @ self.model.similarity
        return with_width(scores.toarray(), requests.n_items, -np.inf)
