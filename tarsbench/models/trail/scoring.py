"""From a request to a score for each item: the signals' weighted sum, and for the best items the network."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import helper, inline
from tarsbench.models.compiled.linalg import fill, padded_zeros, vecmat
from tarsbench.models.trail.arithmetic import BLOCK, combine, highest
from tarsbench.models.trail.context import context_size, describe
from tarsbench.models.trail.memory import Memory
from tarsbench.models.trail.network import LEFT_OUT, SHORTLIST, NetworkWork, Weights, forward, network_work
from tarsbench.models.trail.request import Request
from tarsbench.models.trail.signals import read_signals
from tarsbench.models.trail.tags import TAG_NUMBERS

float32 = np.float32

HOPELESS = 30  # an item this far below the best has a chance of e ** -30
HALVINGS = 16  # at most, in the search for the shortlist's threshold
FULL_ENOUGH = 0.9 * SHORTLIST


class Work(NamedTuple):
    """Room for one request's numbers."""

    signals: Array  # (signals * items,), which `catalogue_of` shapes
    sums: Array  # (items,)
    marks: Array  # zeros, for any step to borrow
    context: Array
    shortlist: Array  # (SHORTLIST,): items
    short_signals: Array  # (signals, SHORTLIST)
    network: NetworkWork


def make_work(n_signals: int, n_items: int, units: int) -> Work:
    return Work(
        signals=padded_zeros(n_signals * (n_items + BLOCK)),
        sums=padded_zeros(n_items + BLOCK),
        marks=padded_zeros(max(n_items, TAG_NUMBERS)),
        context=padded_zeros(context_size(n_signals)),
        shortlist=np.zeros(SHORTLIST, np.uint32),
        short_signals=padded_zeros(n_signals, SHORTLIST),
        network=network_work(n_signals, units),
    )


class Catalogue(NamedTuple):
    """The parts of `Work` that one request's items fill. They are padded."""

    signals: Array  # (signals, items)
    sums: Array  # (items,)


@inline
def catalogue_of(work: Work, n_items: int) -> Catalogue:
    n_signals = len(work.short_signals)
    width = (n_items + BLOCK - 1) // BLOCK * BLOCK
    return Catalogue(work.signals[: n_signals * width].reshape(n_signals, width), work.sums[:width])


@helper
def read(work: Work, used: Array, memory: Memory, request: Request) -> None:
    """Fill the signals and the context."""
    signals = catalogue_of(work, request.n_items).signals
    read_signals(signals, used, memory, request, work.marks)
    describe(work.context, request, signals)


@helper
def make_shortlist(work: Work, weights: Weights, request: Request, excludes_seen: bool) -> int:
    """After `read`, fill the sums, the shortlist and its signals. Return its length."""
    signals, sums = catalogue_of(work, request.n_items)
    vecmat(work.network.mix, work.context, weights.mix)
    combine(sums, work.network.mix, signals)
    for padding in range(request.n_items, len(sums)):
        sums[padding] = LEFT_OUT
    if excludes_seen:
        for item in request.history.item:
            if item < request.n_items:
                sums[item] = LEFT_OUT

    threshold = _threshold(sums)
    count = 0
    for item in range(request.n_items):
        if sums[item] > threshold:
            work.shortlist[count] = item
            count += 1
    for row in range(len(signals)):
        fill(work.short_signals[row], 0)
        for place in range(count):
            work.short_signals[row, place] = signals[row, work.shortlist[place]]
    return count


@inline
def _threshold(sums: Array) -> float:
    """A number that at most `SHORTLIST` sums exceed, and nearly so many. Counting is quicker than sorting."""
    high = highest(sums)
    low = high - float32(HOPELESS)
    for _ in range(HALVINGS):
        middle = (low + high) / float32(2)
        count = np.int32(0)
        for item in range(len(sums)):
            count = np.int32(count + np.int32(sums[item] > middle))
        if count > SHORTLIST:
            low = middle
        elif count < FULL_ENOUGH:
            high = middle
        else:
            return middle
    return high


@helper
def write_scores(out: Array, work: Work, weights: Weights, request: Request, count: int) -> None:
    """After `make_shortlist`. Its items get scores from 1 upwards, and the others from 0 downwards."""
    sums = catalogue_of(work, request.n_items).sums
    top = highest(sums)
    for item in range(request.n_items):
        out[item] = sums[item] - top

    forward(work.network, weights, work.context, work.short_signals, count)
    scores = work.network.scores[:count]
    lowest = float32(np.inf)
    for score in scores:
        lowest = min(lowest, score)
    for place, score in enumerate(scores):
        out[work.shortlist[place]] = score - lowest + 1
