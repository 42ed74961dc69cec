"""The sentences that say how to read a table of results."""

from tarsbench.metrics.comparison import Comparison
from tarsbench.report.results import Results
from tarsbench.report.table import REFITTED, SIGNIFICANT, Table


def explain(table: Table, results: Results, comparisons: list[Comparison]) -> list[str]:
    """The table has a column for each comparison."""
    sentences = [_direction(comparisons)]
    if any(cell.interval for cell in table.cells):
        sentences.append("Brackets hold the 95% interval over users.")
    if results.tables.spread == "std":
        sentences.append(_seeds(comparisons))
    if table.gains:
        sentences.append(f"Gain is that of {results.tables.gain} over the best other model.")
    if table.gains and any(comparison.differences for comparison in comparisons):
        sentences.append(f"{SIGNIFICANT} marks a significant difference (paired over users, Holm, 5%).")
    sentences += [_untested(comparisons), _refits(comparisons)]
    unsaid = [model for model in results.by_interest if "interest" not in model]
    if unsaid and any(comparison.metric.of_lists for comparison in comparisons):
        sentences.append(f"Ordered by interest: {', '.join(unsaid)}.")
    if any(cell.published for cell in table.cells):
        sentences.append("Published figures are in parentheses.")
    return [sentence for sentence in sentences if sentence]


def _direction(comparisons: list[Comparison]) -> str:
    metrics = dict.fromkeys(comparison.metric for comparison in comparisons)
    higher = [metric.title for metric in metrics if not metric.lower_is_better]
    if len(higher) == len(metrics):
        return "Higher is better."
    return f"Higher is better for {', '.join(higher)}, and lower for the others." if higher else ""


def _seeds(comparisons: list[Comparison]) -> str:
    counts = [len(summary.by_seed) for comparison in comparisons for summary in comparison.summaries]
    if max(counts, default=1) == 1:
        return "There is one seed, and so no standard deviation."
    span = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return f"Mean ± standard deviation over {span} seeds."


def _untested(comparisons: list[Comparison]) -> str:
    """Names the metrics whose differences were not tested, and the columns too if some others' were."""
    tested = {comparison.metric for comparison in comparisons if comparison.differences}
    untested = [
        f"{own.metric.title} ({own.title})" if own.metric in tested else own.metric.title
        for own in comparisons
        if len(own.summaries) > 1 and not own.differences
    ]
    return f"Differences in {', '.join(dict.fromkeys(untested))} were not tested." if untested else ""


def _refits(comparisons: list[Comparison]) -> str:
    refitted = dict.fromkeys(
        (summary.model, summary.refits)
        for comparison in comparisons
        for summary in comparison.summaries
        if summary.refits
    )
    if not refitted:
        return ""
    counts = {refits for _, refits in refitted}
    how_often = counts.pop() if len(counts) == 1 else ", ".join(f"{n} for {model}" for model, n in refitted)
    return f"{REFITTED} marks a model that is refitted, and does not learn online (refits: {how_often})."
