"""Items' attributes, which are all that can be known of a new item."""

import math
import zlib
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities
from tarsbench.core.state import record
from tarsbench.models.attributes import tags
from tarsbench.models.compiled.jit import helper
from tarsbench.models.trail.request import Request, total_weight

WIDTH = 6  # an item's further tags are left out
NO_TAG = 0
TAG_NUMBERS = 1 << 16  # tags are hashed, so that a new one needs no vocabulary
PRIOR = 1  # each history starts with this weight of the catalogue's usual tags
LEAST = 0.01  # keeps the odds finite where every item has a tag


@record("TrailTags")
class Tags(NamedTuple):
    of_item: Array  # (items, WIDTH)
    counts: Array  # (TAG_NUMBERS,): how many of the learned items have each


def empty_tags() -> Tags:
    return Tags(np.zeros((0, WIDTH), np.uint16), np.zeros(TAG_NUMBERS, np.int32))


def tags_with(known: Tags, items: Entities) -> Tags:
    """The tags with those of any further `items`."""
    new = items[len(known.of_item) :]
    if not len(new):
        return known
    rows = np.full((len(new), WIDTH), NO_TAG, np.uint16)
    for row, names in zip(rows, tags(new), strict=True):
        numbers = [zlib.crc32(name.encode()) % (TAG_NUMBERS - 1) + 1 for name in dict.fromkeys(names)]
        row[: len(numbers)] = numbers[:WIDTH]
    return Tags(np.vstack([known.of_item, rows]), known.counts)


@helper
def set_log_odds(out: Array, known: Tags, request: Request, speed: int, marks: Array) -> None:
    """Naive Bayes: the sum over an item's tags of log(their odds in the history / their usual odds)."""
    recent = request.recent
    total = total_weight(recent, speed) + PRIOR
    for k, item in enumerate(recent.item):
        for tag in known.of_item[item]:
            marks[tag] -= recent.weights[speed, k]  # below 0 until it is turned into odds

    # A tag that the history lacks gets `absent`. The marks hold only what the others get beyond that.
    absent = np.float32(math.log(PRIOR / total))
    marks[NO_TAG] = -absent
    for item in recent.item:
        for tag in known.of_item[item]:
            if marks[tag] < 0:
                usual = PRIOR * max(known.counts[tag], 1) / (request.n_items + 1)
                held = usual - marks[tag]
                marks[tag] = max(math.log(held / max(total - held, LEAST) * (total - usual) / usual), 0)

    for item in range(request.n_items):
        log_odds = absent * np.float32(WIDTH)
        for column in range(WIDTH):
            log_odds += marks[known.of_item[item, column]]
        out[item] = log_odds

    marks[NO_TAG] = 0
    for item in recent.item:
        for tag in known.of_item[item]:
            marks[tag] = 0
