"""The best items of many lists at once."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.threads import in_ranges

NO_ITEM = -1
CROWDED_SHARE = 0.03  # of all scores: to sort more candidates costs more than another pass over the table
GROUPS_PER_PLACE = 32  # so many that a list's items are nearly all the best of a group of their own
LEAST_SCORES = 1_000_000  # about a millisecond's work, which is worth a thread


def top_k(scores: Array, k: int, tie_order: Callable[[Array, Array], Array]) -> Array:
    """The `k` highest scored items of each row, best first.

    Args:
        scores: Shape (lists, items). An item scored -inf is left out.
        k: The length of a list.
        tie_order: Gives a number to each pair of a row and an item. Of equal scores, the lower comes first.

    Returns:
        Item indexes with shape (lists, k), filled up with `NO_ITEM` where too few items are left.

    >>> top_k(np.array([[1, 3, 3], [2, -np.inf, -np.inf]]), 2, lambda row, item: -item).tolist()
    [[2, 1], [0, -1]]
    """
    n_lists, n_items = scores.shape
    lists = np.full((n_lists, k), NO_ITEM)
    if not n_items or not k:
        return lists

    def fill(first: int, stop: int) -> None:
        _fill_lists(lists[first:stop], scores[first:stop], lambda row, item: tie_order(first + row, item))

    if scores.size > LEAST_SCORES:
        in_ranges(fill, np.full(n_lists, n_items), LEAST_SCORES)
    else:  # a stream may ask for one list at a time, and then even to weigh the work would show
        _fill_lists(lists, scores, tie_order)
    return lists


def _fill_lists(lists: Array, scores: Array, tie_order: Callable[[Array, Array], Array]) -> None:
    k = lists.shape[1]
    threshold = _reached_by(k, scores)
    is_candidate = scores >= threshold
    if (threshold == -np.inf).any():
        is_candidate &= scores > -np.inf
    row, item = np.divmod(np.flatnonzero(is_candidate), scores.shape[1])
    ties = tie_order(row, item)
    if len(row) > CROWDED_SHARE * scores.size:  # many tie for the last place, and only k of them can matter
        may_fit = (scores > threshold)[row, item] | _among_lowest(ties, row, item, scores.shape, k)
        row, item, ties = row[may_fit], item[may_fit], ties[may_fit]
    order = np.lexsort((ties, -scores[row, item], row))
    row, item = row[order], item[order]
    place = np.arange(len(row)) - np.searchsorted(row, row)
    fits = place < k
    lists[row[fits], place[fits]] = item[fits]


def _reached_by(k: int, scores: Array) -> Array:
    """Shape (lists, 1): a score that `k` items of the row reach, and few more unless they tie.

    It is the `k`th highest of the best scores of some groups of items, which is far quicker to find than the
    `k`th highest of all.
    """
    n_lists, n_items = scores.shape
    n_groups = GROUPS_PER_PLACE * k
    group_size = n_items // n_groups
    if group_size > 1:
        scores = scores[:, : group_size * n_groups].reshape(n_lists, group_size, n_groups).max(axis=1)
    last = max(scores.shape[1] - k, 0)
    return np.partition(scores, last, axis=1)[:, last, None]


def _among_lowest(values: Array, row: Array, item: Array, shape: tuple[int, int], k: int) -> Array:
    """Which of `values`, at these places of a table, are no higher than the `k`th lowest of their row."""
    table = np.full(shape, np.inf)
    table[row, item] = values
    last = min(k, shape[1]) - 1
    table.partition(last, axis=1)
    return values <= table[row, last]
