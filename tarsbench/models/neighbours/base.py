"""What the neighbourhood models share: they store ratings, and divide their queries among threads."""

from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.errors import ModelError
from tarsbench.core.interactions import Predictions, Queries, Ratings
from tarsbench.core.threads import in_parallel, in_ranges
from tarsbench.core.units import SECONDS_PER_DAY
from tarsbench.models.compiled.storage import UNLIMITED
from tarsbench.models.compiled.tally import COUNT, SUM
from tarsbench.models.neighbours.arrivals import NO_ARRIVALS, room_for_arrivals
from tarsbench.models.neighbours.lists import Side, append_all, no_ratings, with_room
from tarsbench.models.neighbours.prediction import (
    Neighbours,
    NeighbourSettings,
    TargetQueries,
    Work,
    answer_targets,
    make_work,
)
from tarsbench.models.neighbours.similarity import RowCache, empty_cache
from tarsbench.models.online import OnlineModel

Room = TypeVar("Room")

MIB = 2**20
NO_CACHE = empty_cache(np.arange(0), 0, 0)
# What is worth a thread: so many ratings to store, or so many pairs of them to visit.
RATINGS_A_THREAD = 50_000
PAIRS_A_THREAD = 1_000_000
FEW_QUERIES = 100  # for fewer, even to weigh the work would show


