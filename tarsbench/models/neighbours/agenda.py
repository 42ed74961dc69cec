"""Bring one target's sums up to date for each of its queries in turn.

Each rating of the target is paired with all ratings by the same rater, and a pair counts once both are
visible. So a rating waits on the agenda of the next query that sees a new pair of it. No pair is added twice,
and no query goes through the ratings that have nothing new for it.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline, substep
from tarsbench.models.compiled.storage import first_after, list_bounds
from tarsbench.models.neighbours.arrivals import arrivals_of, hidden_of
from tarsbench.models.neighbours.lists import Side
from tarsbench.models.neighbours.similarity import PairSums, add_pairs

NONE = -1


class Agenda(NamedTuple):
    """A linked list of ratings for each query. Both are numbered from 0 within their target."""

    first: Array  # (queries,): the first rating that waits for each, or NONE
    following: Array  # (ratings,): the next that waits for the same query, or NONE
    paired: Array  # (ratings,): with how many of its rater's ratings each has been paired


def empty_agenda(most_ratings: int) -> Agenda:
    """A stream has a query for each rating at most. Any other queries see all at once, and need one list."""
    return Agenda._make(np.zeros((3, most_ratings + 1), np.int64))


@substep
def _start(agenda: Agenda, targets: Side, target: int, visible: Array) -> None:
    """Let each rating of the target wait for the first query that sees it. `visible` is for each query."""
    start, stop = list_bounds(targets.ratings.lists, target)
    first_arrival, end = arrivals_of(targets.arrivals, target)
    earlier = stop - start - (end - first_arrival)  # the ratings from before the stream
    for query in range(min(len(visible), len(agenda.first))):
        agenda.first[query] = NONE
    query = 0
    for rating in range(stop - start):
        if rating >= earlier:
            row = targets.arrivals.row[first_arrival + rating - earlier]
            while query < len(visible) and visible[query] <= row:
                query += 1
        agenda.paired[rating] = 0
        if query < len(visible):
            _wait(agenda, rating, query)


@substep
def catch_up(
    agenda: Agenda, pairs: PairSums, targets: Side, raters: Side, target: int, visible: Array, query: int
) -> None:
    """Add the pairs that this query is the first to see. It is called for the queries in turn, from 0."""
    if query == 0:
        _start(agenda, targets, target, visible)
    first_row = list_bounds(targets.ratings.lists, target)[0]
    rating = agenda.first[query] if query < len(agenda.first) else NONE
    while rating != NONE:
        following = agenda.following[rating]
        rater = np.int64(targets.ratings.other[first_row + rating])
        start, stop = list_bounds(raters.ratings.lists, rater)
        first_hidden, end = hidden_of(raters.arrivals, rater, visible[query])
        new = slice(start + agenda.paired[rating], stop - (end - first_hidden))
        x = targets.ratings.stars[first_row + rating]
        add_pairs(pairs, x, raters.ratings.other[new], raters.ratings.stars[new])
        agenda.paired[rating] = new.stop - start
        if first_hidden < end:
            later = first_after(visible, query + 1, len(visible), raters.arrivals.row[first_hidden])
            if later < len(visible):
                _wait(agenda, rating, later)
        rating = following


@inline
def _wait(agenda: Agenda, rating: int, query: int) -> None:
    agenda.following[rating] = agenda.first[query]
    agenda.first[query] = rating
