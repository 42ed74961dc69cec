"""Statistics that a folder kept without the sums behind them, so that they cannot be computed again."""

from dataclasses import dataclass, field

import numpy as np

from tarsbench.metrics.base import Totals
from tarsbench.metrics.comparison import Comparison, Difference


@dataclass
class RecordedSummary:
    """One model over these seeds."""

    seeds: list[int]
    value: float
    interval: tuple[float, float] | None = None
    by: dict[str, list[list[float]]] = field(default_factory=dict)  # as in `Totals`


@dataclass
class Recorded:
    """The statistics of one comparison. They hold only for the very cells that they were computed from."""

    dataset: str
    protocol: str
    metric: str
    summaries: dict[str, RecordedSummary] = field(default_factory=dict)  # by model
    differences: list[Difference] = field(default_factory=list)

    def fill_in(self, comparison: Comparison) -> None:
        """Give the comparison what it lacks, as far as its cells are these."""
        metric = comparison.metric
        if (comparison.dataset, comparison.protocol, metric.name) != (
            self.dataset,
            self.protocol,
            self.metric,
        ):
            return
        matches = 0
        for summary in comparison.summaries:
            recorded = self.summaries.get(summary.model)
            if not recorded or set(recorded.seeds) != summary.by_seed.keys() or summary.totals.by:
                continue
            matches += 1
            summary.value = recorded.value
            summary.interval = recorded.interval
            by = {name: np.array(sums) for name, sums in recorded.by.items()}
            summary.totals = Totals(summary.totals.overall, by)
        comparison.summaries.sort(key=lambda summary: metric.loss(summary.value))
        if matches == len(comparison.summaries) == len(self.summaries):
            comparison.set_differences(self.differences)


def record(comparison: Comparison) -> Recorded:
    summaries = {
        summary.model: RecordedSummary(list(summary.by_seed), summary.value, summary.interval)
        for summary in comparison.summaries
    }
    name = comparison.metric.name
    return Recorded(comparison.dataset, comparison.protocol, name, summaries, comparison.differences)
