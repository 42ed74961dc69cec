"""Join the folds or windows of a cell into one result."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

from tarsbench.core.timing import Timing
from tarsbench.metrics.base import Metric
from tarsbench.metrics.comparison import OK, CellName, ResultRow, Status, Window

COUNTS = ("tested", "scored", "unsampled", "cut_shift", "ranked", "repeats")  # in the record of a split


def pooled_rows(rows: list[ResultRow], metrics: list[Metric]) -> list[ResultRow]:
    """A row for each cell, from a row for each of its parts."""
    by_cell: dict[CellName, list[ResultRow]] = defaultdict(list)
    for row in rows:
        by_cell[row.name].append(row)
    return [_pooled(parts, metrics) if parts[0].windows else parts[0] for parts in by_cell.values()]


def _pooled(parts: list[ResultRow], metrics: list[Metric]) -> ResultRow:
    """Its parameters are those of the last part, which under `rolling` has seen the most."""
    last = parts[-1]
    trials = [trial for part in parts for trial in part.trials]
    for part in parts:
        if part.status != OK:
            reason = f"in fold or window {part.windows[0].number}: {part.status.reason}"
            return ResultRow(last.name, Status(part.status.kind, reason), params=part.params, trials=trials)
    shared = [metric for metric in metrics if all(metric.name in part.totals for part in parts)]
    return replace(
        last,
        scored=_total(part.scored for part in parts),
        ranked=_total(part.ranked for part in parts),
        seconds=_total(part.seconds for part in parts),
        timing=reduce(add, (part.timing or Timing() for part in parts)),
        totals={metric.name: metric.pool([part.totals[metric.name] for part in parts]) for metric in shared},
        note="; ".join(dict.fromkeys(remark for part in parts for remark in part.note.split("; ") if remark)),
        trials=trials,
        windows=[_window(part, metrics) for part in parts],
    )


def _window(part: ResultRow, metrics: list[Metric]) -> Window:
    values = {metric.name: value for metric in metrics if (value := part.value(metric)) is not None}
    return part.windows[0]._replace(scored=part.scored, ranked=part.ranked, params=part.params, values=values)


def pooled_splits(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A record for each dataset, protocol and seed, from one for each of its parts."""
    by_split = defaultdict(list)
    for record in records:
        by_split[record["dataset"], record["protocol"], record["seed"]].append(record)
    return [
        parts[-1] | {key: _total(part[key] for part in parts) for key in COUNTS}
        for parts in by_split.values()
    ]


def _total(numbers: Iterable[Any]) -> Any:
    """Their sum, or None if there is none."""
    given = [number for number in numbers if number is not None]
    return sum(given) if given else None
