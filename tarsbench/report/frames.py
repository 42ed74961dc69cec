"""The CSV files of a run, as DataFrames."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from numpy import ndarray as Array

from tarsbench.metrics.base import HISTORY_GROUPS, MeanMetric
from tarsbench.metrics.comparison import CellName, Comparison, Difference, ModelSummary
from tarsbench.metrics.registry import FURTHER_COLUMNS, MAIN_COLUMNS
from tarsbench.report.over_time import by_date
from tarsbench.report.results import Results

LABELS = ["dataset", "protocol", "model"]
SECONDS_DIGITS = 4
Groups = Iterator[
    tuple[ModelSummary, list[tuple[str, str]], Array]
]  # a model, its groups' names and their sums


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def results_frame(results: Results) -> pd.DataFrame:
    """A row for each cell."""
    records = []
    for row in results.rows:
        record: dict[str, Any] = row.name._asdict()
        record["status"] = str(row.status)
        record["scored"] = row.scored
        record["ranked"] = row.ranked
        record["seconds"] = None if row.seconds is None else round(row.seconds, SECONDS_DIGITS)
        record["params"] = as_json(row.params)
        record["refits"] = row.refits
        record["tuning_seconds"] = round(sum(trial.seconds for trial in row.trials), SECONDS_DIGITS)
        record["note"] = row.note
        for metric in results.metrics.computed:
            record[metric.name] = row.value(metric)
        records.append(record)
    metrics = [metric.name for metric in results.metrics.computed]
    columns = [*CellName._fields, "status", "scored", *MAIN_COLUMNS, "seconds", "params", *FURTHER_COLUMNS]
    columns += ["refits", "tuning_seconds", "note", "ranked", *metrics]
    types = dict.fromkeys([*metrics, "seconds"], "float64") | dict.fromkeys(
        ["scored", "ranked", "refits"], "Int64"
    )
    return _frame(records, columns).astype(types)


def summary_frame(results: Results) -> pd.DataFrame:
    """A row for each model over all seeds, the best by the first metric first."""
    records: dict[tuple[str, str, str], dict[str, Any]] = {}
    for comparison in results.comparisons_by([*results.metrics.shown, *results.metrics.computed]):
        name = comparison.metric.name
        for rank, summary in enumerate(comparison.summaries):
            labels = comparison.dataset, comparison.protocol, summary.model
            if labels not in records:
                records[labels] = dict(zip(LABELS, labels, strict=True))
                records[labels]["seeds"] = len(summary.by_seed)
                records[labels]["seconds"] = summary.seconds
                records[labels]["ties_best"] = summary.ties_best or rank == 0
            records[labels][name] = summary.value
            if summary.interval:
                records[labels][f"{name}_low"], records[labels][f"{name}_high"] = summary.interval
            records[labels][f"{name}_std"] = summary.std
    columns = [*LABELS, "seeds", *_with_ends(MAIN_COLUMNS), *FURTHER_COLUMNS, "seconds", "ties_best"]
    columns += _with_ends([metric.name for metric in results.metrics.shown])
    deviations = [f"{metric.name}_std" for metric in results.metrics.shown]
    return _frame(list(records.values()), columns + deviations).astype(dict.fromkeys(deviations, "float64"))


def comparisons_frame(results: Results) -> pd.DataFrame:
    """A row for each pair of models."""
    records = []
    for comparison in results.comparisons_by(results.paired):
        labels = {"dataset": comparison.dataset, "protocol": comparison.protocol}
        for pair in comparison.differences:
            records.append(labels | pair._asdict() | {"metric": comparison.metric.name})
    return _frame(records, ["dataset", "protocol", *Difference._fields, "metric"])


def histories_frame(results: Results) -> pd.DataFrame:
    """A row for each model and each group of lengths of the user's, or the item's, history."""

    def groups(comparison: Comparison) -> Groups:
        for summary in comparison.summaries:
            for side in ("user", "item"):
                if f"{side}_history" in summary.totals.by:  # a list may be about many items
                    yield (
                        summary,
                        [(side, group) for group in HISTORY_GROUPS],
                        summary.totals.by[f"{side}_history"],
                    )

    return _grouped_frame(results, ["side", "known_ratings"], groups)


def over_time_frame(results: Results) -> pd.DataFrame:
    """A row for each model and each calendar period, under the protocols that follow time."""

    def groups(comparison: Comparison) -> Groups:
        if dated := by_date(results, comparison):
            names = [(dated.period.name, start) for start in dated.start_texts]
            for summary in comparison.grouped_by("period"):
                yield summary, names, dated.sums[summary.model]

    return _grouped_frame(results, ["period", "start"], groups)


def _grouped_frame(
    results: Results, names: list[str], groups: Callable[[Comparison], Groups]
) -> pd.DataFrame:
    """Each metric for each model and group. The columns `names` tell the groups apart."""
    metrics = [metric for metric in results.metrics.shown if isinstance(metric, MeanMetric)]
    keys = [*LABELS, *names]
    records: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for comparison in results.comparisons_by([*metrics]):
        metric = comparison.metric
        for summary, own_groups, sums in groups(comparison):
            for group, count, value in zip(own_groups, sums[1], metric.value(sums), strict=True):
                if count:
                    key = comparison.dataset, comparison.protocol, summary.model, *group
                    if not metric.is_weighted:
                        records[key]["lists" if metric.of_lists else "scored"] = int(count)
                    records[key][metric.name] = value
    rows = [dict(zip(keys, key, strict=True)) | record for key, record in records.items()]
    counts = ["lists" if metric.of_lists else "scored" for metric in metrics]
    frame = _frame(rows, [*keys, *counts, *(metric.name for metric in metrics)])
    return frame.astype(dict.fromkeys(counts, "Int64"))


def tuning_frame(results: Results) -> pd.DataFrame:
    """A row for each candidate of each cell."""
    records = []
    for row in results.rows:
        for trial in row.trials:
            record: dict[str, Any] = row.name._asdict()
            record["candidate"] = as_json(trial.candidate)
            record["status"] = trial.status
            record[f"validation_{trial.metric}"] = trial.score
            record["winner"] = trial.is_winner
            record["seconds"] = trial.seconds
            record["window"] = trial.window
            records.append(record)
    metrics = [results.metrics.shown[0].name, *(trial.metric for row in results.rows for trial in row.trials)]
    scores = [f"validation_{name}" for name in metrics]
    columns = [*CellName._fields, "candidate", "status", *scores, "winner", "seconds", "window"]
    return _frame(records, columns).astype({"window": "Int64"})


def windows_frame(results: Results) -> pd.DataFrame:
    """A row for each fold or window of each cell."""
    records = []
    for row in results.rows:
        for window in row.windows:
            own = {"window": window.number, "params": as_json(window.params)}
            records.append(row.name._asdict() | window._asdict() | window.values | own)
    metrics = [metric.name for metric in results.metrics.shown]
    columns = [*CellName._fields, "window", "first", "last", "scored", "ranked", *metrics, "params"]
    return _frame(records, columns).astype({"ranked": "Int64"})


def times_frame(results: Results) -> pd.DataFrame:
    """A row for each finished cell. A model that streams has one time, and none for fitting or predicting."""
    records = []
    for row in results.rows:
        if row.seconds is None:
            continue
        record: dict[str, Any] = row.name._asdict()
        if row.timing and not row.timing.stream:
            record["fit_seconds"] = row.timing.fit
            record["predict_seconds"] = row.timing.predict
        record["seconds"] = row.seconds
        record["trials"] = len(row.trials)
        record["tuning_seconds"] = sum(trial.seconds for trial in row.trials)
        records.append(record)
    columns = [*CellName._fields, "fit_seconds", "predict_seconds", "seconds", "trials", "tuning_seconds"]
    return _frame(records, columns)


FRAMES: dict[str, Callable[[Results], pd.DataFrame]] = {
    "results.csv": results_frame,
    "summary.csv": summary_frame,
    "comparisons.csv": comparisons_frame,
    "histories.csv": histories_frame,
    "over_time.csv": over_time_frame,
    "tuning.csv": tuning_frame,
    "windows.csv": windows_frame,
    "times.csv": times_frame,
}


def _frame(records: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    """A column that is named twice keeps its first place."""
    return pd.DataFrame(records, columns=list(dict.fromkeys(columns)))


def _with_ends(metrics: list[str]) -> list[str]:
    return [column for name in metrics for column in (name, f"{name}_low", f"{name}_high")]
