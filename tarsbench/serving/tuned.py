"""What a finished run says about training: which model did best, and with which parameters."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tarsbench.config.schema import ModelEntry
from tarsbench.core.errors import ConfigError, unknown
from tarsbench.core.requests import Horizon
from tarsbench.core.ties import Ties
from tarsbench.metrics.comparison import OK, ResultRow
from tarsbench.report.conditions import TRAINING, conditions_of, get_ties
from tarsbench.report.frames import as_json
from tarsbench.report.results import Results
from tarsbench.report.run_folder import read_results
from tarsbench.serving.file import migrate_params
from tarsbench.serving.lists import HORIZONS
from tarsbench.splits.leave_one_out import LeaveLastOut
from tarsbench.splits.registry import SPLITS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TunedRun:
    """A run's folder. `protocol` picks one of its protocols, which matters only where they disagree."""

    folder: Path
    protocol: str | None = None

    @cached_property
    def results(self) -> Results:
        return read_results(self.folder)

    @property
    def config(self) -> dict[str, Any]:
        """The part of the run's config that training needs."""
        recorded = self.results.description["config"]
        return {key: recorded[key] for key in ("datasets", "models", "seeds")}

    def best_model(self, dataset: str, labels: list[str]) -> str:
        """Which of these models leads by the run's first metric."""
        metric = self.results.metrics.shown[0]
        cells = {row.name[:2] for row in self._rows(dataset)}
        leaders = {}
        for comparison in self.results.comparisons[metric]:
            ranked = [summary.model for summary in comparison.summaries if summary.model in labels]
            if ranked and (comparison.dataset, comparison.protocol) in cells:
                leaders[comparison.protocol] = ranked[0]
        if not leaders:
            raise self._error(f"none of {', '.join(labels)} has a result by {metric.name}; give --model")
        best = self._agreed(leaders, "the best model")
        log.info("%s leads by %s in %s.", best, metric.name, self.folder)
        return best

    def params(self, dataset: str, model: ModelEntry, seed: int) -> dict[str, Any]:
        """All the parameters that a model was scored with: for this seed, or else for its run's first."""
        rows = self._find_cells(dataset, model, seed)
        by_protocol = {row.name.protocol: migrate_params(model.name, row.params) for row in rows}
        return self._agreed(by_protocol, f"the best parameters of {rows[0].name.model}")

    def get_model_config(self, dataset: str, model: ModelEntry) -> dict[str, Any]:
        """Return `config` with the model's entry, its dataset's and its first seed as in the model's own run.

        A merged report's config has each label as the first directory gave it, which may be another run.
        """
        rows = self._find_cells(dataset, model)
        classes = {row.name.protocol: conditions_of(row, self.results)["models"]["name"] for row in rows}
        self._agreed(classes, f"which model is {rows[0].name.model}")
        name, conditions = rows[0].name, conditions_of(rows[0], self.results)
        model_name = conditions["models"]["name"]
        model_settings = {
            "name": model_name,
            "params": migrate_params(model_name, conditions["models"]["params"]),
        }
        config: dict[str, Any] = self.config | {"seeds": [name.seed]}
        for key, label, settings in (
            ("datasets", name.dataset, conditions[TRAINING]["dataset"]),
            ("models", name.model, model_settings | {"label": name.model}),
        ):
            config[key] = [
                settings if (entry["label"] or entry["name"]) == label else entry for entry in config[key]
            ]
        return config

    def get_seen(self, dataset: str, model: ModelEntry, seed: int) -> str:
        """Return the `seen` that a model was scored with."""
        by_protocol = {}
        for row in _prefer_ranked(self._find_cells(dataset, model, seed)):
            conditions = conditions_of(row, self.results)
            by_protocol[row.name.protocol] = conditions.get("rules of ranking", conditions[TRAINING])["seen"]
        return self._agreed(by_protocol, "`seen`")

    def get_horizon(self, dataset: str, model: ModelEntry, seed: int) -> Horizon:
        """Return the horizon that a model was scored for, or the longest if its protocols differ."""
        rows = _prefer_ranked(self._find_cells(dataset, model, seed))
        by_protocol = {row.name.protocol: self._get_cell_horizon(row) for row in rows}
        horizon = max(by_protocol.values(), key=HORIZONS.index)
        if rows[0].ranked is not None and len(set(by_protocol.values())) > 1:
            log.warning(
                "The protocols of %s differ in horizon (%s), so %s is saved; --protocol chooses another.",
                self.folder,
                "; ".join(f"{protocol}: {value}" for protocol, value in by_protocol.items()),
                horizon,
            )
        return horizon

    def get_ties(self, dataset: str, model: ModelEntry, seed: int) -> Ties:
        """Return the rule for ties that a model was scored with, or "together" if its protocols differ."""
        rules = {get_ties(row, self.results) for row in self._find_cells(dataset, model, seed)}
        return "together" if "together" in rules else "sequential"

    def _get_cell_horizon(self, row: ResultRow) -> Horizon:
        """Derive the horizon from the recorded protocol and `ties`. "gaps" is served as "future"."""
        split = SPLITS.get(conditions_of(row, self.results)["splits"]["name"])
        if split is None or not (split.online or issubclass(split, LeaveLastOut)):
            return "future"
        return "moment" if get_ties(row, self.results) == "together" else "event"

    def _find_cells(self, dataset: str, model: ModelEntry, seed: int | None = None) -> list[ResultRow]:
        """Find a model's finished cell of each protocol: for this seed, or else for its run's first."""
        label = self._label_of(model)
        rows = [row for row in self._rows(dataset) if row.name.model == label]
        if not rows:
            raise self._error(f"{label} was not run on {dataset}")
        if seed not in [row.name.seed for row in rows]:
            finished = next((row for row in rows if row.status == OK), None)
            seed = conditions_of(finished, self.results)[TRAINING]["seed"] if finished else rows[0].name.seed
        rows = [row for row in rows if row.name.seed == seed]
        if not any(row.status == OK for row in rows):
            raise self._error(f"{label} has no result ({rows[0].status})")
        return [row for row in rows if row.status == OK]

    def _rows(self, dataset: str) -> list[ResultRow]:
        """A run of one dataset speaks for any other, such as a newer export."""
        rows = self.results.rows
        datasets = dict.fromkeys(row.name.dataset for row in rows)
        if len(datasets) > 1:
            if dataset not in datasets:
                raise self._error(unknown("dataset", dataset, datasets))
            rows = [row for row in rows if row.name.dataset == dataset]
        protocols = dict.fromkeys(row.name.protocol for row in rows)
        if self.protocol and self.protocol not in protocols:
            raise self._error(unknown("protocol", self.protocol, protocols))
        return [row for row in rows if self.protocol in (None, row.name.protocol)]

    def _label_of(self, model: ModelEntry) -> str:
        """The model's own label in the run, or that of the only entry with its name."""
        if model.title in self.results.models:
            return model.title
        entries = [entry for entry in self.config["models"] if entry["name"] == model.name]
        labels = [entry["label"] or entry["name"] for entry in entries]
        if len(labels) != 1:
            raise self._error(unknown("model", model.title, labels or self.results.models))
        return labels[0]

    def _agreed(self, by_protocol: dict[str, Any], what: str) -> Any:
        first, *others = by_protocol.values()
        if any(other != first for other in others):
            answers = "; ".join(f"{protocol}: {as_json(answer)}" for protocol, answer in by_protocol.items())
            raise self._error(f"its protocols disagree on {what} ({answers}); choose one with --protocol")
        return first

    def _error(self, cause: str) -> ConfigError:
        return ConfigError(f"--tuned {self.folder}: {cause}")


def _prefer_ranked(rows: list[ResultRow]) -> list[ResultRow]:
    """Return the cells with a ranking metric if there are any, as no other depends on `seen` or a horizon."""
    return [row for row in rows if row.ranked is not None] or rows
