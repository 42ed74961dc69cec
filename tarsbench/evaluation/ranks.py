"""Where an item stands in a list, without sorting the list."""

import numpy as np
from numpy import ndarray as Array

from tarsbench.models.compiled.jit import inline, kernel, substep

uint32 = np.uint32
ITEMS_AT_ONCE = 4096  # their scores stay in the processor's fastest cache for all the events of a list


@inline
def _tie_order(key: int, item: int) -> int:
    """A random order of the items for each key, with no two alike: the last step of MurmurHash3."""
    mixed = uint32(uint32(item) + uint32(key))
    mixed = uint32((mixed ^ (mixed >> uint32(16))) * uint32(0x85EBCA6B))
    mixed = uint32((mixed ^ (mixed >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(mixed ^ (mixed >> uint32(16)))  # type: ignore[return-value]


@kernel
def fill_tie_orders(out: Array, keys: Array, items: Array) -> None:
    """Each item's place in the order of its key. All three have one shape."""
    for n in range(len(out)):
        out[n] = _tie_order(keys[n], items[n])


@kernel
def fill_ranks(out: Array, scores: Array, keys: Array, lists: Array, items: Array) -> None:
    """Set `out[n]` to the rank, from 1, of `items[n]` in the list `lists[n]`.

    `scores` has shape (lists, items), and `keys` (lists,) picks each list's order of equal scores.
    """
    for n in range(len(out)):
        out[n] = 1
    for first in range(0, scores.shape[1], ITEMS_AT_ONCE):
        for n in range(len(out)):
            row = scores[lists[n]]
            out[n] += _count_ahead(
                row[first : first + ITEMS_AT_ONCE], first, row[items[n]], items[n], keys[lists[n]]
            )


@substep
def _count_ahead(scores: Array, first: int, own: float, item: int, key: int) -> int:
    """How many of the items from `first` on, which have `scores`, come before `item`, which has `own`."""
    above = equal = uint32(0)
    for place in range(len(scores)):
        above = uint32(above + uint32(scores[place] > own))
        equal = uint32(equal + uint32(scores[place] == own))
    is_among_them = first <= item < first + len(scores)
    if equal > is_among_them:
        own_order = _tie_order(key, item)
        for place in range(len(scores)):
            is_ahead = (scores[place] == own) & (_tie_order(key, first + place) < own_order)
            above = uint32(above + uint32(is_ahead))
    return above  # type: ignore[return-value]


@kernel
def hide_items(scores: Array, items: Array, firsts: Array, lengths: Array) -> None:
    """In each row of `scores`, give -inf to the `lengths[row]` entries of `items` from `firsts[row]` on."""
    for row in range(len(scores)):
        for item in items[firsts[row] : firsts[row] + lengths[row]]:
            scores[row, item] = -np.inf


@kernel
def fill_catalogue(out: Array, scores: Array, sizes: Array, last: float) -> None:
    """Copy `scores`. The first `sizes[row]` items of a row get at least `last`, and any further ones -inf."""
    for row in range(len(out)):
        given, whole = scores[row], out[row]
        scored = min(len(given), sizes[row])
        for item in range(scored):
            whole[item] = max(given[item], last)
        for item in range(scored, len(whole)):
            whole[item] = last if item < sizes[row] else -np.inf
