"""Select the items that each user's list may contain, from `min_ratings`, `only` and `exclude`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.interactions import Entities
from tarsbench.core.requests import binary_matrix
from tarsbench.data.io.id_lists import ANONYMOUS_USER
from tarsbench.data.spec import Reading
from tarsbench.serving.given_ids import get_catalogue_indexes, get_source_name, point_out, resolve_id_table
from tarsbench.serving.training_index import TrainingIndex


@dataclass(frozen=True)
class Candidates:
    """The items that may be recommended to each of a list of users.

    Attributes:
        items: The prefix of the catalogue that needs scores.
        shared_mask: Shape (items,): the items that any list may contain.
        only, exclude: Sparse matrices of shape (users, items) with each user's filter, or None.
    """

    items: Entities
    shared_mask: Array
    only: Any
    exclude: Any

    def mask_scores(self, scores: Array, users: slice) -> None:
        """Set to -inf the `scores` of the items that these users may not be recommended."""
        scores[:, ~self.shared_mask] = -np.inf
        if self.only is not None:
            scores[self.only[users].toarray() == 0] = -np.inf
        if self.exclude is not None:
            scores[self.exclude[users].nonzero()] = -np.inf


def select_candidates(
    known: TrainingIndex, form: Reading, users: list[str], min_ratings: int, only: Any, exclude: Any
) -> Candidates:
    """Resolve the item filters of `Recommender.recommend`.

    Args:
        known: The model's ids.
        form: How they were read.
        users: The distinct users to recommend to.
        min_ratings, only, exclude: As for `Recommender.recommend`.

    Raises:
        TarsbenchError: If a filter cannot be read, or `only` has no known item.
    """
    if min_ratings < 0:
        raise ConfigError("min_ratings must be 0 or more")
    items = known.items if min_ratings else known.catalogue
    counts = known.catalogue_counts
    shared_mask = counts >= min_ratings
    matrices = {}
    for name, value in {"only": only, "exclude": exclude}.items():
        if value is None:
            continue
        source = get_source_name(value, "item")
        table = resolve_id_table(known, form, _to_frame_if_per_user(value), "item", users)
        ids = table["item"]
        if name == "only" and known.catalogue_index.keys().isdisjoint(ids):
            example = f", such as '{ids[0]}'," if ids else ""
            raise DataError(f"{source}: none of its items{example} is known to the model")
        indexes = get_catalogue_indexes(known, ids, source)
        is_listed = np.isin(np.arange(len(counts)), indexes)
        if name == "only" and min_ratings == 1:
            point_out(
                known.catalogue.ids[is_listed & (counts == 0)].tolist(),
                "The item '{id}' has no rating, so only --min-ratings 0 offers it.",
                "{count} items, such as '{id}', have no rating, so only --min-ratings 0 offers them.",
            )
        if set(table.get("user", ())) <= {ANONYMOUS_USER}:
            shared_mask &= is_listed if name == "only" else ~is_listed
        else:
            rows = pd.Index(users, dtype=object).get_indexer(pd.Index(table["user"], dtype=object))
            keep = (rows >= 0) & (indexes >= 0) & (indexes < len(items))
            matrices[name] = binary_matrix(rows[keep], indexes[keep], (len(users), len(items)))
    return Candidates(items, shared_mask[: len(items)], matrices.get("only"), matrices.get("exclude"))


def _to_frame_if_per_user(value: Any) -> Any:
    """Convert (user, item) pairs, or a mapping from users to their items, to a DataFrame."""
    if isinstance(value, pd.DataFrame) or not pd.api.types.is_list_like(value):
        return value
    if isinstance(value, Mapping | pd.Series) and any(
        pd.api.types.is_list_like(ids) for _, ids in value.items()
    ):
        return pd.Series(value, dtype=object).explode().rename_axis("user").reset_index(name="item")
    values = list(value)
    if not any(map(pd.api.types.is_list_like, values)):
        return values
    if not all(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in values):
        raise ConfigError("`only` and `exclude` take a list of item ids or of (user, item) pairs")
    return pd.DataFrame(values, columns=["user", "item"])
