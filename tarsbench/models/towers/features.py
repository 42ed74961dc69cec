"""What the towers read: attributes as token numbers, and the time context."""

from calendar import SATURDAY
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities
from tarsbench.core.state import record
from tarsbench.models.attributes import TITLE, commonest, encode, tokens

TITLE_WORDS = 15  # that are read of a title, as in the paper's pipeline
# These two bound the memory that an attribute takes.
MAX_VALUES = 32  # of one user or item
MAX_VOCABULARY = 50_000

Context = Literal["weekend", "day-of-week", "part-of-day"]
CONTEXT_COUNTS = {"weekend": 2, "day-of-week": 7, "part-of-day": 4}
HOURS_PER_PART_OF_DAY = 24 // CONTEXT_COUNTS["part-of-day"]


@record("Attribute")
class EncodedAttribute(NamedTuple):
    """One attribute of the users or items, with each token as a number from 1. 0 is padding."""

    name: str
    vocabulary: dict[str, int]
    rows: Array  # (users or items seen in training, width)

    @property
    def width(self) -> int:
        """The most tokens that are read of one user or item."""
        return self.rows.shape[1]

    def rows_of(self, entities: Entities, index: Array) -> Array:
        """The tokens for `index`, of shape (len(index), width). A newcomer's come from `entities`."""
        rows = self.rows.take(index, axis=0, mode="clip")
        is_new = index >= len(self.rows)
        if self.name in entities.attributes:
            texts = entities.attributes[self.name][index[is_new]]
            rows[is_new] = encode([tokens(self.name, text) for text in texts], self.vocabulary, self.width)
        else:
            rows[is_new] = 0
        return rows


def learn_attributes(entities: Entities) -> list[EncodedAttribute]:
    """Build a vocabulary for each attribute that has any value, and encode the attribute with it."""
    attributes = []
    for name, column in entities.attributes.items():
        token_lists = [tokens(name, text) for text in column]
        vocabulary = commonest(token_lists, MAX_VOCABULARY)
        if not vocabulary:
            continue
        longest = max(len(own) for own in token_lists)
        width = TITLE_WORDS if name == TITLE else min(longest, MAX_VALUES)
        attributes.append(EncodedAttribute(name, vocabulary, encode(token_lists, vocabulary, width)))
    return attributes


def time_context(time: Array, kind: Context, zone: str) -> Array:
    """Number each time's context in `zone`, from 0.

    Weekdays come before weekends, days count from Monday, and quarters of a day from midnight.
    """
    local = pd.DatetimeIndex(time.view("datetime64[ns]"), tz="UTC").tz_convert(zone)
    if kind == "part-of-day":
        return local.hour.to_numpy(np.int64) // HOURS_PER_PART_OF_DAY
    day = local.day_of_week.to_numpy(np.int64)
    if kind == "day-of-week":
        return day
    return (day >= SATURDAY).astype(np.int64)
