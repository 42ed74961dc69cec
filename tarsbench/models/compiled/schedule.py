"""The work of an online model's kernel: some rows, and the order in which to predict and learn them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline

NO_ROW = -1


class Schedule(NamedTuple):
    """The steps to take, the rows that they refer to, and room for the answers.

    A step is one number: `row` to predict that row, or `~row`, which is negative, to learn it.
    """

    steps: Array  # (steps,)
    user: Array  # (rows,)
    item: Array  # (rows,)
    seconds: Array  # (rows,)
    stars: Array  # (rows,): each rating in stars; empty for queries
    level: Array  # (rows,): the index of each rating's level; empty for queries
    predicted: Array  # (rows,): output, in stars
    probabilities: Array  # (rows, levels): output; no columns if the model has no distribution


@inline
def is_prediction(step: int) -> bool:
    return step >= 0


@inline
def row_of(step: int) -> int:
    """The row that a step predicts or learns."""
    return max(step, ~step)


@inline
def same_user_and_time(schedule: Schedule, row: int, other: int) -> bool:
    """Whether two rows share all that is worked out of their user, as in a list. `other` may be `NO_ROW`."""
    if other == NO_ROW:
        return False
    return schedule.user[row] == schedule.user[other] and schedule.seconds[row] == schedule.seconds[other]


def stream_steps(count: int, starts: Array) -> Array:
    """The steps that learn `count` rows, and predict first each group that begins at one of `starts`.

    >>> stream_steps(4, np.array([1, 3])).tolist() == [~0, 1, 2, ~1, ~2, 3, ~3]
    True
    """
    first = starts[0] if len(starts) else count  # rows before the first group are only learned
    rows = np.arange(first, count)
    steps = np.empty(first + 2 * len(rows), np.int64)
    steps[:first] = ~np.arange(first)
    if len(starts) == len(rows):  # a short cut for the usual stream, whose groups are single rows
        steps[first::2] = rows
        np.invert(rows, out=steps[first + 1 :: 2])
        return steps
    sizes = np.diff(starts, append=count)
    predict_at = rows + np.repeat(starts - first, sizes)
    learn_at = predict_at + np.repeat(sizes, sizes)
    steps[predict_at] = rows
    steps[learn_at] = ~rows
    return steps
