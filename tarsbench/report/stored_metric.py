"""What is kept of a metric, so that a report needs none of a user's code."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy import ndarray as Array

from tarsbench.metrics.base import MeanMetric, Metric
from tarsbench.metrics.comparison import ResultRow
from tarsbench.metrics.registry import METRICS, find_metric

POWERS = (1.0, 0.5)  # a plain mean, and its root


@dataclass(frozen=True, kw_only=True)
class StoredMetric(MeanMetric):
    """Stands for a user's metric: a mean to a `power`. With no power, only its figures were kept."""

    title: str  # type: ignore[misc]
    lower_is_better: bool  # type: ignore[misc]
    most: float  # type: ignore[misc]
    of_lists: bool  # type: ignore[misc]
    needs_probabilities: bool  # type: ignore[misc]
    is_weighted: bool  # type: ignore[misc]
    power: float | None

    def numerators(self, truth: Any, answers: Any) -> Array:
        raise TypeError("a stored metric scores no new answers")

    def finish(self, ratio: Array) -> Array:
        return np.sqrt(ratio) if self.power == POWERS[1] else ratio


def describe_metric(metric: Metric, rows: list[ResultRow]) -> dict[str, Any]:
    """The metric as JSON. One of ours needs only its name."""
    if type(metric) in METRICS.values() and type(metric).__module__.startswith("tarsbench.metrics."):
        return {"name": metric.name}
    if isinstance(metric, StoredMetric):
        return asdict(metric)
    totals = [row.totals[metric.name] for row in rows if metric.name in row.totals]
    sums = [own for each in totals for own in (each.overall, *each.by.values())]
    for power in POWERS:
        stored = _stand_in(metric, power)
        if all(_agree(metric, stored, own) for own in sums):
            return asdict(stored)
    return asdict(_stand_in(metric, None))


def restore_metric(described: dict[str, Any]) -> Metric:
    return StoredMetric(**described) if "title" in described else find_metric(described["name"])


def _stand_in(metric: Metric, power: float | None) -> StoredMetric:
    return StoredMetric(
        metric.name,
        title=metric.title,
        lower_is_better=bool(metric.lower_is_better),
        most=float(metric.most),
        of_lists=metric.of_lists,
        needs_probabilities=metric.needs_probabilities,
        is_weighted=metric.is_weighted,
        power=power,
    )


def _agree(metric: Metric, stored: StoredMetric, sums: Array) -> bool:
    if np.shape(sums)[:1] != (2,):  # a numerator and a denominator
        return False
    with np.errstate(invalid="ignore"):  # the root of a negative mean
        return np.allclose(metric.value(sums), stored.value(sums), rtol=1e-12, atol=0, equal_nan=True)
