"""Online models, which must learn their first ratings before they can know what scale suits them.

Such a model keeps its first ratings. At fixed counts it chooses its working scale again, and if that
changes, it starts afresh and learns them again.
"""

import copy
from abc import abstractmethod
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.errors import DataError
from tarsbench.core.interactions import Predictions, Ratings
from tarsbench.core.scale import Scale
from tarsbench.core.state import record
from tarsbench.models.working_scale import ScaledModel

CONFIRMING_COUNT = 1000  # a given grid that suits this many ratings is final
MOST_KEPT = 100_000  # by now any scale is final, which bounds the memory and the work of starting afresh
# The counts at which the scale is chosen: 1, 2, 3, ..., then each about a quarter more than the last.
_REVIEW_STEPS = 52  # 1.25 ** 52 is about MOST_KEPT
REVIEW_COUNTS = np.unique(np.geomspace(1, MOST_KEPT, _REVIEW_STEPS).round().astype(int)).tolist()
NO_GROUPS = np.zeros(0, np.int64)  # as `starts`: learn every row, and predict none


@record("Replay")
class Replay(NamedTuple):
    """All that a model needs to start afresh."""

    ratings: Ratings  # those learned so far
    fitted: int  # how many of them `fit` was given
    rng: np.random.Generator  # as it was before `fit`

    @property
    def after_fit(self) -> Ratings:
        """The ratings that `update` and `stream` were given."""
        return self.ratings[self.fitted :]


class OnlineModel(ScaledModel):
    """A model with `fit`, `update` and `stream`, all made from a subclass's `_start` and `_learn`."""

    replay: Replay | None = None  # None once the working scale is final

    @abstractmethod
    def _start(self) -> None:
        """Set the state of a model that has seen nothing but `self.scale`."""

    @abstractmethod
    def _learn(self, ratings: Ratings, starts: Array) -> Predictions:
        """Learn `ratings`, predicting first each group that begins at one of `starts`.

        They are on the working scale. Rows before the first group are only learned.
        """

    def _fit(self, ratings: Ratings) -> None:
        """Learn the first ratings, after `_start`. A model with a batch algorithm overrides this."""
        self._learn(ratings, NO_GROUPS)

    def fit(self, ratings: Ratings) -> None:
        ratings = ratings.in_time_order()
        self._set_scale(self._choose_scale(ratings.value, ratings.scale), ratings.scale)
        self.replay = None
        if not self._is_final(self.scale, len(ratings)):
            kept = _joined(ratings[:0], ratings)
            self.replay = Replay(kept, len(ratings), copy.deepcopy(self.rng))
        self._start_with(ratings)

    def update(self, ratings: Ratings) -> None:
        """Learn further ratings, in the order given."""
        replay, changes = self._review(ratings)
        if replay and changes:
            last_scale = changes[max(changes)]
            self._restart(replay, last_scale)
            ratings = replay.after_fit
        self._learn(self._on_working_scale(ratings), NO_GROUPS)

    def stream(self, ratings: Ratings, starts: Array) -> Predictions:
        """For each group of rows, which begin at `starts`: predict it, then learn it."""
        replay, changes = self._review(ratings)
        if replay and changes:
            return self._stream_with_restarts(replay, changes, len(ratings), starts)
        return self._learn(self._on_working_scale(ratings), starts)

    def _stream_with_restarts(
        self, replay: Replay, changes: dict[int, Scale], new_count: int, starts: Array
    ) -> Predictions:
        """Stream the last `new_count` ratings of `replay`, starting afresh at each change of scale."""
        # Here, rows count from the first that was learned after `fit`.
        learned = replay.after_fit
        first_new = len(learned) - new_count
        starts = starts + first_new
        group_bounds = np.r_[starts, len(learned)]
        scale_from_row = {first_new: self.scale}
        for count, scale in changes.items():  # a change waits until its group has been learned
            next_bound = group_bounds[np.searchsorted(group_bounds, count - replay.fitted)]
            scale_from_row[next_bound] = scale
        parts = []
        for start, stop in pairwise([*scale_from_row, len(learned)]):
            self._restart(replay, scale_from_row[start])
            groups = starts[(start <= starts) & (starts < stop)]
            parts.append(self._learn(self._on_working_scale(learned[:stop]), groups)[start:])
        return Predictions.join(parts)

    def _review(self, ratings: Ratings) -> tuple[Replay | None, dict[int, Scale]]:
        """Add `ratings` to the replay. Return it, and each new scale by the count from which it holds."""
        if ratings.scale != self.given_scale:
            raise DataError(f"the model learned the scale {self.given_scale}, not {ratings.scale}")
        if self.replay is None:
            return None, {}
        before = len(self.replay.ratings)
        replay = self.replay._replace(ratings=_joined(self.replay.ratings, ratings))
        self.replay = replay
        scale = self.scale
        changes = {}
        for count in REVIEW_COUNTS:
            if before < count <= len(replay.ratings):
                chosen = self._choose_scale(replay.ratings.value[:count], self.given_scale, scale)
                if chosen != scale:
                    changes[count] = chosen
                    scale = chosen
                if self._is_final(scale, count):
                    self.replay = None
                    break
        return replay, changes

    def _is_final(self, scale: Scale, count: int) -> bool:
        """Whether `scale`, chosen from `count` ratings, will never be reviewed again."""
        is_given_grid = scale == self.given_scale and not scale.continuous
        return count >= (CONFIRMING_COUNT if is_given_grid else MOST_KEPT)

    def _restart(self, replay: Replay, scale: Scale) -> None:
        """Become what `fit` would have made on `scale`."""
        self._set_scale(scale, self.given_scale)
        self.rng = copy.deepcopy(replay.rng)
        self._start_with(replay.ratings[: replay.fitted])

    def _start_with(self, ratings: Ratings) -> None:
        self._start()
        if len(ratings):
            self._fit(self._on_working_scale(ratings))


def _joined(first: Ratings, second: Ratings) -> Ratings:
    """The rows of both. They are a copy wherever they may be kept, as the caller may reuse its arrays."""
    if not len(first) and len(second) >= MOST_KEPT:
        return second
    return concatenated(first, second)


def concatenated(first: Ratings, second: Ratings) -> Ratings:
    """A copy of the rows of both. Where there is no time, it is 0."""
    times = [np.zeros(len(part), np.int64) if part.time is None else part.time for part in (first, second)]
    return replace(
        second,
        user=np.concatenate([first.user, second.user]),
        item=np.concatenate([first.item, second.item]),
        time=np.concatenate(times),
        value=np.concatenate([first.value, second.value]),
        users=max(first.users, second.users, key=len),
        items=max(first.items, second.items, key=len),
    )
