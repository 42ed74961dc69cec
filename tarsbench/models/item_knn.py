"""Item neighbours by cosine similarity, for ranking."""

from functools import partial

import numpy as np
from numpy import ndarray as Array
from pydantic import Field, NonNegativeFloat, PositiveInt
from scipy.sparse import csr_array

from tarsbench.core.model import ModelParams
from tarsbench.core.threads import in_ranges
from tarsbench.models.compiled.jit import inline, kernel
from tarsbench.models.compiled.sparse_rows import LEAST_VISITS, Rows, columns_in, pair_counts, rows_of
from tarsbench.models.table_ranker import TableRanker

OWN_SIMILARITY = 1.0  # of an item with itself, which matters with `seen: include`


class ItemKNN(TableRanker):
    """Item-based nearest neighbours (Deshpande and Karypis, 2004).

    Each item of the history votes for itself and for its most similar items, with the weight
    ``common users / (sqrt(users of one * users of the other) + shrinkage)``.

    Attributes:
        neighbours: Shape (items, neighbours): each item's most similar others, in no order.
        similarities: The same shape. A place that is not used has 0.
    """

    class Params(ModelParams):
        neighbours: PositiveInt = Field(10, description="Similar items that each item keeps")
        shrinkage: NonNegativeFloat = Field(20, description="Lowers the similarity of items with few users")

    def _learn(self, table: csr_array) -> None:
        n_items = table.shape[1]
        shape = n_items, min(self.params.neighbours, n_items)
        self.neighbours = np.zeros(shape, np.uint32)
        self.similarities = np.zeros(shape, np.float32)
        find = partial(
            _find_neighbours,
            self.neighbours,
            self.similarities,
            user_items=rows_of(table),
            item_users=rows_of(table.T),
            norms=np.sqrt(self.popularity),
            shrinkage=np.float32(self.params.shrinkage),
        )
        in_ranges(
            lambda first, stop: find(common=np.zeros(n_items, np.int32), first=first, stop=stop),
            pair_counts(table),
            LEAST_VISITS,
        )

    def _scores(self, histories: csr_array) -> Array:
        scores = np.zeros(histories.shape, np.float32)
        add = partial(_add_votes, scores, rows_of(histories), self.neighbours, self.similarities)
        in_ranges(add, np.diff(histories.indptr) * np.int64(self.neighbours.shape[1]), LEAST_VISITS)
        return scores


@kernel
def _find_neighbours(
    neighbours: Array,
    similarities: Array,
    user_items: Rows,
    item_users: Rows,
    norms: Array,
    shrinkage: float,
    common: Array,
    first: int,
    stop: int,
) -> None:
    """Fill the rows from `first` to `stop`, one at a time, so that no items-by-items matrix is held.

    `common` has shape (items,), and is zero before and after.
    """
    for item in range(first, stop):
        visits = 0
        for user in columns_in(item_users, item):
            others = columns_in(user_items, user)
            visits += len(others)
            for other in others:
                common[other] += 1
        common[item] = 0

        # Each count is read and cleared: by a sweep of all items, or by the same visits if they are fewer.
        heap = neighbours[item], similarities[item]
        if visits >= len(common):
            for other in range(len(common)):
                _offer(heap, item, other, common, norms, shrinkage)
        else:
            for user in columns_in(item_users, item):
                for other in columns_in(user_items, user):
                    _offer(heap, item, other, common, norms, shrinkage)


@inline
def _offer(heap: tuple, item: int, other: int, common: Array, norms: Array, shrinkage: float) -> None:
    """Keep `other` if it beats the least similar neighbour so far, and clear its count."""
    neighbours, similarities = heap
    count = np.float32(common[other])
    common[other] = 0
    denominator = norms[item] * norms[other] + shrinkage
    if count > similarities[0] * denominator:
        _replace_least(neighbours, similarities, other, count / denominator)


@inline
def _replace_least(neighbours: Array, similarities: Array, other: int, similarity: float) -> None:
    """The two arrays are a binary heap, whose first place has the least similarity."""
    place = 0
    last = len(similarities) - 1
    while 2 * place < last:
        left = 2 * place + 1
        right = min(left + 1, last)
        child = left + (similarities[right] < similarities[left])
        if similarities[child] >= similarity:
            break
        neighbours[place] = neighbours[child]
        similarities[place] = similarities[child]
        place = child
    neighbours[place] = other
    similarities[place] = similarity


@kernel
def _add_votes(
    scores: Array, histories: Rows, neighbours: Array, similarities: Array, first: int, stop: int
) -> None:
    for request in range(first, stop):
        votes = scores[request]
        for item in columns_in(histories, request):
            votes[item] += OWN_SIMILARITY
            for place in range(neighbours.shape[1]):
                votes[neighbours[item, place]] += similarities[item, place]
