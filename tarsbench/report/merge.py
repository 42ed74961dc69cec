"""Join the results of several folders."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

from tarsbench.core.errors import ConfigError
from tarsbench.metrics.base import Metric
from tarsbench.metrics.comparison import OK, CellName, ResultRow
from tarsbench.report.conditions import Conditions, check_conditions, check_seeds, conditions_of
from tarsbench.report.results import MetricChoice, Results

SAME_RESULT = 1e-6  # how far two runs of one cell may differ, since processors round differently


def merge(folders: dict[str, Results]) -> Results:
    """The results of all the folders, by their names. The first gives the tables' options."""
    check_conditions(folders)
    parts = list(folders.values())
    metrics = _merge_metrics(folders)
    rows = _merge_rows(folders, metrics.computed)
    check_seeds(rows)
    return Results(
        name=" + ".join(dict.fromkeys(part.name for part in parts)),
        rows=rows,
        models=_union(part.models for part in parts),
        metrics=metrics,
        published={key: entry for part in reversed(parts) for key, entry in part.published.items()},
        splits=_merge_splits(parts),
        by_interest=_union(part.by_interest for part in parts),
        description=_merge_descriptions(parts),
        tables=parts[0].tables,
        recorded=[recorded for part in parts for recorded in part.recorded],
        conditions=_merge_conditions(parts),
    )


def _union(lists: Iterable[Iterable[Any]]) -> list[Any]:
    """Each value once, in the order of first appearance."""
    return list(dict.fromkeys(value for values in lists for value in values))


def _merge_metrics(folders: dict[str, Results]) -> MetricChoice:
    first: dict[str, tuple[str, Metric]] = {}
    for folder, results in folders.items():
        for metric in results.metrics.computed:
            earlier_folder, earlier = first.setdefault(metric.name, (folder, metric))
            if metric != earlier:
                raise ConfigError(f"{earlier_folder} and {folder} mean different metrics by '{metric.name}'")
            for other_folder, other in first.values():
                if other.title == metric.title and other.name != metric.name and other_folder != folder:
                    raise ConfigError(
                        f"{other_folder} calls {metric.title} '{other.name}', and {folder} '{metric.name}'; "
                        "name it alike and run again"
                    )
    return MetricChoice(*map(_union, zip(*(results.metrics for results in folders.values()), strict=True)))


def _merge_rows(folders: dict[str, Results], metrics: list[Metric]) -> list[ResultRow]:
    rows: dict[CellName, ResultRow] = {}
    origins: dict[CellName, str] = {}
    for folder, results in folders.items():
        for row in results.rows:
            earlier = rows.get(row.name)
            if earlier is None or earlier.status != OK:
                rows[row.name] = row
                origins[row.name] = folder
            elif row.status == OK:
                _check_same(earlier, row, metrics, f"{origins[row.name]} and {folder}")
                rows[row.name] = _combine(earlier, row)
    # As a run orders them: by dataset, then protocol, model and seed.
    datasets, protocols, _, seeds = (_union([labels]) for labels in zip(*rows, strict=True))
    models = _union(results.models for results in folders.values())
    return [
        rows[name]
        for name in map(CellName._make, product(datasets, protocols, models, seeds))
        if name in rows
    ]


def _check_same(one: ResultRow, other: ResultRow, metrics: list[Metric], folders: str) -> None:
    for metric in metrics:
        ours, theirs = one.value(metric), other.value(metric)
        if ours is None or theirs is None or math.isnan(ours):
            continue
        if not math.isclose(ours, theirs, rel_tol=SAME_RESULT):
            _refuse_cell(one, folders, f"{metric.name} {ours:.7g} and {theirs:.7g}")
    for key in one.params.keys() & other.params.keys():
        if one.params[key] != other.params[key]:  # as when they were tuned by different metrics
            _refuse_cell(one, folders, f"{key} {one.params[key]!s:.40} and {other.params[key]!s:.40}")


def _refuse_cell(row: ResultRow, folders: str, difference: str) -> None:
    dataset, protocol, model, seed = row.name
    raise ConfigError(
        f"{folders} have different results for {model} on {dataset}, {protocol}, seed {seed} ({difference}); "
        "leave one folder out, or give one model another `label` and run again"
    )


def _combine(one: ResultRow, other: ResultRow) -> ResultRow:
    """One cell from two folders, with the metrics of both, and the fuller sums of each."""
    totals = dict(one.totals)
    for metric, theirs in other.totals.items():
        if metric not in totals or len(theirs.by) > len(totals[metric].by):
            totals[metric] = theirs
    timed = other if other.timing and not one.timing else one
    ranked = other.ranked if one.ranked is None else one.ranked
    windows = [
        ours._replace(values=theirs.values | ours.values, ranked=ours.ranked or theirs.ranked)
        for ours, theirs in zip(one.windows, other.windows, strict=True)
    ]
    return replace(timed, totals=totals, figures=other.figures | one.figures, ranked=ranked, windows=windows)


def _merge_conditions(parts: list[Results]) -> dict[CellName, Conditions]:
    conditions: dict[CellName, Conditions] = {}
    for part in parts:
        for row in part.rows:
            if row.status == OK:
                conditions[row.name] = conditions_of(row, part) | conditions.get(row.name, {})
    return conditions


def _merge_splits(parts: list[Results]) -> list[dict[str, Any]]:
    """A record for each dataset, protocol and seed: the fullest, since only a run that ranks counts lists."""
    splits: dict[tuple[str, str, int], dict[str, Any]] = {}
    for part in parts:
        finished = {row.name._replace(model="") for row in part.rows if row.status == OK}
        for split in part.splits:
            key = split["dataset"], split["protocol"], split["seed"]
            earlier = splits.setdefault(key, split)
            was_scored = CellName(split["dataset"], split["protocol"], "", split["seed"]) in finished
            if was_scored and _known(split) >= _known(earlier):
                splits[key] = split
    return list(splits.values())


def _known(record: dict[str, Any]) -> int:
    return sum(value is not None for value in record.values())


def _merge_descriptions(parts: list[Results]) -> dict[str, Any]:
    """The config has every label once, as it was first given. Where versions differ, all are named.

    `liked` and `seen` are those of the first run that ranks. Each cell's own settings are in its conditions.
    """
    descriptions = [part.description for part in parts]
    configs = [description["config"] for description in descriptions]
    config = configs[0] | {"seeds": _union(own["seeds"] for own in configs)}
    ranking_parts = [part for part in parts if any(row.ranked is not None for row in part.rows)]
    for part in ranking_parts[:1]:
        config |= {key: part.description["config"].get(key) for key in ("liked", "seen")}
    config["metrics"] = list(
        {str(entry): entry for own in configs for entry in own.get("metrics", [])}.values()
    )
    for key in ("datasets", "protocols", "models"):
        entries: dict[str, Any] = {}
        for entry in (entry for own in configs for entry in own[key]):
            entries.setdefault(entry["label"] or entry["name"], entry)
        config[key] = list(entries.values())

    data: dict[str, Any] = {}
    for part in parts:
        finished = {row.name.dataset for row in part.rows if row.status == OK}
        for label, facts in part.description["data"].items():
            if label not in data or (label in finished and _known(facts) >= _known(data[label])):
                data[label] = facts

    versions = [description["versions"] for description in descriptions]
    named = {
        library: ", ".join(_union(own[library].split(", ") for own in versions if library in own))
        for library in _union(versions)
    }
    return {"config": config, "data": data, "versions": named}
