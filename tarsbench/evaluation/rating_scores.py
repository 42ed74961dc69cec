"""Let a rating model order a list: by its predicted rating, or by interest."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities, Interactions, Queries
from tarsbench.core.model import Model, check_predictions
from tarsbench.core.requests import Requests
from tarsbench.core.scale import Scale
from tarsbench.models.rp3beta import RandomWalk
from tarsbench.models.working_scale import ScaledModel

# All three were chosen on validation events.
STARS_WEIGHT = 0.1
WALK_ALPHA, WALK_BETA = 0.5, 0.5
SMALLEST_WALK = 1e-6  # keeps the logarithm finite, so that the stars order what no walk reaches
# Enough for many lists to share a model's work on the items, and few enough to take little memory.
QUERIES_AT_ONCE = 2**18


def scores_by_rating(model: Model, requests: Requests, users: Entities, scale: Scale) -> Array:
    """Each request's predicted rating of each item, unclipped, with shape (requests, items)."""
    scores = np.empty((len(requests), requests.n_items))
    step = max(QUERIES_AT_ONCE // max(requests.n_items, 1), 1)
    for first in range(0, len(requests), step):
        part = slice(first, first + step)
        queries = _queries(requests, part, users)
        predicted = check_predictions(model.predict(queries), len(queries), scale).mean
        scores[part] = predicted.reshape(scores[part].shape)
    return scores


def _queries(requests: Requests, part: slice, users: Entities) -> Queries:
    """A query about each item for some of the requests.

    They come list by list, since a model works out its user once for a run of queries with one user and time.
    """
    user = requests.user[part]
    n_items = requests.n_items
    return Queries(
        user=np.repeat(user, n_items),
        item=np.tile(np.arange(n_items), len(user)),
        time=None if requests.time is None else np.repeat(requests.time[part], n_items),
        users=users[: user.max() + 1],  # later ones stay hidden
        items=requests.items,
    )


class Interest:
    """A high predicted rating says that a user would like an item, but not that the user would pick it.

    Interest is ``log(walk) + weight * predicted stars``, where `walk` is how often a random walk over who
    rated what leads from the user's history to the item.
    """

    def __init__(self, events: Interactions) -> None:
        self.walk = RandomWalk(events, WALK_ALPHA, WALK_BETA)

    def scores(self, model: Model, requests: Requests, predicted: Array, scale: Scale) -> Array:
        """`predicted` holds the model's ratings on `scale`, and has the shape of the result."""
        stars = (model.scale if isinstance(model, ScaledModel) else scale).to_stars(predicted)
        return np.log(self.walk.scores(requests) + SMALLEST_WALK) + STARS_WEIGHT * stars
