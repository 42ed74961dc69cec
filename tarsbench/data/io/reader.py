"""Read ratings or queries from a file of any supported format, or from a DataFrame."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tarsbench.core.errors import DataError, NoRows
from tarsbench.core.interactions import Entities, Queries
from tarsbench.data.io.columns import (
    QUERY_ROLES,
    QUOTED_NAMES,
    ROLES,
    UNUSED,
    RoleFinder,
    how_to_name,
    is_unnamed,
)
from tarsbench.data.io.formats.detect import Source, read_columns
from tarsbench.data.io.positions import validate_positions
from tarsbench.data.io.raw import RawColumns, RawRatings, lacks_header
from tarsbench.data.io.samples import sample_texts, to_numbers
from tarsbench.data.io.time_columns import read_event_times
from tarsbench.data.io.totals import describe_total_row, find_total_rows
from tarsbench.data.io.values import find_incomplete, find_unrated, most_match, parse_ids, parse_ratings
from tarsbench.data.spec import Reading

# Amazon's review files have no header, and some put the item first.
AMAZON_ITEM = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$"
AMAZON_USER = r"^A[0-9A-Z]{8,}(_\d+)*$"


def read_ratings(
    source: Source, reading: Reading, known_ids: Mapping[str, Collection[str]] | None = None
) -> RawRatings:
    """Read the ratings or interactions of a file or DataFrame, without the rows that the settings drop.

    Args:
        source: A path or a DataFrame.
        reading: The settings.
        known_ids: The training data's ids by role, if `source` is a test file or an update.
    """
    raw = _read_roles(source, reading, QUERY_ROLES if reading.columns.rating == "none" else ROLES)
    raw.known_ids = known_ids or {"user": (), "item": ()}
    is_rated = "rating" in raw.columns
    if not is_rated and (reading.unrated or reading.scale):
        raise DataError(f"{raw.origin.source}: has no rating column; {how_to_name('rating')}")
    if is_rated and pa.types.is_floating(raw.columns["rating"].type):  # a stated decimal mark is for text
        reading = reading.model_copy(update={"decimal": None})

    if totals := find_total_rows(raw):
        if reading.incomplete != "skip":
            row = min(totals)
            raise raw.error(row, f"{describe_total_row(totals[row])}, or set incomplete=skip to drop it")
        raw = drop_rows(raw, np.isin(np.arange(len(raw)), list(totals)), "incomplete")
    if is_unnamed(list(raw.source_columns)):
        validate_positions(raw, reading, is_first_file=known_ids is None)
    if reading.unrated:
        raw = drop_rows(raw, find_unrated(raw, reading), "unrated")
    if reading.incomplete == "skip":
        raw = drop_rows(raw, find_incomplete(raw), "incomplete")

    value = parse_ratings(raw, reading) if is_rated else np.ones(len(raw))
    queries = _parse_queries(raw, reading)
    order = list(raw.source_columns)
    names = dict(sorted(raw.names.items(), key=lambda entry: order.index(entry[1])))
    if not is_rated:
        raw.facts["unused_numbers"] = (
            [] if reading.columns.rating else _find_numeric_columns(raw)[:QUOTED_NAMES]
        )
    facts = {"columns": names, **raw.facts}
    return RawRatings(queries, value, facts, raw.origin, is_rated, unused_columns=_get_unused_columns(raw))


def read_queries(source: Source, reading: Reading) -> Queries:
    """The users, items and any times of a file or DataFrame."""
    return _parse_queries(replace(_read_roles(source, reading, QUERY_ROLES), is_queries=True), reading)


def _read_roles(source: Source, reading: Reading, roles: tuple[str, ...]) -> RawColumns:
    raw = read_columns(source, reading, RoleFinder(reading, roles))
    for role, name in list(raw.names.items()):
        if role.startswith(UNUSED):
            raw.source_columns.setdefault(name, raw.columns.pop(role))
            del raw.names[role]
        else:
            raw.source_columns[name] = raw.columns[role]
    ids_are_guessed = lacks_header(raw.facts) and not (reading.columns.user or reading.columns.item)
    if ids_are_guessed and _is_item_first(raw):
        raw.columns.update(user=raw.columns["item"], item=raw.columns["user"])
        raw.names.update(user=raw.names["item"], item=raw.names["user"])
    return raw


def _get_unused_columns(raw: RawColumns) -> dict[str, pa.ChunkedArray]:
    return {name: column for name, column in raw.source_columns.items() if name not in raw.names.values()}


def _find_numeric_columns(raw: RawColumns) -> list[str]:
    """Find the unused columns of numbers, one of which may be the rating."""
    samples = {name: to_numbers(sample_texts(column)) for name, column in _get_unused_columns(raw).items()}
    return [name for name, numbers in samples.items() if 2 * np.isfinite(numbers).sum() > len(numbers)]


def _is_item_first(raw: RawColumns) -> bool:
    return most_match(raw.columns["user"], AMAZON_ITEM) and most_match(raw.columns["item"], AMAZON_USER)


def drop_rows(raw: RawColumns, dropped: np.ndarray, kind: str) -> RawColumns:
    """The columns without the rows of the mask `dropped`, which are counted as `kind`."""
    if dropped.all():
        raise NoRows(f"{raw.origin.source}: no ratings are left once the {kind} rows are dropped")
    raw.facts[f"dropped_{kind}"] = raw.facts.get(f"dropped_{kind}", 0) + int(dropped.sum())
    return raw.without(dropped) if dropped.any() else raw


def _parse_queries(raw: RawColumns, reading: Reading) -> Queries:
    user, user_ids = parse_ids(raw, "user", reading)
    item, item_ids = parse_ids(raw, "item", reading)
    time = read_event_times(raw, reading, {"user": user, "item": item})
    return Queries(user, item, time, Entities(user_ids), Entities(item_ids))
