"""myFM's Bayesian timeSVD++ flipped (Rendle et al., 2019) as a tarsbench model.

It has the rank of `drift-gibbs`, and the same side information: who rated what, the time and the attributes.
"""

import myfm
import numpy as np
import scipy.sparse

from tarsbench import Queries, Ratings
from tarsbench.core.interactions import Entities
from tarsbench.core.threads import thread_count
from tarsbench.models.attributes import commonest, tags
from tarsbench.models.drift.features import tag_features
from tarsbench.models.drift.gibbs import LEAST_TAG_COUNT


def _one_hot(index: np.ndarray, count: int) -> scipy.sparse.csr_matrix:
    """An index outside 0 to `count` gives an empty row."""
    rows = np.flatnonzero((index >= 0) & (index < count))
    return scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, index[rows])), (len(index), count))


class _Side:
    """The features of each user: its id, the items that it rated, and its tags. Or those of each item."""

    def __init__(self, own: np.ndarray, other: np.ndarray, entities: Entities, attributes: int) -> None:
        self.count = own.max() + 1
        shape = (self.count + 1, other.max() + 1)  # the last row is a newcomer's
        self.rated = scipy.sparse.csr_matrix((np.bincount(own)[own] ** -0.5, (own, other)), shape)
        self.vocabulary = commonest(tags(entities), attributes, LEAST_TAG_COUNT)
        self.groups = [size for size in (self.count, shape[1], len(self.vocabulary)) if size]

    def block(self, own: np.ndarray, entities: Entities) -> myfm.RelationBlock:
        index = np.arange(len(entities))
        has_tag = scipy.sparse.csr_matrix(tag_features(tags(entities), self.vocabulary)[:, 1:])
        columns = [_one_hot(index, self.count), self.rated[np.minimum(index, self.count)], has_tag]
        return myfm.RelationBlock(own, scipy.sparse.hstack(columns, "csr"))


class Flipped:
    """`days` adds the one-hot day, which helps in CL and hurts in TO."""

    needs_time = True

    def __init__(
        self, seed: int, factors: int = 15, attributes: int = 64, sweeps: int = 200, days: bool = True
    ) -> None:
        self.model = myfm.MyFMRegressor(factors, random_seed=seed)
        self.attributes, self.sweeps, self.uses_days = attributes, sweeps, days

    def fit(self, ratings: Ratings) -> None:
        self.days = np.unique(ratings.seconds // 86400) if self.uses_days else np.array([np.inf])
        self.users = _Side(ratings.user, ratings.item, ratings.users, self.attributes)
        self.items = _Side(ratings.item, ratings.user, ratings.items, self.attributes)
        groups = [len(self.days), *self.users.groups, *self.items.groups]
        days, blocks = self._features(ratings.queries)
        self.model.fit(days, ratings.value.copy(), blocks, n_iter=self.sweeps, group_shapes=groups)

    def predict(self, queries: Queries) -> np.ndarray:
        """myFM can use threads here, though not in `fit`."""
        return self.model.predict(*self._features(queries), n_workers=thread_count.get()())

    def _features(self, queries: Queries) -> tuple[scipy.sparse.csr_matrix, list[myfm.RelationBlock]]:
        day = queries.seconds // 86400
        index = np.where(np.isin(day, self.days), np.searchsorted(self.days, day), -1)
        blocks = [
            self.users.block(queries.user, queries.users),
            self.items.block(queries.item, queries.items),
        ]
        return _one_hot(index, len(self.days)), blocks
