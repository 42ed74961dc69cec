"""Attributes as tokens. `title` is text; any other attribute is a list of values separated by |."""

import re
from collections import Counter

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.interactions import Entities

TITLE = "title"
_YEAR = re.compile(r"\s*\((\d{3})\d\)\s*$")  # "(1995)" at the end of a title; it captures the decade, 199


def tokens(name: str, text: str) -> list[str]:
    """The tokens in one value of the attribute `name`.

    >>> tokens("title", "Toy Story (1995)"), tokens("genres", "Comedy | Drama")
    (['toy', 'story'], ['Comedy', 'Drama'])
    """
    if name == TITLE:
        return re.findall(r"\w+", _YEAR.sub("", text).lower())
    return [value for part in text.split("|") if (value := part.strip())]


def tags(entities: Entities) -> list[list[str]]:
    """For each user or item, all its values as `name=value`. A title gives only its year's decade."""
    found: list[list[str]] = [[] for _ in range(len(entities))]
    for name, column in entities.attributes.items():
        texts = column.tolist()
        tags_of_text = {text: _tags_in(name, text) for text in set(texts)}  # most are shared by many
        for entity_tags, text in zip(found, texts, strict=True):
            entity_tags += tags_of_text[text]
    return found


def _tags_in(name: str, text: str) -> list[str]:
    values = _YEAR.findall(text) if name == TITLE else tokens(name, text)
    return [f"{name}={value}" for value in values]


def commonest(lists: list[list[str]], most: int, least_count: int = 1) -> dict[str, int]:
    """A vocabulary: the `most` most frequent tokens that occur `least_count` times, numbered from 1."""
    counts = Counter(token for token_list in lists for token in token_list).most_common(most)
    return {token: number for number, (token, count) in enumerate(counts, 1) if count >= least_count}


def encode(lists: list[list[str]], vocabulary: dict[str, int], width: int) -> Array:
    """A row of at most `width` token numbers for each list, filled up with 0. Unknown tokens are left out."""
    rows = np.zeros((len(lists), width), np.int64)
    for row, token_list in zip(rows, lists, strict=True):
        numbers = [vocabulary[token] for token in token_list if token in vocabulary][:width]
        row[: len(numbers)] = numbers
    return rows
