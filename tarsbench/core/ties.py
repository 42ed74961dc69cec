"""The order of rows that share a timestamp."""

from typing import Literal, TypeVar

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.interactions import Interactions, Ratings

Ties = Literal["sequential", "together"]
DEFAULT_TIES: Ties = "together"

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that the multiplication is a bijection
MIN_SORTED_FRACTION = 0.9  # of the steps between tied rows that must have one direction
MIN_STANDARD_SCORE = 3  # by which those steps must exceed the count of a random order

Events = TypeVar("Events", bound=Interactions)


def sort_by_time(events: Events, ties: Ties) -> Events:
    """Sort events by time.

    Args:
        events: Rows in any order. Without a time column they are returned unchanged.
        ties: With "sequential", tied rows keep their order. With "together", they are ordered by a hash of
            their user and item ids, so the result is the same for every permutation of `events`.

    Returns:
        The sorted rows, with their indexes unchanged.
    """
    if ties == "sequential" or events.time is None or not len(events):
        return events.in_time_order()
    order = np.argsort(events.time)
    time = events.time[order]
    time_rank = np.cumsum(np.r_[False, time[1:] != time[:-1]], dtype=np.uint64)
    # One key, with the time's rank above the hash, sorts several times faster than `lexsort`.
    rank_bits = max(int(time_rank[-1]).bit_length(), 1)
    keys = time_rank << np.uint64(64 - rank_bits) | _hash_pairs(events)[order] >> np.uint64(rank_bits)
    by_key = np.argsort(keys)
    return events[_resolve_collisions(events, order[by_key], keys[by_key])]


def _hash_pairs(events: Interactions) -> Array:
    """Hash each row's user id and item id. The rating is excluded, as a test rating must not move a row."""
    user_hashes, item_hashes = (
        pd.util.hash_array(table.ids, categorize=False) for table in (events.users, events.items)
    )
    hashes = (user_hashes * HASH_MULTIPLIER)[events.user] ^ item_hashes[events.item]
    hashes *= HASH_MULTIPLIER
    return hashes


def _resolve_collisions(events: Interactions, order: Array, sorted_keys: Array) -> Array:
    """Order the rows with equal keys by user id, item id and rating."""
    equal = np.flatnonzero(sorted_keys[1:] == sorted_keys[:-1])
    positions = np.union1d(equal, equal + 1)
    rows = order[positions]
    columns = [
        sorted_keys[positions],
        events.users.ids[events.user[rows]],
        events.items.ids[events.item[rows]],
    ]
    if isinstance(events, Ratings):
        columns.append(events.value[rows])
    order[positions] = rows[np.lexsort(columns[::-1])]
    return order


def find_tie_sort_column(events: Interactions) -> Literal["item", "rating"] | None:
    """Find the column by which a file's tied rows are sorted, among all users or within each user.

    Args:
        events: Rows in file order, with a time column.

    Returns:
        The column's name, or None if the order of tied rows reveals neither column.
    """
    assert events.time is not None
    ids = events.items.ids
    item_keys = [pd.factorize(ids, sort=True)[0], pd.to_numeric(ids, errors="coerce").astype(np.float64)]
    if (np.diff(events.item) >= 0).all() and 2 * events.n_items <= len(events):  # a block for each item
        item_keys.append(np.arange(events.n_items))
    columns: list[tuple[Literal["item", "rating"], Array]] = [("item", key[events.item]) for key in item_keys]
    if isinstance(events, Ratings):
        columns.append(("rating", events.value))

    by_time = events.time_order()
    by_user = by_time[np.argsort(events.user[by_time], kind="stable")]
    for order in (by_time, by_user):
        is_tied = np.diff(events.time[order]) == 0
        earlier, later = order[:-1][is_tied], order[1:][is_tied]
        for name, column in columns:
            if _is_monotonic(column[later] - column[earlier]):
                return name
    return None


def _is_monotonic(steps: Array) -> bool:
    """Whether nearly all steps other than 0 and NaN have one sign, and too many to be a coincidence."""
    minority, majority = sorted([int((steps > 0).sum()), int((steps < 0).sum())])
    count = minority + majority
    is_significant = majority - minority >= MIN_STANDARD_SCORE * max(count, 1) ** 0.5
    return is_significant and majority >= MIN_SORTED_FRACTION * count
