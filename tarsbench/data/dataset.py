"""`Dataset`, and the steps that load one."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.interactions import Entities, Interactions, Ratings
from tarsbench.core.units import iso
from tarsbench.data.account import describe_attributes, describe_counts, describe_files
from tarsbench.data.fixed_split import join_files, mark_test_rows
from tarsbench.data.form import form_of
from tarsbench.data.io.raw import Facts, lacks_header
from tarsbench.data.io.reader import read_ratings
from tarsbench.data.joins import validate_join
from tarsbench.data.prepare import select_rows, unmet, with_attributes
from tarsbench.data.rating_scale import find_scale
from tarsbench.data.sources import check_encodings, expand, read_attribute_files, read_source
from tarsbench.data.spec import DatasetSpec, Reading

SUMMARY_DECIMALS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Prepared events, with what was found and assumed in reading them. `load_dataset` makes one.

    Attributes:
        name: What tables call the dataset.
        events: The rows in file order, with their users and items. They are `Ratings` if they have ratings.
        fixed_test: A mask of a fixed split's test rows, of shape (ratings,), or None.
        facts: What was found and counted while reading, such as "delimiter" or "dropped_repeats".
        assumptions: In words, what the settings left open and how it was settled.
        form: How to read later files of the same kind.
        unmet_users, unmet_items: Those that have attributes and no row, and so may come with later files.

    Example:
        >>> dataset = load_dataset("demo", size=1000)
        >>> dataset.account
        '1,000 ratings read; scale 1 to 5 (5 levels) inferred from the ratings'
        >>> dataset.summary()["item_attributes"]
        ['title', 'genres']
    """

    name: str
    events: Interactions
    fixed_test: np.ndarray | None
    facts: Facts
    assumptions: tuple[str, ...]
    form: Reading
    unmet_users: Entities
    unmet_items: Entities

    def __repr__(self) -> str:
        events = self.events
        sizes = f"{self.noun}s={len(events)}, users={events.n_users}, items={events.n_items}"
        return f"Dataset({self.name!r}, {sizes})"

    @property
    def is_rated(self) -> bool:
        return isinstance(self.events, Ratings)

    @property
    def noun(self) -> str:
        """What one of its rows is called."""
        return "rating" if self.is_rated else "event"

    @property
    def ratings(self) -> Ratings:
        """The events, which must have ratings."""
        if not isinstance(self.events, Ratings):
            raise DataError(f"{self.name} has no rating column")
        return self.events

    @property
    def account(self) -> str:
        """One line that says how many rows were read, and all that was dropped or assumed."""
        return "; ".join([describe_counts(len(self.events), self.facts, self.noun), *self.assumptions])

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of all that a model or a protocol can see."""
        events = self.events
        scale, value = (vars(events.scale), events.value) if isinstance(events, Ratings) else (None, None)
        texts = [{"": entities.ids, **entities.attributes} for entities in (events.users, events.items)]
        digest = hashlib.sha256(json.dumps([scale, texts], default=np.ndarray.tolist).encode())
        for column in (events.user, events.item, value, events.time, self.fixed_test):
            digest.update(b"none" if column is None else column.data)
        return digest.hexdigest()

    @cached_property
    def tied_fraction(self) -> float | None:
        """The fraction of the rows whose timestamp equals another row's, or None with no time column."""
        if self.events.time is None:
            return None
        _, counts = np.unique(self.events.time, return_counts=True)
        return float(counts[counts > 1].sum() / len(self.events))

    def summary(self) -> dict[str, Any]:
        """The dataset's sizes, scale, times and facts, as `tarsbench data show` prints them."""
        events = self.events
        return {
            "name": self.name,
            "users": events.n_users,
            "items": events.n_items,
            "ratings": len(events),
            **_summarise_ratings(events),
            **_summarise_times(events.time, self.tied_fraction),
            "user_attributes": list(events.users.attributes),
            "item_attributes": list(events.items.attributes),
            **self.facts,
        }


