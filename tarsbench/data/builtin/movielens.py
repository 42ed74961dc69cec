"""Read the datasets in MovieLens's formats, with their attributes, which may be missing."""

from pathlib import Path
from typing import Literal

import numpy as np

from tarsbench.core.interactions import Entities
from tarsbench.data.io.attribute_columns import AttributeFinder
from tarsbench.data.io.attributes import read_attributes
from tarsbench.data.io.raw import RawRatings
from tarsbench.data.io.reader import read_ratings
from tarsbench.data.spec import Reading

WHEEL_ITEMS = "ml-100k.item"
# The wheel tidies the four titles in which GroupLens's file is irregular.
UNTITLED = "267"
ENDING_IN_A_SPACE = ["1128", "1201", "1635"]


def read_ml_100k(paths: dict[str, Path], reading: Reading) -> RawRatings:
    raw = read_ratings(paths["u.data"], reading)
    if "u.item" not in paths and WHEEL_ITEMS in paths:
        raw = raw._replace(described={"item": _items_from_wheel(paths[WHEEL_ITEMS])})
        return _with_tables(raw, paths, {"user": "u.user"}, "latin-1")
    return _with_tables(raw, paths, {"user": "u.user", "item": "u.item"}, "latin-1")


def read_ml_1m(paths: dict[str, Path], reading: Reading) -> RawRatings:
    raw = read_ratings(paths["ratings.dat"], reading)
    return _with_tables(raw, paths, {"user": "users.dat", "item": "movies.dat"}, "latin-1")


def read_movietweetings(paths: dict[str, Path], reading: Reading) -> RawRatings:
    raw = read_ratings(paths["ratings.dat"], reading)
    return _with_tables(raw, paths, {"item": "movies.dat"}, "utf-8")


def _with_tables(
    raw: RawRatings, paths: dict[str, Path], files: dict[Literal["user", "item"], str], encoding: str
) -> RawRatings:
    """`raw` with the attribute tables in `files`, which are read as a user's own are."""
    described = dict(raw.described or {})
    for role, name in files.items():
        if name in paths:
            file = read_attributes(paths[name], Reading(encoding=encoding), AttributeFinder(role))
            described[role] = file.entities
    if missing := [name for name in files.values() if name not in paths]:
        raw.facts["note"] = f"no attributes from {' or '.join(missing)}, which could not be found"
    return raw._replace(described=described)


def _items_from_wheel(path: Path) -> Entities:
    """The wheel's items, spelt as GroupLens has them."""
    items = read_attributes(path, Reading(encoding="utf-8"), AttributeFinder("item")).entities
    title = items.attributes["title"] + " (" + items.attributes["release_year"] + ")"
    title[items.ids == UNTITLED] = "unknown"
    title[np.isin(items.ids, ENDING_IN_A_SPACE)] += " "
    return Entities(items.ids, {"title": title, "genres": items.attributes["genres"]})
