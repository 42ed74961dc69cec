"""The tables of results: a row a model, and a column a metric on one dataset under one protocol."""

import numpy as np

from tarsbench.core.table_options import TableOptions
from tarsbench.metrics.base import Metric
from tarsbench.metrics.comparison import Comparison, ModelSummary
from tarsbench.metrics.intervals import ALPHA
from tarsbench.report.captions import describe_counts, describe_holdout
from tarsbench.report.legend import explain
from tarsbench.report.results import Results
from tarsbench.report.table import REFITTED, SIGNIFICANT, Column, Table, TableCell

FEW_DIGITS = 3
MOST_COLUMNS = 6  # of a metric's table in one float, so that it also fits a page of one column
SMALLEST_PLAIN, LARGEST_PLAIN = 1e-3, 1e7  # figures outside these get an exponent


def make_tables(results: Results) -> list[Table]:
    """A table for each metric or, with the metrics side by side, for each protocol. None is empty."""
    is_by_metric = results.tables.layout == "by_metric"
    tables = _by_metric(results) if is_by_metric else _by_dataset(results)
    return [table for table in tables if table.rows]


def _by_metric(results: Results) -> list[Table]:
    """The NHM paper's layout: the datasets side by side under each protocol."""
    protocols = _protocols(results)
    tables = []
    for metric in _metrics(results):
        comparisons = sorted(results.comparisons[metric], key=lambda own: protocols.index(own.protocol))
        columns = [_column(results, own, own.protocol, own.dataset) for own in comparisons]
        tables.append(_fill(Table(metric.title, columns, MOST_COLUMNS), results, comparisons))
    return tables


def _by_dataset(results: Results) -> list[Table]:
    datasets = [row.name.dataset for row in results.rows]
    answered = [own for own in results.comparisons_by(_metrics(results)) if _has_content(own)]
    answered.sort(key=lambda own: datasets.index(own.dataset))
    tables = []
    for protocol in _protocols(results):
        comparisons = [own for own in answered if own.protocol == protocol]
        columns = [_column(results, own, own.dataset, own.metric.title) for own in comparisons]
        tables.append(_fill(Table(f"Results under {protocol}", columns), results, comparisons))
    return tables


def _protocols(results: Results) -> list[str]:
    return list(dict.fromkeys(row.name.protocol for row in results.rows))


def _metrics(results: Results) -> list[Metric]:
    shown = {metric.name: metric for metric in results.metrics.shown}
    chosen = [shown[name] for name in dict.fromkeys(results.tables.metrics) if name in shown]
    return chosen or results.metrics.shown


def _has_content(comparison: Comparison) -> bool:
    return bool(comparison.summaries or (comparison.failures and not comparison.metric.needs_probabilities))


def _fill(table: Table, results: Results, comparisons: list[Comparison]) -> Table:
    """Give the table its rows and its legend. It has a column for each comparison."""
    for model in results.models:
        row = [_make_cell(table, results, comparison, model) for comparison in comparisons]
        if any(cell.text for cell in row):
            table.rows[model] = row
    gains = [_gain_cell(comparison, results.tables) for comparison in comparisons]
    if any(cell.text for cell in gains):
        table.gains = gains
    table.sentences = explain(table, results, comparisons)
    return table


def _make_cell(table: Table, results: Results, comparison: Comparison, model: str) -> TableCell:
    metric = comparison.metric
    cell = TableCell()
    if summary := next((own for own in comparison.summaries if own.model == model), None):
        cell = _figure_cell(summary, comparison, results.tables)
        rows = [
            row for row in results.rows if row.name[:3] == (comparison.dataset, comparison.protocol, model)
        ]
        if fraction := max(row.validation_fraction or 0 for row in rows):
            cell.notes.append(table.add_note(f"{model} {describe_holdout(fraction)}."))
    elif model in comparison.failures and not metric.needs_probabilities:
        status = comparison.failures[model]
        cell.text = status.kind
        cell.notes.append(table.add_note(f"{comparison.dataset}: {status.reason}"))
    published = results.published.get((comparison.dataset, comparison.protocol, model))
    if published and metric.name in published.figures:
        cell.published = f"({format_published(published.figures[metric.name])})"
        if published.note:
            cell.notes.append(table.add_note(published.note))
    return cell


def _figure_cell(summary: ModelSummary, comparison: Comparison, options: TableOptions) -> TableCell:
    value = _figure(summary, options)
    best = _best(comparison.summaries, comparison.metric, options)
    cell = TableCell(format_figure(value, options.digits))
    cell.best = value == _figure(best, options)
    cell.ties_best = not cell.best and _differ(comparison, summary, best) is False
    if summary.refits:
        cell.mark = REFITTED
    if options.spread == "std" and summary.std is not None:
        cell.std = format_figure(summary.std, options.digits, like=value)
    if options.spread == "interval" and summary.interval:
        # A last digit would be noise, unless there are few.
        digits = options.digits - 1 if options.digits > FEW_DIGITS else options.digits
        low, high = (format_figure(end, digits, like=value) for end in summary.interval)
        cell.interval = f"[{low}, {high}]"
    return cell


def _gain_cell(comparison: Comparison, options: TableOptions) -> TableCell:
    """How much better the named model is than the best other, in per cent of the other."""
    named = next((own for own in comparison.summaries if own.model == options.gain), None)
    others = [own for own in comparison.summaries if own is not named]
    if not named or not others:
        return TableCell()
    metric = comparison.metric
    rival = _best(others, metric, options)
    ours, theirs = _figure(named, options), _figure(rival, options)
    text = f"{(metric.loss(theirs) - metric.loss(ours)) / abs(theirs):+.1%}" if theirs else "n/a"
    return TableCell(text, SIGNIFICANT if _differ(comparison, named, rival) else "")


def _figure(summary: ModelSummary, options: TableOptions) -> float:
    """A standard deviation goes with the mean over seeds. Otherwise their losses are pooled."""
    return float(np.mean(list(summary.by_seed.values()))) if options.spread == "std" else summary.value


def _best(summaries: list[ModelSummary], metric: Metric, options: TableOptions) -> ModelSummary:
    return min(summaries, key=lambda summary: metric.loss(_figure(summary, options)))


def _differ(comparison: Comparison, one: ModelSummary, other: ModelSummary) -> bool | None:
    """Whether the difference between two models is significant, or None if it was not tested."""
    for pair in comparison.differences:
        if {pair.better, pair.worse} == {one.model, other.model}:
            return pair.p_holm < ALPHA
    return None


def _column(results: Results, comparison: Comparison, group: str, head: str) -> Column:
    """A column, with how many of the test rows it scored."""
    counts = describe_counts(results, comparison)
    if not counts:
        return Column(group, head, comparison.dataset)
    label = "Test events ranked" if comparison.metric.of_lists else "Test ratings scored"
    return Column(group, head, comparison.dataset, label, counts)


def format_published(value: float) -> str:
    return np.format_float_positional(value, min_digits=3)


def format_figure(value: float, places: int = 4, like: float | None = None) -> str:
    """In plain digits, unless that would hide the figure or make it very long; or in the way of `like`."""
    size = abs(value if like is None else like)
    if size == 0 or SMALLEST_PLAIN <= size < LARGEST_PLAIN:
        return f"{value:.{places}f}"
    return f"{value:.{max(places - 1, 0)}e}"