def load_dataset(source: str | Path | pd.DataFrame, **settings: Any) -> Dataset:
    """Read, check and prepare a dataset.

    Args:
        source: A built-in dataset's name, such as "ml-100k" or "demo"; a file's path; or a DataFrame.
        **settings: Those of a dataset in a config, such as `scale`, `columns` or `k_core`.
            docs/your-data.md lists them.

    Returns:
        The prepared ratings. The result's `account` says what was dropped or assumed.

    Raises:
        TarsbenchError: A setting is wrong, or the data cannot be read. The message names the cause.

    Example:
        >>> frame = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": [7, 8, 7], "stars": [4, 2, 5]})
        >>> load_dataset(frame, name="shop", scale=[1, 5])
        Dataset('shop', ratings=3, users=2, items=2)
    """
    if isinstance(source, pd.DataFrame):
        return load(DatasetSpec.parse({"name": "data"} | settings), source)
    if not isinstance(source, str | Path):
        raise ConfigError(f"a dataset is a name, a path or a DataFrame, not a {type(source).__name__}")
    return load(DatasetSpec.parse(expand(source) | settings))


def load(spec: DatasetSpec, frame: pd.DataFrame | None = None) -> Dataset:
    """Read, check and prepare the dataset of `spec`, with `frame` in place of its file if given."""
    raw, default_k_core = read_source(spec, frame)
    rating_files = [raw]
    tables = list((raw.described or {}).items())
    if spec.test_path:
        known_ids = {"user": raw.queries.users.ids, "item": raw.queries.items.ids}
        rating_files.append(read_ratings(spec.test_path, spec, known_ids))
        raw = join_files(raw, rating_files[1], spec)
    is_test = mark_test_rows(raw, len(rating_files[0].value), spec)
    names = {} if lacks_header(raw.facts) else raw.facts.get("columns", {})
    attribute_files = read_attribute_files(spec, names, raw.queries.users, raw.queries.items)
    tables += [(role, file.entities) for role, file in attribute_files.items()]
    origins = [file.origin for file in rating_files] + [file.origin for file in attribute_files.values()]
    check_encodings(origins)

    keep, dropped = select_rows(raw.queries, raw.value, spec, spec.k_core or default_k_core)
    for role, file in attribute_files.items():
        validate_join(rating_files[0], raw.queries, role, file, spec)
    user_tables = [table for role, table in tables if role == "user"]
    item_tables = [table for role, table in tables if role == "item"]
    users = reduce(with_attributes, user_tables, raw.queries.users)
    items = reduce(with_attributes, item_tables, raw.queries.items)
    queries = replace(raw.queries, users=users, items=items)
    assumptions = [*describe_files(rating_files, spec), *describe_attributes(attribute_files, queries, spec)]
    events = Interactions(**vars(queries))
    if raw.is_rated:
        events = Ratings(**vars(queries), value=raw.value, scale=find_scale(raw, keep, spec))
        if not spec.scale:
            assumptions.append(f"scale {events.scale} inferred from the ratings")
    if not keep.all():
        events = events[keep]
        if is_test is not None:
            is_test = is_test[keep]

    facts = raw.facts | {"time_zone": spec.time_zone} | dropped
    form = form_of(spec, facts, events.time)
    events = events.renumbered()
    unmet_users = unmet(events.users, users, user_tables)
    unmet_items = unmet(events.items, items, item_tables)
    return Dataset(spec.title, events, is_test, facts, tuple(assumptions), form, unmet_users, unmet_items)


def _summarise_ratings(events: Interactions) -> dict[str, Any]:
    if not isinstance(events, Ratings):
        return {"mean": None, "scale": None, "levels": None}
    return {
        "mean": round(float(events.value.mean()), SUMMARY_DECIMALS),
        "scale": [events.scale.low, events.scale.high],
        "levels": "continuous" if events.scale.continuous else events.scale.count,
    }


def _summarise_times(time: np.ndarray | None, tied_fraction: float | None) -> dict[str, Any]:
    if time is None or tied_fraction is None:
        return {"first": None, "last": None, "tied_share": None}
    return {
        "first": iso(time.min()),
        "last": iso(time.max()),
        "tied_share": round(tied_fraction, SUMMARY_DECIMALS),
    }
