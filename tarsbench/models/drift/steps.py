"""Share the steps of a sweep among threads, each of which takes them for some of the owners."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.threads import in_ranges
from tarsbench.models.drift.ahead import Job

BATCH_RATINGS = 2048  # enough to fill vector instructions, and few enough to stay in the fastest cache
# Costs, counted in ratings.
OWNER_COST = 20  # mostly that of solving for its vector
LEAST_COST = 60_000  # that is worth a thread


class Part(NamedTuple):
    """The work of one thread: some whole batches, and the owners in them."""

    batches: slice
    owners: slice


class Steps:
    """One side's steps, which are put off until a result is needed, as threads take time to meet.

    A batch is a run of whole owners. A step adds up numbers only within an owner or a batch, which are fixed,
    and so no result depends on how the batches are shared out.

    Args:
        starts: (owners + 1,): each owner's first rating.

    Attributes:
        batch_starts: (batches + 1,): each batch's first rating.
    """

    def __init__(self, starts: Array) -> None:
        first_owners = np.searchsorted(starts, np.arange(0, starts[-1], BATCH_RATINGS))
        self._first_owners = np.union1d(first_owners, [len(starts) - 1])
        self.batch_starts = starts[self._first_owners]
        self._costs = np.diff(self.batch_starts) + OWNER_COST * np.diff(self._first_owners)
        self._steps: list[Callable[[Part], None]] = []
        self._jobs: list[Job] = []

    def add(self, step: Callable[[Part], None]) -> None:
        """Have `step` taken for all parts. In each, it follows the earlier steps."""
        self._steps.append(step)

    def beside(self, *jobs: Job) -> None:
        """Have `jobs` done meanwhile, each by one thread."""
        self._jobs += jobs

    def finish(self) -> None:
        """Take the steps, and do the jobs."""
        in_ranges(self._take, self._costs, LEAST_COST, beside=self._jobs)
        self._steps = []
        self._jobs = []

    def _take(self, first: int, stop: int) -> None:
        part = Part(slice(first, stop), slice(self._first_owners[first], self._first_owners[stop]))
        for step in self._steps:
            step(part)


def bounds_of(starts: Array, groups: slice) -> Array:
    """The `starts` of some groups, and the end of the last."""
    return starts[groups.start : groups.stop + 1]
