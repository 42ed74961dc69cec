"""Read a folder of the first release, which kept only CSV files, and no sums for each user."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tarsbench.core.errors import DataError
from tarsbench.core.table_options import TableOptions
from tarsbench.metrics.base import HISTORY_GROUPS, MeanMetric, Metric, Totals
from tarsbench.metrics.comparison import CellName, Difference, ResultRow, Status, TrialResult
from tarsbench.metrics.registry import DEFAULT_METRICS, FURTHER_COLUMNS, MAIN_COLUMNS, find_metric
from tarsbench.report.conditions import conditions_of
from tarsbench.report.recorded import Recorded, RecordedSummary
from tarsbench.report.results import MetricChoice, Published, Results
from tarsbench.report.spreadsheet import as_text
from tarsbench.splits.base import Rules

METRICS = [find_metric(name) for name in (*MAIN_COLUMNS, *FURTHER_COLUMNS)]
PAIRED = find_metric(DEFAULT_METRICS[0])  # it also tuned, and alone is the root of a mean
LATER_SPLIT_KEYS = ["tested", "settings", "rank_settings", "ranked", "repeats", "tied_share"]
Line = dict[str, str]


def read_first_release(folder: Path, record: dict[str, Any]) -> Results:
    """`record` is the folder's run.json."""
    try:
        results = _Reader(folder, record).results()
        # This also finds any label that was edited, and that run.json therefore lacks.
        results.conditions = {row.name: conditions_of(row, results) for row in results.rows}
        return results
    except (LookupError, TypeError, ValueError, AttributeError, csv.Error) as error:
        raise DataError(f"{folder}: its files are not as a run wrote them ({error!r:.80})") from None


class _Reader:
    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self.folder = folder
        self.record = record
        self.config = record["config"]
        entries = [*self.config["models"], *self.config["protocols"]]
        labels = [*record["data"], *(entry["label"] or entry["name"] for entry in entries)]
        self.unguarded = {as_text(label): label for label in labels}

    def results(self) -> Results:
        trials: dict[CellName, list[TrialResult]] = {}
        for line in self._lines("tuning.csv"):
            trials.setdefault(_cell_name(line), []).append(_trial(line))
        rows = [_row(line, trials.get(_cell_name(line), [])) for line in self._lines("results.csv")]
        if not rows:
            raise DataError(f"{self.folder / 'results.csv'}: has no cells")
        return Results(
            name=self.folder.resolve().name,
            rows=rows,
            models=list(dict.fromkeys(row.name.model for row in rows)),
            metrics=MetricChoice(METRICS, [find_metric(name) for name in DEFAULT_METRICS], [PAIRED]),
            published=dict(self._published()),
            splits=[self._split(split) for split in self.record["protocols"]],
            by_interest=[],
            description={key: self.record[key] for key in ("config", "data", "versions")},
            tables=TableOptions(),
            recorded=self._recorded(),
        )

    def _lines(self, name: str) -> Iterator[Line]:
        with (self.folder / name).open(encoding="utf-8-sig", newline="") as file:
            for line in csv.DictReader(file):
                if any(line.values()):
                    yield {key: self.unguarded.get(text, text) for key, text in line.items()}

    def _published(self) -> Iterator[tuple[tuple[str, str, str], Published]]:
        for dataset, by_protocol in self.config["published"].items():
            for protocol, by_model in by_protocol.items():
                for model, entry in by_model.items():
                    figures = {name: entry[name] for name in MAIN_COLUMNS if entry.get(name) is not None}
                    yield (dataset, protocol, model), Published(figures, entry.get("note"))

    def _split(self, split: dict[str, Any]) -> dict[str, Any]:
        [protocol] = [entry for entry in self.config["protocols"] if entry["label"] == split["protocol"]]
        changed = [key for key in ("cold", "train_percent") if protocol[key] != getattr(Rules(), key)]
        settings = ", ".join(f"{key}: {protocol[key]}" for key in changed)
        return split | dict.fromkeys(LATER_SPLIT_KEYS) | {"settings": settings}

    def _recorded(self) -> list[Recorded]:
        recorded: dict[tuple[str, str, str], Recorded] = {}
        for line in self._lines("summary.csv"):
            for metric in _metrics_of(line):
                key = line["dataset"], line["protocol"], metric.name
                summary = RecordedSummary(self.config["seeds"], float(line[metric.name]))
                if line.get(f"{metric.name}_low"):
                    summary.interval = float(line[f"{metric.name}_low"]), float(line[f"{metric.name}_high"])
                recorded.setdefault(key, Recorded(*key)).summaries[line["model"]] = summary
        for line in self._lines("comparisons.csv"):
            numbers = [float(line[name]) for name in Difference._fields[2:]]
            pair = Difference(line["better"], line["worse"], *numbers)
            recorded[line["dataset"], line["protocol"], PAIRED.name].differences.append(pair)
        for line in self._lines("histories.csv"):
            for metric in _metrics_of(line):
                by = recorded[line["dataset"], line["protocol"], metric.name].summaries[line["model"]].by
                sums = by.setdefault(f"{line['side']}_history", np.zeros((2, len(HISTORY_GROUPS))).tolist())
                group = HISTORY_GROUPS.index(line["known_ratings"])
                sums[0][group], sums[1][group] = _sums(metric, line)
        return list(recorded.values())


def _cell_name(line: Line) -> CellName:
    return CellName(line["dataset"], line["protocol"], line["model"], int(line["seed"]))


def _metrics_of(line: Line) -> list[Metric]:
    return [metric for metric in METRICS if line.get(metric.name)]


def _sums(metric: Metric, line: Line) -> tuple[float, float]:
    """The numerator and the denominator behind a line's figure."""
    value, count = float(line[metric.name]), int(line["scored"])
    if not np.isfinite(value):
        raise ValueError(f"{metric.name} is {value}")
    mean = value**2 if metric == PAIRED else value
    return mean * count, count


def _row(line: Line, trials: list[TrialResult]) -> ResultRow:
    kind, _, reason = line["status"].partition(": ")
    means = [metric for metric in _metrics_of(line) if isinstance(metric, MeanMetric)]
    return ResultRow(
        _cell_name(line),
        Status(kind, reason),  # type: ignore[arg-type]
        scored=int(line["scored"]) if line["scored"] else None,
        totals={metric.name: Totals(np.array(_sums(metric, line))) for metric in means},
        seconds=float(line["seconds"]) if line["seconds"] else None,
        params=json.loads(line["params"] or "{}"),
        refits=int(line["refits"]) if line["refits"] else None,
        note=line["note"],
        trials=trials,
        figures={metric.name: float(line[metric.name]) for metric in _metrics_of(line)},
    )


def _trial(line: Line) -> TrialResult:
    score = line[f"validation_{PAIRED.name}"]
    return TrialResult(
        candidate=json.loads(line["candidate"]),
        status=line["status"],
        metric=PAIRED.name,
        score=float(score) if score else None,
        is_winner=line["winner"].lower() == "true",
        seconds=float(line["seconds"] or 0),
    )
