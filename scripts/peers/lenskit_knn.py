"""LensKit's ItemKNN as a tarsbench model."""

import os

os.environ.setdefault("LK_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))

import numpy as np
import pandas as pd
from lenskit.data import ItemList, RecQuery, from_interactions_df
from lenskit.knn import ItemKNNScorer

from tarsbench import Queries, Ratings


class ItemKNN:
    """Calls the scorer directly, which is faster than a pipeline. With no neighbour, the mean stands in."""

    def __init__(self, neighbours: int = 20) -> None:
        self.scorer = ItemKNNScorer(max_nbrs=neighbours)

    def fit(self, ratings: Ratings) -> None:
        self.data = from_interactions_df(
            pd.DataFrame({"user_id": ratings.user, "item_id": ratings.item, "rating": ratings.value})
        )
        self.mean = ratings.value.mean()
        self.scorer.train(self.data)

    def predict(self, queries: Queries) -> np.ndarray:
        answers = np.full(len(queries), np.nan)
        for user, rows in pd.Series(queries.user).groupby(queries.user).indices.items():
            query = RecQuery(user_id=user, user_items=self.data.user_row(user))
            answers[rows] = self.scorer(query, ItemList(item_ids=queries.item[rows])).scores()
        return np.nan_to_num(answers, nan=self.mean)