class Neighbourhood(OnlineModel):
    """A model that predicts a weighted average over positively correlated neighbours.

    It stores a whole stream first, and then predicts each row from the lists as they stood before its group.
    So the targets can be taken one at a time, by any number of threads, and no table of all pairs is needed.

    Attributes:
        targets: The ratings of each item, or of each user if `by_user`, as `RatingLists`.
        raters: The same ratings, listed by the other side.
        overall: (2,): the sum of all ratings in stars, and their count.
    """

    by_user: ClassVar[bool] = False
    _stored_as = {"raters": "judges"}

    @cached_property
    def _idle_caches(self) -> list[RowCache]:
        """Each serves one call of `predict` at a time."""
        return []

    @cached_property
    def _idle_work(self) -> list[Work]:
        """Each serves one thread at a time."""
        return []

    def _start(self) -> None:
        self.targets = no_ratings()
        self.raters = no_ratings()
        self.overall = np.zeros(2)
        self._forget_work()

    def _forget_work(self) -> None:
        """Drop what new ratings make stale."""
        self._idle_caches.clear()
        self._idle_work.clear()
        vars(self).pop("_pair_count", None)

    def predict(self, queries: Queries) -> Predictions:
        self._refuse_if_huge()
        target, rater = self._targets_and_raters(queries)
        predicted = np.full(len(queries), self.overall[SUM] / max(self.overall[COUNT], 1))
        order = target.argsort(kind="stable")
        visible = np.zeros(len(order), np.int64)  # there is no stream
        asked = TargetQueries(target, rater, queries.seconds, predicted, order, visible)
        of_all = _take(self._idle_caches) or self._cache_for(np.arange(len(self.targets.total)))
        cache = of_all
        # One rater and many targets, as in `recommend`, need fewer rows the other way round.
        is_one_list = len(rater) > 1 and bool((rater == rater[0]).all())
        if is_one_list and not len(cache.rows) and len(rated := self._rated_by(rater[0])) < len(target):
            cache = self._cache_for(rated)
        transposed = is_one_list and len(cache.rows) > 0
        sides = Side(self.targets, NO_ARRIVALS), Side(self.raters, NO_ARRIVALS)
        self._answer(Neighbours(*sides, cache, self._settings(transposed)), asked)
        self._idle_caches.append(of_all)
        return self._on_given_scale(predicted)

    def _learn(self, ratings: Ratings, starts: Array) -> Predictions:
        self._forget_work()
        target, rater = self._targets_and_raters(ratings)
        stars, seconds = ratings.stars, ratings.seconds
        self.targets = with_room(self.targets, target)
        self.raters = with_room(self.raters, rater)
        if len(starts):
            self._refuse_if_huge()
        targets, raters = self._store(target, rater, stars, seconds, is_stream=len(starts) > 0)
        sums = np.concatenate(([self.overall[SUM]], stars)).cumsum()  # of the ratings before each row
        earlier_count = self.overall[COUNT]
        self.overall = np.array([sums[-1], earlier_count + len(stars)])

        predicted = np.zeros(len(ratings))
        if len(starts):
            first = starts[0]
            visible = np.repeat(starts, np.diff(starts, append=len(ratings))).astype(np.int64)
            predicted[first:] = sums[visible] / np.maximum(earlier_count + visible, 1)
            order = targets.arrivals.row[targets.arrivals.row >= first].astype(np.int64)
            asked = TargetQueries(target, rater, seconds, predicted, order, visible[order - first])
            self._answer(Neighbours(targets, raters, NO_CACHE, self._settings()), asked)
        return self._on_given_scale(predicted)

    def _cache_for(self, kept: Array) -> RowCache:
        return empty_cache(kept, len(self.targets.total), self.params.memory_mib * MIB)

    def _rated_by(self, rater: int) -> Array:
        """The distinct targets in a rater's list."""
        lists = self.raters.lists
        if rater >= len(lists.count):
            return np.arange(0)
        return np.unique(self.raters.other[lists.start[rater] :][: lists.count[rater]])

    def _targets_and_raters(self, rows: Ratings | Queries) -> tuple[Array, Array]:
        return (rows.user, rows.item) if self.by_user else (rows.item, rows.user)

    def _store(
        self, target: Array, rater: Array, stars: Array, seconds: Array, is_stream: bool
    ) -> list[Side]:
        """Add ratings to the lists, which have room. Return the targets and the raters."""
        owners = target, rater
        sides = [
            Side(lists, room_for_arrivals(owner, len(lists.total)) if is_stream else NO_ARRIVALS)
            for lists, owner in zip((self.targets, self.raters), owners, strict=True)
        ]

        def store(n: int) -> None:
            free = sides[n].arrivals.bounds.copy()
            append_all(sides[n], free, owners[n], owners[1 - n], stars, seconds)

        in_parallel(store, range(len(sides)), most=len(sides) if len(stars) >= RATINGS_A_THREAD else 1)
        return sides

    def _answer(self, model: Neighbours, queries: TargetQueries) -> None:
        """Share the targets among threads, each of which fills only its own targets' rows of the cache."""
        idle_work = self._idle_work

        def answer(first: int, stop: int) -> None:
            work = _take(idle_work) or make_work(self.targets, self.raters)
            answer_targets(model, queries, first, stop, work)
            idle_work.append(work)

        target = queries.target[queries.order]
        is_small = len(target) < FEW_QUERIES or target[0] == target[-1] or not self.overall[COUNT]
        if is_small or model.settings.transposed:
            answer(0, len(target))
            return
        bounds = np.flatnonzero(np.diff(target, prepend=-1, append=-1))
        costs = self._costs(target[bounds[:-1]], np.diff(bounds), model.cache)
        in_ranges(lambda first, stop: answer(int(bounds[first]), int(bounds[stop])), costs, PAIRS_A_THREAD)

    def _costs(self, target: Array, query_counts: Array, cache: RowCache) -> Array:
        """Each query reads a rater's list, and so does each rating of a target that is not cached."""
        rating_counts = self.targets.lists.count.take(target, mode="clip")
        if len(cache.rows):
            rating_counts[cache.is_filled.take(target, mode="clip")] = 0
        usual_length = self._pair_count / self.overall[COUNT]
        return (query_counts + rating_counts) * usual_length

    def _settings(self, transposed: bool = False) -> NeighbourSettings:
        params = self.params
        return NeighbourSettings(
            decay=getattr(params, "decay", 0) / SECONDS_PER_DAY,
            shrinkage=float(params.shrinkage),
            max_neighbours=min(params.neighbours or UNLIMITED, UNLIMITED),
            centred=params.centred,
            transposed=transposed,
        )

    @cached_property
    def _pair_count(self) -> float:
        """About how many pairs of ratings share a rater."""
        list_sizes = self.raters.lists.capacity.astype(float)
        return float(list_sizes @ list_sizes)

    def _refuse_if_huge(self) -> None:
        if self._pair_count > self.params.max_pairs:
            raise ModelError(
                f"too large: comparing neighbours would visit about {self._pair_count:.0e} pairs of ratings, "
                f"and the limit max_pairs is {self.params.max_pairs:.0e}"
            )


def _take(idle: list[Room]) -> Room | None:
    """Remove one of `idle`, if there is any. Another thread may take the last at any moment."""
    try:
        return idle.pop()
    except IndexError:
        return None
