"""A cell's result, and the comparison of all models by one metric on one dataset under one protocol."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import reduce
from itertools import combinations
from operator import add
from typing import Any, Literal, NamedTuple

import numpy as np

from tarsbench.core.timing import Timing
from tarsbench.metrics.base import Metric, Totals
from tarsbench.metrics.intervals import ALPHA, holm, interval, paired_test


class CellName(NamedTuple):
    """The labels of one dataset, protocol, model and seed."""

    dataset: str
    protocol: str
    model: str
    seed: int


class Status(NamedTuple):
    kind: Literal["ok", "failed", "refused", "unavailable"]
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}" if self.reason else self.kind


OK = Status("ok")


class TrialResult(NamedTuple):
    """One candidate of a search. `score` is on the validation rows."""

    candidate: dict[str, Any]
    status: str
    metric: str
    score: float | None
    is_winner: bool
    seconds: float
    window: int | None = None  # the fold or window that it was tried for


class Window(NamedTuple):
    """A cell's result in one fold or window. `values` are by the metric's name."""

    number: int  # from 1
    first: str | None = None  # the times of its test rows
    last: str | None = None
    scored: int | None = None
    ranked: int | None = None
    params: dict[str, Any] = {}
    values: dict[str, float] = {}


@dataclass(frozen=True)
class ResultRow:
    """A row of results.csv. `totals` are by the metric's name."""

    name: CellName
    status: Status
    scored: int | None = None
    ranked: int | None = None
    totals: dict[str, Totals] = field(default_factory=dict)
    seconds: float | None = None
    params: dict[str, Any] = field(default_factory=dict)
    refits: int | None = None
    note: str = ""
    trials: list[TrialResult] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)  # none, unless the protocol has several parts
    timing: Timing | None = None
    figures: dict[str, float] = field(default_factory=dict)  # values that were stored without all their sums
    validation_fraction: float | None = None  # set only if it exceeds `VALIDATION_FRACTION`

    def value(self, metric: Metric) -> float | None:
        if metric.name in self.figures:
            return self.figures[metric.name]
        totals = self.totals.get(metric.name)
        return float(metric.value(totals.overall)) if totals else None


@dataclass
class ModelSummary:
    """One model over all seeds."""

    model: str
    totals: Totals
    value: float
    seconds: float
    by_seed: dict[int, float]
    refits: int | None = None
    interval: tuple[float, float] | None = None
    ties_best: bool = False  # it is not the best, but cannot be told apart from it

    @property
    def std(self) -> float | None:
        """The sample standard deviation over seeds."""
        return float(np.std(list(self.by_seed.values()), ddof=1)) if len(self.by_seed) > 1 else None


class Difference(NamedTuple):
    """How far `worse` is behind `better`, with the 95% interval of that."""

    better: str
    worse: str
    difference: float
    low: float
    high: float
    p: float
    p_holm: float


@dataclass
class Comparison:
    """`summaries` are of the models whose every seed finished, best first. `failures` are the others."""

    dataset: str
    protocol: str
    metric: Metric
    seeds: int
    summaries: list[ModelSummary]
    failures: dict[str, Status]
    differences: list[Difference] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.protocol}"

    @property
    def against_best(self) -> list[Difference]:
        return [pair for pair in self.differences if pair.better == self.summaries[0].model]

    def grouped_by(self, grouping: str) -> list[ModelSummary]:
        """The summaries whose sums are broken down in this way."""
        return [summary for summary in self.summaries if grouping in summary.totals.by]

    def set_differences(self, differences: list[Difference]) -> None:
        self.differences = differences
        tied = {pair.worse for pair in self.against_best if pair.p_holm >= ALPHA}
        for summary in self.summaries:
            summary.ties_best = summary.model in tied


def compare(rows: list[ResultRow], metric: Metric, paired: bool = True) -> list[Comparison]:
    """A comparison for each dataset and protocol. With `paired`, each pair of models is tested."""
    columns: dict[tuple[str, str], dict[str, list[ResultRow]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        columns[row.name.dataset, row.name.protocol][row.name.model].append(row)
    comparisons = []
    for (dataset, protocol), by_model in columns.items():
        failures = {model: row.status for model, own in by_model.items() for row in own if row.status != OK}
        complete = [own for own in by_model.values() if all(row.value(metric) is not None for row in own)]
        summaries = sorted((_summarise(own, metric) for own in complete), key=lambda s: metric.loss(s.value))
        comparison = Comparison(
            dataset, protocol, metric, max(map(len, by_model.values())), summaries, failures
        )
        if comparison.grouped_by("user"):
            _add_statistics(comparison, paired)
        comparisons.append(comparison)
    return comparisons


def _summarise(seeds: list[ResultRow], metric: Metric) -> ModelSummary:
    by_seed = {row.name.seed: value for row in seeds if (value := row.value(metric)) is not None}
    if all(metric.name in row.totals for row in seeds):
        totals = reduce(add, [row.totals[metric.name] for row in seeds])
        value = float(metric.value(totals.overall))
    else:  # with no sums to pool, the mean over seeds stands in
        totals = Totals(np.empty(0))
        value = float(np.mean(list(by_seed.values())))
    seconds = float(np.mean([row.seconds or 0 for row in seeds]))
    return ModelSummary(seeds[0].name.model, totals, value, seconds, by_seed, seeds[0].refits)


def _add_statistics(comparison: Comparison, paired: bool) -> None:
    metric, summaries = comparison.metric, comparison.grouped_by("user")
    _, weights = summaries[0].totals.by["user"]
    users = np.flatnonzero(weights)
    if len(users) < 2:
        return
    weights = weights[users]
    left_out = {}
    for summary in summaries:
        by_user = summary.totals.by["user"][:, users]
        left_out[summary.model] = metric.value(by_user.sum(1, keepdims=True) - by_user)
        low, high = interval(summary.value, left_out[summary.model], weights)
        summary.interval = low, min(high, metric.most)
    if not paired or len(summaries) < len(comparison.summaries):
        return

    pairs = list(combinations(summaries, 2))
    tests = []
    for better, worse in pairs:
        gaps = left_out[worse.model] - left_out[better.model]
        tests.append(paired_test(abs(worse.value - better.value), gaps, weights))
    # The best model is chosen after the fact, so Holm's method covers all pairs.
    adjusted = holm(np.array([test.p for test in tests]))
    differences = []
    for (better, worse), test, p_holm in zip(pairs, tests, adjusted.tolist(), strict=True):
        differences.append(Difference(better.model, worse.model, *test, p_holm))
    comparison.set_differences(differences)
