"""The field's well-known files that have no usual header. They are recognised by their first row."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tarsbench.data.io.raw import Subject

Fields: TypeAlias = dict[str, list[str]]  # each column's texts, by its name

AGE_GROUPS = np.array([1, 18, 25, 35, 45, 50, 56])  # the lowest age of each, as in ML-1M
# ML-100k's u.item has a flag for each of these.
ML_100K_GENRES = (  # noqa: SIM905
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror "
    "Musical Mystery Romance Sci-Fi Thriller War Western"
).split()


@dataclass(frozen=True)
class KnownLayout:
    """A published layout of attributes, which has no header."""

    name: str
    subject: Subject
    delimiters: tuple[str, ...]  # the published one, with no quoting; then any that a spreadsheet may put
    columns: dict[str, str]  # the pattern of each column's values. One whose name starts with _ is left out
    tidy: Callable[[Fields], Fields] = dict
    ends_in_free_text: bool = False  # in which commas are bare


def _name_genres(fields: Fields) -> Fields:
    genres = []
    for flags in zip(*(fields[genre] for genre in ML_100K_GENRES), strict=True):
        genres.append(
            "|".join(genre for genre, flag in zip(ML_100K_GENRES, flags, strict=True) if flag == "1")
        )
    return {"id": fields["id"], "title": fields["title"], "genres": genres}


def _group_ages(fields: Fields) -> Fields:
    """The attributes as ML-1M has them, in its order."""
    groups = np.searchsorted(AGE_GROUPS[1:], [int(age) for age in fields["age"]], "right")
    ages = AGE_GROUPS[groups].astype(str).tolist()
    return {"id": fields["id"], "gender": fields["gender"], "age": ages, "occupation": fields["occupation"]}


def _tidy_netflix(fields: Fields) -> Fields:
    """A spreadsheet that saves the file again puts quotes around the titles with commas."""
    titles = [
        text[1:-1].replace('""', '"') if re.fullmatch('".*"', text) else text for text in fields["title"]
    ]
    return fields | {"title": titles, "year": [year.replace("NULL", "") for year in fields["year"]]}


_NUMBER = "[0-9]+"
_TEXT = ".*"
_GENDER = "[MFmf]?"
_SAVED_AGAIN = (",", ";", "\t")

KNOWN_LAYOUTS = [
    KnownLayout(
        "ML-100k's u.item",
        "item",
        ("|", *_SAVED_AGAIN),
        {"id": _NUMBER, "title": _TEXT, "_release": _TEXT, "_video_release": _TEXT, "_address": _TEXT}
        | dict.fromkeys(ML_100K_GENRES, "[01]"),
        _name_genres,
    ),
    KnownLayout(
        "ML-100k's u.user",
        "user",
        ("|", *_SAVED_AGAIN),
        {"id": _NUMBER, "age": "[0-9]{1,3}", "gender": _GENDER, "occupation": _TEXT, "_zip": _TEXT},
        _group_ages,
    ),
    KnownLayout(
        "MovieLens's movies.dat",  # MovieTweetings' too
        "item",
        ("::",),
        {"id": "[A-Za-z]*[0-9]+", "title": _TEXT, "genres": _TEXT},
    ),
    KnownLayout(
        "ML-1M's users.dat",
        "user",
        ("::", *_SAVED_AGAIN),
        {"id": _NUMBER, "gender": _GENDER, "age": _NUMBER, "occupation": _TEXT, "_zip": _TEXT},
    ),
    KnownLayout(
        "the Netflix Prize's movie_titles.csv",
        "item",
        _SAVED_AGAIN,
        {"id": _NUMBER, "year": "(18|19|20)[0-9]{2}|NULL", "title": _TEXT},
        _tidy_netflix,
        ends_in_free_text=True,
    ),
]

# The Netflix Prize's events come in blocks, each under a line such as "12:" that names its item. These are
# the columns of its training, qualifying and probe files, by their number.
BLOCKS = "the Netflix Prize's blocks"
BLOCK_COLUMNS = {3: "user,rating,date", 2: "user,date", 1: "user"}

# RecBole's atomic files have a type after each name, as in `class:token_seq`. Spaces part a sequence.
ATOMIC_TYPE = re.compile(r":(token|float)(?P<sequence>_seq)?$", re.IGNORECASE)
