"""For each item, the items that most often stand near it in users' histories."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.state import record
from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.trail.arithmetic import BLOCK
from tarsbench.models.trail.request import EVEN, FAST, MIDDLING, Recent, total_weight

NEXT, AFTER, BEFORE = range(3)  # the other item came right after this one, soon after it, or shortly before
KINDS = 3
BUCKET = 16  # an item can stand in only so many places of a table, which fill one cache line
FAINT = 0.02  # a smaller weight is not worth its time
PRIOR = 5  # imaginary followers of each item, which make a small table count less


@record("TrailFollowers")
class Followers(NamedTuple):
    other: Array  # (items, places): a place with no weight is free
    weights: Array  # (items, KINDS, places)
    totals: Array  # (items, KINDS): with the weights of items that have lost their place


def empty_followers(places: int) -> Followers:
    return Followers(
        other=np.zeros((0, places), np.uint32),
        weights=np.zeros((0, KINDS, places), np.float32),
        totals=np.zeros((0, KINDS), np.float32),
    )


@inline
def start_followers(followers: Followers, item: int) -> None:
    """Free places name different items, since adding their zeros to one would be slow."""
    for place in range(followers.other.shape[1]):
        followers.other[item, place] = place % BLOCK


@helper
def learn_followers(followers: Followers, recent: Recent, item: int) -> None:
    """`item` has come after these events."""
    for k, earlier in enumerate(recent.item):
        weight = recent.weights[MIDDLING, k]
        if weight < FAINT:
            break
        place = _place_of(followers, earlier, item)
        _add(followers, earlier, NEXT, place, recent.weights[FAST, k])
        _add(followers, earlier, AFTER, place, weight)
        _add(followers, item, BEFORE, _place_of(followers, item, earlier), weight)


@inline
def _add(followers: Followers, owner: int, kind: int, place: int, weight: float) -> None:
    followers.weights[owner, kind, place] += weight
    followers.totals[owner, kind] += weight


@inline
def _place_of(followers: Followers, owner: int, item: int) -> int:
    """The place of `item` in the owner's table. A newcomer takes the weakest place of its bucket."""
    other, weights = followers.other[owner], followers.weights[owner]
    first = item % (len(other) // BUCKET) * BUCKET
    for place in range(first, first + BUCKET):
        if other[place] == item:
            return place
    weakest, least = first, np.inf
    for place in range(first, first + BUCKET):
        weight = weights[AFTER, place] + weights[BEFORE, place]
        if weight < least:
            weakest, least = place, weight
    other[weakest] = item
    for kind in range(KINDS):
        weights[kind, weakest] = 0
    return weakest


@helper
def add_followers(out: Array, followers: Followers, kind: int, recent: Recent, speed: int) -> None:
    """Add to `out` each item's share of a table's weight, averaged over the recent items' tables."""
    total = total_weight(recent, speed)
    for k, owner in enumerate(recent.item):
        share = recent.weights[speed, k] / total
        if speed == EVEN or share > FAINT:
            scale = np.float32(share / (followers.totals[owner, kind] + PRIOR))
            other, weights = followers.other[owner], followers.weights[owner, kind]
            for place in range(len(other)):
                out[other[place]] += scale * weights[place]
