"""The parts of a table's caption that state which test rows were scored, and under which settings."""

from typing import Any

from tarsbench.metrics.comparison import Comparison
from tarsbench.report.results import Results
from tarsbench.splits.registry import SPLITS

SplitRecord = dict[str, Any]  # an entry of `Results.splits`
MAX_UNREPORTED_SHIFT = 0.01  # the fraction of all rows by which ties may move a cut without mention


def describe_counts(results: Results, comparison: Comparison) -> str:
    """Describe how many test rows a column scored, why the others were excluded, and its settings.

    Returns:
        Text such as "2,863 of 20,000 in to on ml-100k (...)", or "" if the column has no result.
    """
    dataset, protocol, is_ranking = comparison.dataset, comparison.protocol, comparison.metric.of_lists
    key = "ranked" if is_ranking else "scored"
    records = [
        record
        for record in results.splits
        if (record["dataset"], record["protocol"]) == (dataset, protocol) and record[key] is not None
    ]
    if not comparison.summaries or not records:
        return ""
    [entry] = [entry for entry in results.description["config"]["protocols"] if entry["label"] == protocol]

    text = _format_range([record[key] for record in records])
    details = [_describe_settings(results, entry, records[0], is_ranking)]
    if all(record["tested"] for record in records):  # version 0.1.0 did not record it
        text += f" of {_format_range([record['tested'] for record in records])}"
        details.append(_describe_exclusions(entry, records, is_ranking))
    text += f" in {protocol} on {dataset}"
    return f"{text} ({'; '.join(filter(None, details))})" if any(details) else text


def describe_holdout(validation_fraction: float) -> str:
    """Describe a model's `validation_fraction`, in words that follow its name."""
    return f"holds out up to {100 * validation_fraction:.3g}% of its training events for validation"


def _describe_settings(results: Results, entry: dict[str, Any], record: SplitRecord, is_ranking: bool) -> str:
    """List the settings that differ from their defaults, and the rule for ties wherever rows are tied."""
    settings = [record["settings"], record["rank_settings"] if is_ranking else ""]
    # Earlier versions recorded `ties` under every protocol, and `tied_share` only for ranking.
    is_time_ordered = entry["name"] not in SPLITS or SPLITS[entry["name"]].needs_time
    has_ties = record["tied_share"] or results.description["data"][record["dataset"]].get("tied_share")
    if is_time_ordered and has_ties:
        settings.append(f"ties: {record['ties']}")
    if record.get("cut_shift", 0) > MAX_UNREPORTED_SHIFT * record["ratings"]:
        settings.append(f"which moves {record['cut_shift']:,} tied rows from training to test")
    return ", ".join(filter(None, settings))


def _describe_exclusions(entry: dict[str, Any], records: list[SplitRecord], is_ranking: bool) -> str:
    counts_by_seed = [_count_exclusions(entry, record, is_ranking) for record in records]
    reasons = [
        f"{_format_range(counts)} {reason}"
        for reason in counts_by_seed[0]
        if any(counts := [seed_counts[reason] for seed_counts in counts_by_seed])
    ]
    return f"excluded: {', '.join(reasons)}" if reasons else ""


def _count_exclusions(entry: dict[str, Any], record: SplitRecord, is_ranking: bool) -> dict[str, int]:
    """Count the excluded test rows of one seed by reason, in the order in which the filters apply."""
    unscored = record["tested"] - record["scored"]
    if entry.get("sample") and "unsampled" not in record:  # version 0.2.0 did not count them apart
        counts = {f"under cold: {record['cold']} or outside the sample": unscored}
    else:
        unsampled = record.get("unsampled", 0)
        counts = {
            "with a new user or item under cold: skip": unscored - unsampled,
            "outside the sample": unsampled,
        }
    if is_ranking:
        counts["rated below liked"] = record["scored"] - record["repeats"] - record["ranked"]
        counts["repeated under seen: exclude"] = record["repeats"]
    return counts


def _format_range(counts: list[int]) -> str:
    """Format a count, or its range where the seeds differ."""
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
