"""Metrics of lists. Each looks at the first k items, and is named as in `ndcg@10`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy import ndarray as Array

from tarsbench.core.answers import NOT_IN_LIST, Rankings
from tarsbench.core.interactions import Entities
from tarsbench.core.top_k import NO_ITEM
from tarsbench.metrics.base import MeanMetric, Metric, Totals, Truth


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredLists(Truth):
    """The truth about the lists. Their relevant items are the distinct items of their ranked events."""

    count: int
    user: Array  # of each list
    users: Entities
    items: Entities
    relevant: Array  # for each relevant item of each list, one of the ranked events that it stands for
    list_of: Array  # the list of each of those
    catalogue: int  # the number of items that any list could hold
    # Given lists' items, with shape (lists, k): each one's share of the events before its list.
    shares: Callable[[Array], Array]

    def __len__(self) -> int:
        return self.count

    @cached_property
    def n_relevant(self) -> Array:
        return np.bincount(self.list_of, minlength=self.count)


class AtK(Metric):
    """A metric of the first k items of each list."""

    short_title: ClassVar[str]
    lower_is_better = False
    of_lists = True

    @property
    def k(self) -> int:
        return int(self.name.partition("@")[2])

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{self.short_title}@{self.k}"


class HitMetric(AtK, MeanMetric):
    """A mean over lists that follows from their hits: the relevant items in the top k."""

    most = 1

    @abstractmethod
    def gains(self, rank: Array, hits_so_far: Array) -> Array:
        """What each hit adds to its list. `hits_so_far` counts its list's hits down to it."""

    def ideal(self, n_relevant: Array) -> Array | int:
        """What each list's gains are divided by."""
        return 1

    def numerators(self, truth: ScoredLists, rankings: Rankings) -> Array:
        ranks = rankings.ranks[truth.relevant]
        hits = np.flatnonzero((ranks != NOT_IN_LIST) & (ranks <= self.k))
        hits = hits[np.lexsort((ranks[hits], truth.list_of[hits]))]
        lists = truth.list_of[hits]
        hits_so_far = np.arange(1, len(hits) + 1) - np.searchsorted(lists, lists)
        gains = np.bincount(lists, self.gains(ranks[hits], hits_so_far), len(truth))
        return gains / self.ideal(truth.n_relevant)


class NDCG(HitMetric):
    short_title = "nDCG"

    def gains(self, rank: Array, hits_so_far: Array) -> Array:
        return 1 / np.log2(rank + 1.0)

    def ideal(self, n_relevant: Array) -> Array:
        most_hits = np.minimum(n_relevant, self.k)
        ranks = np.arange(1, most_hits.max() + 1)
        return np.cumsum(self.gains(ranks, ranks))[most_hits - 1]


class Recall(HitMetric):
    short_title = "Recall"

    def gains(self, rank: Array, hits_so_far: Array) -> Array:
        return np.ones(len(rank))

    def ideal(self, n_relevant: Array) -> Array | int:
        return n_relevant


class Precision(Recall):
    short_title = "Precision"

    def ideal(self, n_relevant: Array) -> int:
        return self.k


class HitRate(HitMetric):
    short_title = "Hit"

    def gains(self, rank: Array, hits_so_far: Array) -> Array:
        return hits_so_far == 1


class MRR(HitMetric):
    short_title = "MRR"

    def gains(self, rank: Array, hits_so_far: Array) -> Array:
        return (hits_so_far == 1) / rank


class MAP(HitMetric):
    short_title = "MAP"

    def gains(self, rank: Array, hits_so_far: Array) -> Array:
        return hits_so_far / rank

    def ideal(self, n_relevant: Array) -> Array:
        return np.minimum(n_relevant, self.k)


@dataclass(frozen=True, eq=False, kw_only=True)
class CoverageTotals(Totals):
    """Also holds the counted item ids, since folds and windows can list the same item."""

    listed_ids: set[str]
    catalogue_ids: set[str]

    @classmethod
    def from_ids(cls, listed_ids: set[str], catalogue_ids: set[str]) -> Self:
        counts = np.array([len(listed_ids), len(catalogue_ids)])
        return cls(counts, listed_ids=listed_ids, catalogue_ids=catalogue_ids)


class Coverage(AtK):
    """The share of the catalogue that stands in any list."""

    short_title = "Coverage"
    needs_top = True

    def totals(self, truth: ScoredLists, rankings: Rankings) -> Totals:
        items = rankings.top[:, : self.k]
        ids = truth.items.ids
        return CoverageTotals.from_ids(
            set(ids[np.unique(items[items != NO_ITEM])]), set(ids[: truth.catalogue])
        )

    def pool(self, parts: list[Any]) -> Totals:
        listed_ids = set().union(*(part.listed_ids for part in parts))
        return CoverageTotals.from_ids(listed_ids, set().union(*(part.catalogue_ids for part in parts)))

    def value(self, sums: Array) -> Array:
        listed, catalogue = sums
        return listed / catalogue


class Novelty(AtK, MeanMetric):
    """The mean over a list's items of -log2(the item's share of the earlier events)."""

    short_title = "Novelty"
    needs_top = True

    def numerators(self, truth: ScoredLists, rankings: Rankings) -> Array:
        items = rankings.top[:, : self.k]
        is_item = items != NO_ITEM
        surprises = -np.log2(np.where(is_item, truth.shares(items), 1))
        return surprises.sum(1) / np.maximum(is_item.sum(1), 1)
