"""The steps from a file's rows to a dataset. Each mask has the shape (rows,), and says which rows stay."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import reduce

import numpy as np
import pandas as pd

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.interactions import Entities, Queries
from tarsbench.core.moments import nanoseconds
from tarsbench.data.spec import DatasetSpec


def select_rows(
    queries: Queries, value: np.ndarray, spec: DatasetSpec, k: int | None
) -> tuple[np.ndarray, dict[str, int]]:
    """Drop repeats, then apply the date range, then the k-core. Also count what each step drops."""
    keep = first_occurrences(queries, value)
    dropped = {"dropped_repeats": int((~keep).sum())}
    if spec.start or spec.end:
        if queries.time is None:
            raise ConfigError(f"{spec.title}: start and end need ratings with a time")
        inside = within(queries.time, spec.start, spec.end, spec.time_zone)
        dropped["dropped_by_date"] = int((keep & ~inside).sum())
        keep &= inside
    if k:
        core = k_core(queries, keep, k)
        dropped["dropped_by_k_core"] = int((keep & ~core).sum())
        keep = core
    if not keep.any():
        raise DataError(f"{spec.path or spec.title}: no ratings are left after start, end and k_core")
    return keep, dropped


def pair_keys(queries: Queries) -> np.ndarray:
    """For each row, one number that stands for its user and item."""
    return queries.user * queries.n_items + queries.item


def first_occurrences(queries: Queries, value: np.ndarray) -> np.ndarray:
    """Drop rows that repeat an earlier one in user, item, rating and time. A re-rating stays."""
    pairs = pair_keys(queries)
    keep = np.full(len(pairs), True)
    # Few pairs come twice, and finding those by sorting is much faster than comparing all rows.
    ordered = np.sort(pairs)
    repeated_pairs = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated_pairs):
        rows = np.flatnonzero(pd.Series(pairs, copy=False).isin(repeated_pairs))
        columns = {"pair": pairs[rows], "value": value[rows]}
        if queries.time is not None:
            columns["time"] = queries.time[rows]
        keep[rows] = ~pd.DataFrame(columns).duplicated()
    return keep


def within(time: np.ndarray, start: date | None, end: date | None, zone: str) -> np.ndarray:
    """Keep the times from `start` to `end`, both included. A date alone is its whole day."""
    keep = np.full(len(time), True)
    if start:
        keep &= time >= nanoseconds(start, zone)
    if isinstance(end, datetime):
        keep &= time <= nanoseconds(end, zone)
    elif end and end < date.max:
        keep &= time < nanoseconds(end + timedelta(days=1), zone)
    return keep


def k_core(queries: Queries, keep: np.ndarray, k: int) -> np.ndarray:
    """Drop users and items with fewer than `k` kept ratings, until none is left to drop."""
    rows = np.flatnonzero(keep)
    while True:
        user = queries.user[rows]
        item = queries.item[rows]
        enough = (np.bincount(user)[user] >= k) & (np.bincount(item)[item] >= k)
        if enough.all():
            break
        rows = rows[enough]
    core = np.full(len(keep), False)
    core[rows] = True
    return core


def with_attributes(entities: Entities, described: Entities) -> Entities:
    """`entities` with the attributes of `described` added, matched by id. An id that it lacks gets ""."""
    rows = pd.Index(described.ids).get_indexer(entities.ids)  # -1 where it is lacking
    added = {name: np.append(column, "")[rows] for name, column in described.attributes.items()}
    return replace(entities, attributes=entities.attributes | added)


def unmet(kept: Entities, read: Entities, tables: list[Entities]) -> Entities:
    """The users or items that have attributes, in `read` or in one of the `tables`, but are not `kept`."""
    if not kept.attributes:
        return kept[:0]
    ids = pd.Index(np.concatenate([table.ids for table in (read, *tables)]))
    others = Entities(ids.difference(kept.ids, sort=False).to_numpy(object))
    return reduce(with_attributes, [read, *tables], others)
