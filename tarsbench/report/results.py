"""An experiment's results, and the comparisons that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from tarsbench.core.table_options import TableOptions
from tarsbench.metrics.base import Metric
from tarsbench.metrics.comparison import OK, CellName, Comparison, ResultRow, compare
from tarsbench.report.recorded import Recorded


class Published(NamedTuple):
    """The figures that a paper gives for one model, by the metric's name."""

    figures: dict[str, float]
    note: str | None


class MetricChoice(NamedTuple):
    computed: list[Metric]  # each has a column
    shown: list[Metric]  # these also have a table, with intervals
    paired: list[Metric]  # by these, each pair of models is also tested


@dataclass
class Results:
    name: str
    rows: list[ResultRow]
    models: list[str]  # their labels, in the config's order
    metrics: MetricChoice
    published: dict[tuple[str, str, str], Published]  # by dataset, protocol and model
    splits: list[dict[str, Any]]  # what each protocol did, as run.json has it
    by_interest: list[str]  # the labels of the models whose lists are ordered by interest
    description: dict[str, Any]  # the config, the data and the versions, as run.json has them
    tables: TableOptions
    long_tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # of a run that writes no file
    # Only results that were read from folders have these.
    recorded: list[Recorded] = field(default_factory=list)
    conditions: dict[CellName, dict[str, Any]] = field(default_factory=dict)  # see `merge`
    caveats: list[str] = field(default_factory=list)  # what the folders' files do not allow

    @property
    def all_ok(self) -> bool:
        return all(row.status == OK for row in self.rows)

    @property
    def paired(self) -> list[Metric]:
        """The metrics by which models are tested: all, if a model's gain is asked for."""
        return self.metrics.paired if self.tables.gain is None else self.metrics.shown

    @cached_property
    def comparisons(self) -> dict[Metric, list[Comparison]]:
        """For each metric, a comparison for each dataset and protocol."""
        comparisons = {}
        for metric in self.metrics.computed:
            comparisons[metric] = compare(self.rows, metric, paired=metric in self.paired)
            for comparison, recorded in product(comparisons[metric], self.recorded):
                recorded.fill_in(comparison)
        return comparisons

    def comparisons_by(self, metrics: list[Metric]) -> list[Comparison]:
        return [comparison for metric in metrics for comparison in self.comparisons[metric]]

    @property
    def remarks(self) -> list[str]:
        remarks = [f"{row.name.model} on {row.name.dataset}: {row.note}" for row in self.rows if row.note]
        return list(dict.fromkeys([*remarks, *self.caveats]))
