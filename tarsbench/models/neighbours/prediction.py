"""The neighbourhood models' kernel, which predicts by averaging over neighbours.

It answers all queries of one target before those of the next, so it holds the sums of one target at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import kernel, substep
from tarsbench.models.neighbours.agenda import Agenda, catch_up, empty_agenda
from tarsbench.models.neighbours.choice import choose_highest
from tarsbench.models.neighbours.lists import RatingLists, Side, list_at
from tarsbench.models.neighbours.means import Searches, fill_means, room_for_searches
from tarsbench.models.neighbours.similarity import (
    PairSums,
    RowCache,
    clear,
    correlate,
    fill_row,
    no_pair_sums,
)


class NeighbourSettings(NamedTuple):
    """The parameters, as the kernel needs them."""

    decay: float  # for each second
    shrinkage: float
    max_neighbours: int
    centred: bool
    transposed: bool  # similarity is symmetric: read it from the neighbour's cached row, not the target's


class Neighbours(NamedTuple):
    """All that the kernel reads of a model."""

    targets: Side
    raters: Side
    cache: RowCache
    settings: NeighbourSettings


class TargetQueries(NamedTuple):
    """Some rows, and the order in which to answer them."""

    target: Array  # (rows,)
    rater: Array  # (rows,)
    seconds: Array  # (rows,)
    predicted: Array  # (rows,): in stars. It comes with the answer for a new target and a new rater.
    order: Array  # (queries,): the rows to answer, target by target
    visible: Array  # (queries,): how much of the stream each of those sees


class Work(NamedTuple):
    """One thread's working memory."""

    pairs: PairSums
    agenda: Agenda
    # The others are for one query, and have the shape (most ratings of a rater,).
    similarity: Array  # of the target to each one that the rater has rated
    neighbours: Array  # the places in `similarity` of the most similar
    centres: Array  # what each neighbour's rating is compared with
    searches: Searches


def make_work(targets: RatingLists, raters: RatingLists) -> Work:
    longest = raters.lists.count.max(initial=0)
    return Work(
        pairs=no_pair_sums(len(targets.total), longest),
        agenda=empty_agenda(targets.lists.count.max(initial=0)),
        similarity=np.zeros(longest, np.float32),
        neighbours=np.zeros(longest, np.uint32),
        centres=np.zeros(longest),
        searches=room_for_searches(longest),
    )


@kernel
def answer_targets(model: Neighbours, queries: TargetQueries, first: int, stop: int, work: Work) -> None:
    """Answer the rows `queries.order[first:stop]`, which are all the rows of some targets."""
    order = queries.order
    while first < stop:
        end = first + 1
        while end < stop and queries.target[order[end]] == queries.target[order[first]]:
            end += 1
        _answer_target(model, queries, order[first:end], queries.visible[first:end], work)
        first = end


@substep
def _answer_target(
    model: Neighbours, queries: TargetQueries, rows: Array, visible: Array, work: Work
) -> None:
    """Predict the target's mean, plus the deviations of its neighbours among what the rater has rated."""
    target = queries.target[rows[0]]
    rated = model.raters.ratings
    is_cached = len(model.cache.rows) > 0
    caught_up = 0  # the queries whose pairs are in the sums
    for query, row in enumerate(rows):
        first, end, mean = list_at(model.targets, target, visible[query])
        start, stop, rater_mean = list_at(model.raters, queries.rater[row], visible[query])
        if first < end and start < stop:
            while not is_cached and caught_up <= query:
                catch_up(work.agenda, work.pairs, model.targets, model.raters, target, visible, caught_up)
                caught_up += 1
            count = _choose(work, model, target, rated.other[start:stop], visible[query], mean)
            stars, rated_at = rated.stars[start:stop], rated.seconds[start:stop]
            deviation = _deviation(work, count, stars, rated_at, queries.seconds[row], model.settings.decay)
            queries.predicted[row] = mean + deviation
        elif first < end:
            queries.predicted[row] = mean
        elif start < stop:
            queries.predicted[row] = rater_mean
    clear(work.pairs)


@substep
def _choose(work: Work, model: Neighbours, target: int, others: Array, visible: int, mean: float) -> int:
    """Find the target's neighbours among `others`, and their centres. Return their number."""
    similarity = work.similarity[: len(others)]
    _fill_similarity(similarity, model, target, others, work.pairs)
    count = choose_highest(work.neighbours, similarity, model.settings.max_neighbours)
    if model.settings.centred:
        fill_means(work.centres, model.targets, others, work.neighbours[:count], visible, work.searches)
    else:
        for n in range(count):
            work.centres[n] = mean
    return int(count)


@substep
def _deviation(work: Work, count: int, stars: Array, rated_at: Array, seconds: float, decay: float) -> float:
    """The neighbours' average, with the weights ``similarity * exp(-decay * age)``."""
    neighbours = work.neighbours[:count]
    youngest = math.inf  # ages count from it, or old ratings' weights would all round to 0
    if decay:
        for k in neighbours:
            youngest = min(youngest, abs(seconds - rated_at[k]))
    weighted_sum = 0.0
    total_weight = 0.0
    for n, k in enumerate(neighbours):
        weight = np.float64(work.similarity[k])
        if decay:
            weight *= math.exp(decay * (youngest - abs(seconds - rated_at[k])))
        weighted_sum += weight * (stars[k] - work.centres[n])
        total_weight += weight
    return weighted_sum / total_weight if count else 0.0


@substep
def _fill_similarity(out: Array, model: Neighbours, target: int, others: Array, pairs: PairSums) -> None:
    """Fill `out` with the target's similarity to each of `others`."""
    cache, shrinkage = model.cache, model.settings.shrinkage
    targets, raters = model.targets.ratings, model.raters.ratings
    if not len(cache.rows):
        correlate(out, pairs, target, others, shrinkage)
    elif model.settings.transposed:
        for k, other in enumerate(others):
            if not cache.is_filled[other]:
                fill_row(cache, pairs, targets, raters, np.int64(other), shrinkage)
            out[k] = cache.rows[cache.place[other], target]
    else:
        if not cache.is_filled[target]:
            fill_row(cache, pairs, targets, raters, target, shrinkage)
        row = cache.rows[cache.place[target]]
        for k in range(len(others)):
            out[k] = row[others[k]]
