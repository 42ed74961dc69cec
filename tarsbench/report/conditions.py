"""The conditions under which a cell was run, and the check that one column's cells share them."""

from collections import defaultdict
from typing import Any

import numpy as np

from tarsbench.core.errors import ConfigError
from tarsbench.core.ties import Ties
from tarsbench.metrics.comparison import OK, CellName, ResultRow
from tarsbench.report.results import Results
from tarsbench.splits.registry import SPLITS

Conditions = dict[str, dict[str, Any]]  # settings, by what they are about
TRAINING = "training"  # the subject that `train --tuned` reads, in which merged cells may differ
REMEDIES = {
    "data": "give one dataset another `label`",
    "splits": "give one protocol another `label`",
    "rules of ranking": "give one protocol another `label`",
    "models": "give one model another `label`",
}


def conditions_of(row: ResultRow, results: Results) -> Conditions:
    """A report keeps its cells' conditions. Those of a run follow from its config."""
    if row.name in results.conditions:
        stored = results.conditions[row.name]
        return stored if TRAINING in stored else stored | {TRAINING: _infer_training_settings(row, results)}
    config = results.description["config"]
    protocol = _entry(config["protocols"], row.name.protocol)
    model = _entry(config["models"], row.name.model)
    conditions = {
        "data": {"checksum": results.description["data"][row.name.dataset].get("checksum")},
        "splits": protocol | {"label": None, "refits": None, "ties": get_ties(row, results)},
        # The order of a list is checked with the lists, below.
        "models": model | {"label": None, "skip": None, "refits": row.refits, "by": None},
        TRAINING: {
            "dataset": _entry(config["datasets"], row.name.dataset),
            "seed": config["seeds"][0],
            "seen": config.get("seen", "exclude"),
        },
    }
    if row.trials and not model["grid"]:
        conditions["models"]["search of all models"] = config.get("search")
    if row.ranked is not None:
        conditions["rules of ranking"] = {key: config[key] for key in ("liked", "seen")}
        conditions["order"] = {"by": model["by"]}
    return conditions


def get_ties(row: ResultRow, results: Results) -> Ties | None:
    """Return the rule for ties that a cell's run recorded, or None if it recorded none."""
    column = row.name.dataset, row.name.protocol
    records = (record for record in results.splits if (record["dataset"], record["protocol"]) == column)
    return next((record["ties"] for record in records), None)


def _infer_training_settings(row: ResultRow, results: Results) -> dict[str, Any]:
    """Infer the `TRAINING` settings of a cell of a report that did not store them.

    Its config has the `seen` of its first directory, from which only the first model is certain to come.
    """
    config = results.description["config"]
    return {
        "dataset": _entry(config["datasets"], row.name.dataset),
        "seed": row.name.seed,
        "seen": config.get("seen", "exclude") if row.name.model == results.models[0] else "exclude",
    }


def _entry(entries: list[dict[str, Any]], label: str) -> dict[str, Any]:
    for entry in entries:
        if (entry["label"] or entry["name"]) == label:
            return entry
    # A model that was given as a class is recorded as <class 'module.Name'>.
    return [entry for entry in entries if entry["name"].endswith(f".{label}'>")].pop()


def check_conditions(folders: dict[str, Results]) -> None:
    """Refuse finished cells that share a label, but not what it stands for."""
    first: dict[tuple[str, ...], tuple[str, dict[str, Any]]] = {}
    for folder, results in folders.items():
        for row in results.rows:
            if row.status != OK:
                continue
            for subject, settings in conditions_of(row, results).items():
                if subject == TRAINING:
                    continue
                if subject == "splits":
                    settings = _drop_ignored_settings(settings)
                kind = "models" if subject == "order" else subject
                labels = _scope(kind, row.name)
                earlier_folder, earlier = first.setdefault((subject, *labels), (folder, settings))
                if difference := _difference(earlier, settings):
                    raise ConfigError(
                        f"{earlier_folder} and {folder} have different {kind} for {', '.join(labels)} "
                        f"({difference}); report them apart, or {REMEDIES[kind]} and run again"
                    )


def _drop_ignored_settings(protocol: dict[str, Any]) -> dict[str, Any]:
    """Drop the settings that have no effect on the protocol, which earlier versions recorded."""
    split = SPLITS.get(protocol["name"])
    return {
        key: value for key, value in protocol.items() if not split or key not in split.get_ignored_settings()
    }


def _scope(kind: str, cell: CellName) -> list[str]:
    """The labels of the cells that must agree with this one."""
    if kind == "data":
        return [cell.dataset]
    return [cell.dataset, cell.protocol, cell.model] if kind == "models" else [cell.dataset, cell.protocol]


def _difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    """The first setting that differs. One that a version lacks counts as not given."""
    for key in one | other:
        ours, theirs = (None if settings.get(key) == {} else settings.get(key) for settings in (one, other))
        if ours != theirs:
            return f"{key}: {ours!s:.40} and {theirs!s:.40}"
    return None


def check_seeds(rows: list[ResultRow]) -> None:
    """A column's models may have different seeds only if the seed does not choose what is scored."""
    columns: dict[tuple[str, str], dict[str, list[ResultRow]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        columns[row.name.dataset, row.name.protocol][row.name.model].append(row)
    for (dataset, protocol), by_model in columns.items():
        finished = {model: own for model, own in by_model.items() if all(row.status == OK for row in own)}
        models = {tuple(sorted(row.name.seed for row in own)): model for model, own in finished.items()}
        if len(models) > 1 and not _score_alike([row for own in finished.values() for row in own]):
            listed = " and ".join(f"{model} has the seeds {list(seeds)}" for seeds, model in models.items())
            raise ConfigError(
                f"on {dataset}, {protocol}, {listed}, whose splits are not known to be the same; "
                "run the missing seeds, or report the folders apart"
            )


def _score_alike(rows: list[ResultRow]) -> bool:
    """Whether each user has the same number of scored cases in all these cells."""
    first: dict[tuple[str, str], np.ndarray] = {}
    for row in rows:
        if not any("user" in totals.by for totals in row.totals.values()):
            return False
        for metric, totals in row.totals.items():
            for grouping, (_, counts) in totals.by.items():
                if not np.array_equal(first.setdefault((metric, grouping), counts), counts):
                    return False
    return True
