"""All that Trail keeps of the events, for its signals to read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities
from tarsbench.core.state import record
from tarsbench.models.compiled.jit import substep
from tarsbench.models.compiled.storage import grown
from tarsbench.models.trail.clocks import Clocks, clocks_with_room, empty_clocks, tick
from tarsbench.models.trail.embeddings import (
    Embeddings,
    EmbeddingWork,
    empty_embeddings,
    learn_embeddings,
    start_embedding,
)
from tarsbench.models.trail.followers import Followers, empty_followers, learn_followers, start_followers
from tarsbench.models.trail.log import Log, append, empty_log, packed_log
from tarsbench.models.trail.request import Request
from tarsbench.models.trail.tags import Tags, empty_tags, tags_with

EVENTS, ITEMS = range(2)  # in `Memory.counts`


@record("TrailMemory")
class Memory(NamedTuple):
    log: Log
    followers: Followers
    clocks: Clocks
    embeddings: Embeddings
    tags: Tags
    counts: Array  # (2,): of the events and the items that are learned


def empty_memory(places: int, size: int) -> Memory:
    return Memory(
        log=empty_log(),
        followers=empty_followers(places),
        clocks=empty_clocks(),
        embeddings=empty_embeddings(size),
        tags=empty_tags(),
        counts=np.zeros(2, np.int64),
    )


def with_items(memory: Memory, items: Entities) -> Memory:
    """The memory with room for `items`, and with their attributes. What it was given is not changed."""
    return with_spare_room(memory, len(items))._replace(
        clocks=clocks_with_room(memory.clocks, len(items)), tags=tags_with(memory.tags, items)
    )


def with_spare_room(memory: Memory, n_items: int) -> Memory:
    """The same memory, in tables that have rows for at least so many items."""
    return _resized(memory, lambda table: grown(table, n_items))


def without_spare_room(memory: Memory) -> Memory:
    n_items = len(memory.clocks.count)
    return _resized(memory, lambda table: table[:n_items])._replace(log=packed_log(memory.log))


def _resized(memory: Memory, resize: Callable[[Array], Array]) -> Memory:
    """Apply `resize` to the large tables, which have a row for each item and may have spare ones."""
    *embeddings_of_items, pool = memory.embeddings
    return memory._replace(
        followers=Followers._make(map(resize, memory.followers)),
        embeddings=Embeddings._make([*map(resize, embeddings_of_items), pool]),
    )


@substep
def admit(memory: Memory, item: int, chance: Array) -> None:
    """Count the items up to this one as known."""
    for new in range(memory.counts[ITEMS], item + 1):
        start_followers(memory.followers, new)
        start_embedding(memory.embeddings, new, chance)
        for tag in memory.tags.of_item[new]:
            memory.tags.counts[tag] += 1
        memory.counts[ITEMS] += 1


@substep
def remember(
    memory: Memory, request: Request, item: int, stars: float, work: EmbeddingWork, chance: Array
) -> None:
    """Learn that the user of `request` chose `item` at its time."""
    learn_followers(memory.followers, request.recent, item)
    learn_embeddings(memory.embeddings, work, request, item, memory.counts[EVENTS], chance)
    tick(memory.clocks, item, request.seconds, stars)
    append(memory.log, request.user, item, request.seconds, stars)
    memory.counts[EVENTS] += 1
