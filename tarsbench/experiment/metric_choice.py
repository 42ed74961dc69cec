"""Which metrics a cell is scored by, and which a run reports."""

from collections.abc import Iterable

from tarsbench.config.schema import Config
from tarsbench.core.errors import ConfigError
from tarsbench.core.traits import Traits
from tarsbench.metrics.base import Metric
from tarsbench.metrics.registry import (
    DEFAULT_LIST_METRICS,
    DEFAULT_METRICS,
    FURTHER_COLUMNS,
    MAIN_COLUMNS,
    find_metric,
)
from tarsbench.plugins.metric import load_metric
from tarsbench.report.results import MetricChoice


def named_metrics(config: Config) -> list[Metric]:
    try:
        return [load_metric(entry.source, entry._folder) for entry in config.metrics]
    except ConfigError as error:
        raise ConfigError(f"metrics: {error}") from None


def metrics_of_model(named: list[Metric], traits: Traits, has_ratings: bool) -> list[Metric]:
    """Those of the `named` metrics that a model can answer or, with none named, the default ones for it."""
    rates = traits.rates and has_ratings
    metrics = named or _found(DEFAULT_METRICS if rates else DEFAULT_LIST_METRICS)
    return [metric for metric in metrics if metric.of_lists or rates]


def metrics_of_run(named: list[Metric], of_cells: list[list[Metric]]) -> MetricChoice:
    used = {metric.name for metrics in of_cells for metric in metrics} or set(DEFAULT_METRICS)
    shown = named or _found(name for name in [*DEFAULT_METRICS, *DEFAULT_LIST_METRICS] if name in used)
    paired = named or _found(name for name in [DEFAULT_METRICS[0], *DEFAULT_LIST_METRICS] if name in used)
    computed = list(dict.fromkeys([*_found([*MAIN_COLUMNS, *FURTHER_COLUMNS]), *shown]))
    return MetricChoice(computed, shown, paired)


def _found(names: Iterable[str]) -> list[Metric]:
    return [find_metric(name) for name in names]
