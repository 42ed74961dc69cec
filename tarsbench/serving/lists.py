"""Make users' lists from a trained model's scores for the whole catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities
from tarsbench.core.model import check_scores
from tarsbench.core.progress import progress_bar
from tarsbench.core.requests import SCORES_AT_ONCE, Horizon, Requests, even_batch_size
from tarsbench.core.top_k import NO_ITEM, top_k
from tarsbench.core.traits import traits_of
from tarsbench.data.io.id_lists import ANONYMOUS_USER
from tarsbench.evaluation.lists import By
from tarsbench.evaluation.rating_scores import scores_by_rating
from tarsbench.models.table_ranker import with_width
from tarsbench.serving.candidates import Candidates
from tarsbench.serving.training_index import TrainingIndex

COLUMNS = ["user", "rank", "item", "prediction", "title", "genres"]
HORIZONS: tuple[Horizon, ...] = ("event", "moment", "future")  # that can be served, from the shortest


@dataclass(frozen=True)
class ListMaker:
    """What `Recommender.recommend` was asked for.

    Attributes:
        candidates: The items that may be recommended to the users of `for_users`, or to the one visitor.
    """

    model: Any
    known: TrainingIndex
    candidates: Candidates
    time: int | None
    k: int
    by: By
    seen: str
    horizon: Horizon

    @property
    def items(self) -> Entities:
        return self.candidates.items

    def for_users(self, users: list[str]) -> pd.DataFrame:
        return pd.concat(self._batches(users), ignore_index=True)

    def for_visitor(self, history: Array) -> pd.DataFrame:
        """`history` holds indexes into `known.catalogue`."""
        return self._lists([ANONYMOUS_USER], 0, self.known.visitors_request(history, self.time, self.items))

    def _batches(self, users: list[str]) -> Iterator[pd.DataFrame]:
        size = even_batch_size(len(users), SCORES_AT_ONCE // len(self.items))
        newcomer = len(self.known.users)
        with progress_bar("recommending", len(users), "user") as progress:
            for first in range(0, len(users), size):
                batch = users[first : first + size]
                indexes = np.array([self.known.user_index.get(user, newcomer) for user in batch])
                yield self._lists(batch, first, self.known.requests(indexes, self.time, self.items))
                progress.update(len(batch))

    def _lists(self, users: list[str], offset: int, requests: Requests) -> pd.DataFrame:
        requests = replace(requests, horizon=self.horizon)
        scores, predictions = score_items(self.model, self.known, requests, self.by)
        self.candidates.mask_scores(scores, slice(offset, offset + len(users)))
        if self.seen == "exclude":
            is_scored = requests.history.item < len(self.items)
            scores[requests.owner[is_scored], requests.history.item[is_scored]] = -np.inf
        counts = self.known.catalogue_counts
        best = top_k(scores, min(self.k, len(self.items)), lambda _, item: -counts[item])

        row, place = np.nonzero(best != NO_ITEM)
        item = best[row, place]
        prediction = predictions[row, item].astype(np.float64)
        columns = {
            "user": np.array(users, object)[row],
            "rank": place + 1,
            "item": self.items.ids[item],
            "prediction": np.where(np.isfinite(prediction), prediction, np.nan),
        }
        for name in ("title", "genres"):
            columns[name] = self.items.attributes[name][item] if name in self.items.attributes else ""
        return pd.DataFrame(columns)


def score_items(model: Any, known: TrainingIndex, requests: Requests, by: By) -> tuple[Array, Array]:
    """What orders the items, and what is shown as their prediction. Both have the shape (requests, items)."""
    if traits_of(model).ranks:
        scores = _rankers_scores(model, known, requests)
        return scores.clip(np.finfo(scores.dtype).min), scores  # an item scored -inf comes last
    assert known.scale
    predicted = _predicted_ratings(model, known, requests)
    shown = predicted.clip(known.scale.low, known.scale.high)
    if by == "rating":
        return predicted, shown
    return known.interest.scores(model, requests, predicted, known.scale), shown


def _rankers_scores(model: Any, known: TrainingIndex, requests: Requests) -> Array:
    asked = requests if traits_of(model).scores_new_items else replace(requests, items=known.items)
    return with_width(check_scores(model.score_items(asked), asked), requests.n_items, -np.inf)


def _predicted_ratings(model: Any, known: TrainingIndex, requests: Requests) -> Array:
    """The items' mean ratings stand for those of a user whom the model has not met."""
    assert known.scale
    is_met = requests.user < len(known.users)
    if is_met.all():
        return scores_by_rating(model, requests, known.users, known.scale)
    predicted = np.tile(known.damped_means[: requests.n_items], (len(requests), 1))
    if is_met.any():
        time = None if requests.time is None else requests.time[0]
        met = known.requests(requests.user[is_met], time, requests.items)
        predicted[is_met] = scores_by_rating(model, met, known.users, known.scale)
    return predicted
