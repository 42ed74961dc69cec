"""What a report cannot show, because its folders did not keep it."""

from tarsbench.metrics.comparison import OK
from tarsbench.report.results import Results
from tarsbench.report.stored_metric import StoredMetric


def find_caveats(results: Results) -> list[str]:
    caveats = []
    if any(row.status == OK and not row.timing for row in results.rows):
        caveats.append(
            "The first release kept no sums for each user or date, and only total times. Its intervals and "
            "tests are shown as it computed them, and hold only for the same cells; its cells have no other "
            "tests, no error over time and no calibration figure. Run them again for those"
        )
    if ", " in (versions := results.description["versions"]).get("source", ""):
        caveats.append(
            f"The merged runs were made with different code of tarsbench ({versions['tarsbench']}), so a "
            "model or a metric may differ between them. See the changelog's 'Results that change'"
        )
    for metric in results.metrics.shown:
        if isinstance(metric, StoredMetric) and metric.power is None:
            caveats.append(
                f"{metric.title} is not a mean or its root, so without its code it has no breakdowns, and "
                "its intervals and tests hold only for one run's cells. Seeds of several runs are averaged"
            )
    for comparison in results.comparisons_by(results.metrics.shown):
        column = comparison.dataset, comparison.protocol
        rows = [row for row in results.rows if row.name[:2] == column]
        scored = {row.name.model for row in rows if row.value(comparison.metric) is not None}
        shown = {summary.model for summary in comparison.summaries}
        if partial := sorted(scored - shown - comparison.failures.keys()):
            title = comparison.metric.title
            caveats.append(
                f"{comparison.title}: only some seeds have {title}, so it lacks {', '.join(partial)}"
            )
    return caveats
