"""Surprise's item KNNBaseline as a tarsbench model."""

from pathlib import Path

import pandas as pd
import surprise

from tarsbench import Queries, Ratings


class KNNBaseline:
    def __init__(self, neighbours: int = 40) -> None:
        similarity = {"name": "pearson_baseline", "user_based": False}
        self.model = surprise.KNNBaseline(neighbours, sim_options=similarity, verbose=False)

    def fit(self, ratings: Ratings) -> None:
        frame = pd.DataFrame({"user": ratings.user, "item": ratings.item, "rating": ratings.value})
        reader = surprise.Reader(rating_scale=(ratings.scale.low, ratings.scale.high))
        self.model.fit(surprise.Dataset.load_from_df(frame, reader).build_full_trainset())

    def predict(self, queries: Queries) -> list[float]:
        return [
            answer.est for answer in map(self.model.predict, queries.user.tolist(), queries.item.tolist())
        ]


def file_to_dataset(path: Path) -> None:
    surprise.Dataset.load_from_file(path, surprise.Reader("ml-1m")).build_full_trainset()
