"""A split that comes with the data: a second file (`test_path`), or the first rows of one (`test_rows`)."""

import numpy as np
import pandas as pd

from tarsbench.core.errors import DataError
from tarsbench.core.interactions import Entities, Queries
from tarsbench.data.account import DROPPED, counted
from tarsbench.data.io.raw import RawRatings
from tarsbench.data.io.values import check_same_spelling
from tarsbench.data.prepare import pair_keys, with_attributes
from tarsbench.data.spec import DatasetSpec

MIN_RATINGS = 50  # in each file, for its range to mean something
MOST_OUTSIDE = 0.2  # the share of the test ratings that chance may put outside the training ratings' range


def join_files(training: RawRatings, test: RawRatings, spec: DatasetSpec) -> RawRatings:
    """The training file's rows, and below them the test file's. Equal ids are one user or item."""
    above = training.queries
    below = test.queries
    if above.time is not None and below.time is not None:
        time = np.concatenate([above.time, below.time])
    elif above.time is None and below.time is None:
        time = None
    else:
        raise DataError(f"{test.origin.source}: only one of the training and test files has a time column")
    if training.is_rated != test.is_rated:
        raise DataError(f"{test.origin.source}: only one of the training and test files has a rating column")
    check_same_spelling("user", set(above.users.ids), below.users.ids, test.origin.source)
    check_same_spelling("item", set(above.items.ids), below.items.ids, test.origin.source)
    if not spec.scale:
        _check_same_range(training, test)
    user, users = _join_ids(above.user, above.users, below.user, below.users)
    item, items = _join_ids(above.item, above.items, below.item, below.items)

    facts = dict(training.facts)
    for key in DROPPED:
        if key in test.facts:
            facts[key] = facts.get(key, 0) + test.facts[key]
    value = np.concatenate([training.value, test.value])
    origin = training.origin.followed_by(test.origin, len(training.value))
    return RawRatings(Queries(user, item, time, users, items), value, facts, origin, training.is_rated)


def mark_test_rows(raw: RawRatings, first_file_rows: int, spec: DatasetSpec) -> np.ndarray | None:
    """A mask of the test rows, of shape (rows,), or None if `spec` fixes no split."""
    rows = np.arange(len(raw.value))
    if spec.test_path:
        is_test = rows >= first_file_rows
    elif spec.test_rows:
        is_test = raw.origin.position(rows) < spec.test_rows  # dropped rows count, as they do in the file
    else:
        return None
    if is_test.all() or not is_test.any():
        empty = "training" if is_test.all() else "test"
        raise DataError(f"{spec.path or spec.title}: test_rows={spec.test_rows} leaves no {empty} ratings")
    _check_no_overlap(raw, is_test)
    return is_test


def _check_same_range(training: RawRatings, test: RawRatings) -> None:
    """Refuse a test file of placeholders, or on another scale."""
    low, high = training.value.min(), training.value.max()
    outside = (test.value < low) | (test.value > high)
    if min(len(training.value), len(test.value)) >= MIN_RATINGS and outside.mean() > MOST_OUTSIDE:
        raise test.error(
            outside.argmax(),
            f"{outside.sum():,} test ratings lie outside the training ratings' {low:g} to {high:g}; "
            "if they are real and on the same scale, state `scale`",
        )


def _join_ids(
    above: np.ndarray, above_entities: Entities, below: np.ndarray, below_entities: Entities
) -> tuple[np.ndarray, Entities]:
    """One column of indexes from two that each have their own ids, and the ids that it refers to."""
    new_index, ids = pd.factorize(np.concatenate([above_entities.ids, below_entities.ids]))
    old_index = np.concatenate([above, below + len(above_entities)])
    return new_index[old_index], with_attributes(Entities(ids), above_entities)


def _check_no_overlap(raw: RawRatings, is_test: np.ndarray) -> None:
    """Refuse test rows that are training rows too, whatever their ratings.

    A pair that is rated at another time is a new event. With no time, nothing tells the two apart.
    """
    pairs = pair_keys(raw.queries)
    if raw.queries.time is None:
        events = pd.Index(pairs)
        shared = "user and item"
    else:
        events = pd.MultiIndex.from_arrays([pairs, raw.queries.time])
        shared = "user, item and time"
    test_rows = np.flatnonzero(is_test)
    overlap = test_rows[events[is_test].isin(events[~is_test])]
    if len(overlap):
        raise raw.error(
            overlap[0],
            f"this test row has the {shared} of a training row in {raw.origin.source} ({len(overlap):,} of "
            f"{counted(len(test_rows), 'test row')} in all); remove them from one side of the split",
        )
