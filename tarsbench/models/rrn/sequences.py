"""Ratings as one sequence of time steps for each user, or each item."""

from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from tarsbench.core.state import record

TIME_INPUTS = 3  # the columns of `TimeSteps.inputs`


@record("Steps")
class TimeSteps(NamedTuple):
    """Time steps of `length` seconds. The training ratings lie in steps 0 to `last`.

    All earlier times count as step -1, and all later ones as step `last + 1`.
    """

    origin: float
    length: float
    last: int

    def of(self, seconds: Array) -> Array:
        """The step of each time."""
        return np.floor((seconds - self.origin) / self.length).clip(-1, self.last + 1).astype(np.int64)

    def point_key(self, owner: Array, step: Array) -> Array:
        """One number for each point, which sorts by owner and then by step."""
        return owner * self._keys_per_owner + step + 1

    def split_key(self, key: Array) -> tuple[Array, Array]:
        """The owner and the step of each key."""
        owner, rest = np.divmod(key, self._keys_per_owner)
        return owner, rest - 1

    def inputs(self, step: Array, previous_step: Array, is_first: Array) -> Tensor:
        """What the network is told of time, of shape (points, 3).

        The columns are a flag for an owner's first point, this step, and the owner's previous step. Steps
        are scaled so that the training span runs from -1 to 1.
        """
        previous_step = np.where(is_first, step, previous_step)
        scaled = np.column_stack([step, previous_step]) * 2 / (self.last + 1) - 1
        return torch.tensor(np.column_stack([is_first, scaled]), dtype=torch.float32)

    @property
    def _keys_per_owner(self) -> int:
        return len(range(-1, self.last + 2))


class Batch(NamedTuple):
    """Whole sequences, packed: every first point, longest sequence first, then every second point, and so on.

    The LSTM can then take one step for all sequences at once. Ratings are in the order of their points.
    """

    sizes: list[int]  # how many sequences have a first point, a second, ...
    keys: Array  # (points,)
    time_inputs: Tensor  # (points, 3)
    previous: Tensor  # (points,) the owner's point before; -1 for none
    offsets: Tensor  # (points,) each point's first rating
    rows: Tensor  # (ratings,) each rating's row in the training data
    point: Tensor  # (ratings,)
    owner: Tensor  # (ratings,)
    other: Tensor  # (ratings,)

    def to(self, device: torch.device) -> "Batch":
        return Batch._make(part.to(device) if isinstance(part, Tensor) else part for part in self)


def make_batches(
    owner: Array, other: Array, seconds: Array, steps: TimeSteps, count: int, rng: np.random.Generator
) -> list[Batch]:
    """Deal the owners at random into at most `count` batches. The arrays have the shape (ratings,)."""
    step = steps.of(seconds)
    batch_of_owner = rng.integers(count, size=owner.max() + 1)
    batch_of_rating = batch_of_owner[owner]
    batches = []
    for number in np.unique(batch_of_rating):
        rows = np.flatnonzero(batch_of_rating == number)
        batches.append(_pack(rows, owner, other, step, steps))
    return batches


def _pack(rows: Array, owner: Array, other: Array, step: Array, steps: TimeSteps) -> Batch:
    # The points, sorted by owner and then by step.
    keys, sorted_point = np.unique(steps.point_key(owner[rows], step[rows]), return_inverse=True)
    point_owner, point_step = steps.split_key(keys)
    place_in_sequence = np.arange(len(keys)) - np.searchsorted(point_owner, point_owner)
    sequence_length = np.bincount(point_owner)[point_owner]
    is_first = place_in_sequence == 0
    time_inputs = steps.inputs(point_step, np.roll(point_step, 1), is_first)

    # Where each goes in the batch.
    order = np.lexsort((-sequence_length, place_in_sequence))
    packed_position = np.argsort(order)
    previous = np.where(is_first, -1, np.roll(packed_position, 1))

    # The ratings follow their points.
    point = packed_position[sorted_point]
    by_point = np.argsort(point, kind="stable")
    rows = rows[by_point]
    point = point[by_point]
    return Batch(
        sizes=np.bincount(place_in_sequence).tolist(),
        keys=keys[order],
        time_inputs=time_inputs[torch.from_numpy(order)],
        previous=torch.from_numpy(previous[order]),
        offsets=torch.from_numpy(np.searchsorted(point, np.arange(len(keys)))),
        rows=torch.from_numpy(rows),
        point=torch.from_numpy(point),
        owner=torch.from_numpy(owner[rows]),
        other=torch.from_numpy(other[rows]),
    )
