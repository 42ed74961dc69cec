"""Cornac's SGD factorisation as a tarsbench model."""

import os
from collections import OrderedDict
from pathlib import Path

import cornac
import numpy as np

from tarsbench import Queries, Ratings

START = 0.1  # the spread of the first factors, as in `pmf`. Cornac's own 0.01 is less accurate in 20 epochs


def _fitted(
    train: cornac.data.Dataset, seed: int, factors: int, epochs: int, learning_rate: float, penalty: float
) -> cornac.models.MF:
    rng = np.random.default_rng(seed)
    counts = {"U": train.num_users, "V": train.num_items}
    start = {
        name: START * rng.standard_normal((count, factors), np.float32) for name, count in counts.items()
    }
    model = cornac.models.MF(
        k=factors,
        max_iter=epochs,
        learning_rate=learning_rate,
        lambda_reg=penalty,
        init_params=start,
        seed=seed,
    )
    model.num_threads = int(os.environ.get("OMP_NUM_THREADS", 1))  # a seed alone would hold it to one
    return model.fit(train)


class MF:
    """Gets arrays and predicts from its factors, which is faster than Cornac's own `from_uir` and `rate`."""

    def __init__(
        self,
        seed: int,
        factors: int = 10,
        epochs: int = 20,
        learning_rate: float = 0.01,
        regularization: float = 0.05,
    ) -> None:
        self.seed = seed
        self.settings = factors, epochs, learning_rate, regularization

    def fit(self, ratings: Ratings) -> None:
        order = np.random.default_rng(self.seed).permutation(len(ratings))  # Cornac does not shuffle
        maps = [
            OrderedDict(zip(range(count), range(count), strict=True))
            for count in (ratings.n_users, ratings.n_items)
        ]
        columns = ratings.user[order], ratings.item[order], ratings.value[order]
        train = cornac.data.Dataset(ratings.n_users, ratings.n_items, *maps, columns)
        self.model = _fitted(train, self.seed, *self.settings)

    def predict(self, queries: Queries) -> np.ndarray:
        def rows(table: np.ndarray, index: np.ndarray) -> np.ndarray:
            return np.concatenate([table, 0 * table[:1]]).take(index, axis=0, mode="clip")

        model, user, item = self.model, queries.user, queries.item
        products = np.einsum("nk,nk->n", rows(model.u_factors, user), rows(model.i_factors, item))
        return model.global_mean + rows(model.u_biases, user) + rows(model.i_biases, item) + products


def file_to_score(path: Path) -> float:
    """The RMSE of the CL split with seed 0, all through Cornac's own reader and methods."""
    rows = cornac.data.Reader().read(path, sep="::")
    rows = [rows[k] for k in np.random.default_rng(0).permutation(len(rows)).tolist()]
    train = cornac.data.Dataset.from_uir(rows[: len(rows) * 80 // 100])
    model, users, items = _fitted(train, 0, 10, 20, 0.01, 0.05), train.uid_map, train.iid_map
    tests = [row for row in rows[len(rows) * 80 // 100 :] if row[0] in users and row[1] in items]
    return float(
        np.sqrt(np.mean([(model.rate(users[user], items[item]) - value) ** 2 for user, item, value in tests]))
    )
