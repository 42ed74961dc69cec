"""results.npz: all that a report needs, as JSON and plain arrays."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from numpy import ndarray as Array
from pydantic import TypeAdapter

from tarsbench.core.errors import DataError
from tarsbench.core.files import read_archive, write_archive
from tarsbench.core.table_options import TableOptions
from tarsbench.core.timing import Timing
from tarsbench.metrics.base import Metric, Totals
from tarsbench.metrics.comparison import CellName, ResultRow, Status, TrialResult, Window
from tarsbench.report.frames import as_json
from tarsbench.report.recorded import Recorded, record
from tarsbench.report.results import MetricChoice, Published, Results
from tarsbench.report.stored_metric import describe_metric, restore_metric

STORED = "results.npz"
FORMAT = 1
Arrays = dict[str, Array]


def save_results(path: Path, results: Results) -> None:
    metrics = {metric: describe_metric(metric, results.rows) for metric in results.metrics.computed}
    # Without their code, these metrics' sums would say nothing.
    opaque = [metric for metric, described in metrics.items() if described.get("power", 1) is None]
    recorded = results.recorded or [record(comparison) for comparison in results.comparisons_by(opaque)]
    arrays: Arrays = {}
    header = {
        "format": FORMAT,
        "name": results.name,
        "rows": [_pack_row(_figures_only(row, opaque), arrays) for row in results.rows],
        "models": results.models,
        "metrics": list(metrics.values()),
        "shown": [metric.name for metric in results.metrics.shown],
        "paired": [metric.name for metric in results.metrics.paired],
        "published": list(results.published.items()),
        "splits": results.splits,
        "by_interest": results.by_interest,
        "description": results.description,
        "tables": dict(results.tables),
        "recorded": [asdict(own) for own in recorded],
        "conditions": list(results.conditions.items()),
    }
    write_archive(path, json.loads(as_json(header)), arrays)


def load_results(path: Path) -> Results:
    header, arrays = read_archive(path)
    try:
        if header["format"] != FORMAT:
            raise DataError(f"{path}: has format {header['format']}, which needs a later tarsbench")
        return _unpack(header, arrays)
    except (LookupError, TypeError, ValueError):
        raise DataError(f"{path}: does not hold a run's results") from None


def _unpack(header: dict[str, Any], arrays: Arrays) -> Results:
    metrics = {described["name"]: restore_metric(described) for described in header["metrics"]}
    shown, paired = ([metrics[name] for name in header[key]] for key in ("shown", "paired"))
    return Results(
        name=header["name"],
        rows=[_unpack_row(row, arrays) for row in header["rows"]],
        models=header["models"],
        metrics=MetricChoice(list(metrics.values()), shown, paired),
        published={tuple(labels): Published(*entry) for labels, entry in header["published"]},
        splits=header["splits"],
        by_interest=header["by_interest"],
        description=header["description"],
        tables=TableOptions.parse(header["tables"]),
        recorded=TypeAdapter(list[Recorded]).validate_python(header["recorded"]),
        conditions={CellName(*name): conditions for name, conditions in header["conditions"]},
    )


def _figures_only(row: ResultRow, metrics: list[Metric]) -> ResultRow:
    """The row with these metrics' values in place of their sums."""
    figures = {metric.name: value for metric in metrics if (value := row.value(metric)) is not None}
    totals = {name: own for name, own in row.totals.items() if name not in figures}
    return replace(row, totals=totals, figures=row.figures | figures)


def _pack_row(row: ResultRow, arrays: Arrays) -> dict[str, Any]:
    return vars(row) | {
        "totals": _pack_totals(row.totals, arrays),
        "timing": row.timing and asdict(row.timing),
    }


def _unpack_row(packed: dict[str, Any], arrays: Arrays) -> ResultRow:
    typed: dict[str, Any] = {
        "name": CellName(*packed["name"]),
        "status": Status(*packed["status"]),
        "totals": _unpack_totals(packed["totals"], arrays),
        "trials": [TrialResult(*trial) for trial in packed["trials"]],
        "windows": [Window(*window) for window in packed["windows"]],
        "timing": packed["timing"] and Timing(**packed["timing"]),
    }
    return ResultRow(**packed | typed)


def _pack_totals(totals: dict[str, Totals], arrays: Arrays) -> dict[str, Any]:
    """Each array goes into `arrays`, and its key there takes its place."""

    def put(array: Array) -> str:
        key = str(len(arrays))
        arrays[key] = array
        return key

    return {
        metric: {"overall": put(own.overall), "by": {name: put(sums) for name, sums in own.by.items()}}
        for metric, own in totals.items()
    }


def _unpack_totals(packed: dict[str, Any], arrays: Arrays) -> dict[str, Totals]:
    return {
        metric: Totals(arrays[own["overall"]], {name: arrays[key] for name, key in own["by"].items()})
        for metric, own in packed.items()
    }
