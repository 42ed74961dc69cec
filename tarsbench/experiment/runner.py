"""Run one experiment, from a checked config to its output folder."""

import logging
import platform
from contextlib import closing
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

from tarsbench.config.schema import Config, ProtocolEntry
from tarsbench.core.errors import ConfigError, DataUnavailable
from tarsbench.core.progress import progress_bar
from tarsbench.core.version import VERSION
from tarsbench.data.dataset import Dataset, load
from tarsbench.data.sources import check_source
from tarsbench.experiment.cells import Cell, CellRun, runs_of
from tarsbench.experiment.executors import Executor, choose_executor
from tarsbench.experiment.executors.worker import owner_of
from tarsbench.experiment.file_fit import file_objection
from tarsbench.experiment.folder import OutputFolder
from tarsbench.experiment.long_tables import as_frames, long_tables
from tarsbench.experiment.metric_choice import metrics_of_model, metrics_of_run, named_metrics
from tarsbench.experiment.metric_trial import try_own_metrics
from tarsbench.experiment.model_spec import ModelSpec, model_specs
from tarsbench.experiment.scoring import score
from tarsbench.experiment.setting_checks import check_cell_settings, check_protocol_settings, warn_sorted_ties
from tarsbench.experiment.store import Store
from tarsbench.experiment.tasks import Job, plan_for, versions
from tarsbench.metrics.comparison import CellName, ResultRow, Status
from tarsbench.plugins.metric import MetricAdapter
from tarsbench.report.over_time import dataset_periods
from tarsbench.report.results import MetricChoice, Published, Results
from tarsbench.splits.registry import DEFAULT_SPLIT, FALLBACK_SPLIT

log = logging.getLogger(__name__)
Datasets = dict[str, Dataset | DataUnavailable]  # by label
Protocols = dict[str, list[ProtocolEntry]]  # by dataset label


@dataclass
class Experiment:
    """A config whose every name and parameter has been checked."""

    name: str
    config: Config
    path: Path | None = None

    def __post_init__(self) -> None:
        try:
            self.models = model_specs(self.config)
            self.metrics = named_metrics(self.config)
            _check_datasets(self.config)
            if self.config.protocols:
                check_protocol_settings(self.config, self.config.protocols)
        except ConfigError as error:
            raise ConfigError(f"{self.path}: {error}" if self.path else str(error)) from None

    def run(
        self,
        out: Path,
        predictions: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        write: bool = True,
    ) -> Results:
        """Do what the store in `out` lacks, score every cell and, with `write`, write the outputs.

        Without `write`, any `predictions` are in the results instead.
        """
        folder = OutputFolder(out, self._inputs(), predictions)
        with closing(choose_executor(jobs, scheduler, self.config.threads)) as executor:
            datasets = self._load_datasets()
            protocols = self._select_protocols(datasets)
            cells, not_run = self._make_cells(datasets, protocols, on_cluster=bool(scheduler))
            runs = runs_of(cells)
            metrics = metrics_of_run(self.metrics, [cell.metrics for cell in cells])
            check_cell_settings(self.config, self.metrics, cells)
            warn_sorted_ties(cells)
            try_own_metrics(cells)
            with folder.locked():
                store = Store(folder.cells)
                _complete(runs, store, executor, write)
                executor.close()  # frees the workers' memory
                plan_for.cache_clear()
                rows, splits = score(runs, metrics, store, 1 if self._has_users_code else executor.cores)
                results = self._results([*rows, *not_run], splits, metrics, datasets, protocols)
                if write:
                    folder.write(results, long_tables(runs, store))
                elif predictions:
                    results.long_tables = as_frames(long_tables(runs, store))
        for problem in dict.fromkeys(f"{row.name.dataset}: {row.status}" for row in not_run):
            log.error(problem)
        for remark in results.remarks:
            log.warning(remark)
        return results

    @property
    def _has_users_code(self) -> bool:
        """Its sandbox changes what the whole process imports, so no other thread may run beside it."""
        has_own_metric = any(isinstance(metric, MetricAdapter) for metric in self.metrics)
        return has_own_metric or any(model.ref.code is not None for model in self.models)

    def _inputs(self) -> list[Path]:
        paths = [value for entry in self.config.datasets for _, value in entry if isinstance(value, Path)]
        return [*paths, self.path] if self.path else paths

    def _load_datasets(self) -> Datasets:
        datasets: Datasets = {}
        for entry in self.config.datasets:
            try:
                datasets[entry.title] = dataset = load(entry, entry.frame)
                log.info("%s: %s", entry.title, dataset.account)
            except DataUnavailable as error:
                datasets[entry.title] = error
        return datasets

    def _select_protocols(self, datasets: Datasets) -> Protocols:
        """Return the config's protocols for each dataset or, if it has none, the dataset's default."""
        if self.config.protocols:
            return dict.fromkeys(datasets, self.config.protocols)
        protocols = {label: [_get_default_protocol(dataset)] for label, dataset in datasets.items()}
        check_protocol_settings(self.config, _list_distinct(protocols))
        for dataset, protocol in dict.fromkeys(entry[:2] for entry in self.config.published_entries()):
            if dataset in protocols and protocols[dataset][0].title != protocol:
                log.warning("`published` has no effect under %s on %s; set `protocols`.", protocol, dataset)
        return protocols

    def _make_cells(
        self, datasets: Datasets, protocols: Protocols, on_cluster: bool
    ) -> tuple[list[Cell], list[ResultRow]]:
        """The cells that can run, and a row for each that cannot."""
        config = self.config
        cells, not_run = [], []
        columns = [(label, protocol) for label in datasets for protocol in protocols[label]]
        for label, protocol in columns:
            dataset = datasets[label]
            models = [
                m for m in self.models if not any(s.matches(label, protocol.title) for s in m.entry.skip)
            ]
            objections = {
                model: self._objection(dataset, protocol, model)
                for model in models
                if isinstance(dataset, Dataset)
            }
            for seed, model in product(config.seeds, models):
                name = CellName(label, protocol.title, model.entry.title, seed)
                if isinstance(dataset, DataUnavailable):
                    not_run.append(ResultRow(name, Status("unavailable", str(dataset))))
                elif reason := objections[model]:
                    not_run.append(ResultRow(name, Status("refused", reason)))
                else:
                    cells.append(self._cell(name, dataset, protocol, model, on_cluster))
        if not cells and all(row.status.kind == "refused" for row in not_run):
            reasons = dict.fromkeys(f"{row.name.dataset}: {row.status.reason}" for row in not_run)
            raise ConfigError("; ".join(reasons) or "nothing to run: `skip` leaves out every cell")
        return cells, not_run

    def _cell(
        self, name: CellName, dataset: Dataset, protocol: ProtocolEntry, model: ModelSpec, on_cluster: bool
    ) -> Cell:
        config = self.config
        split = config.create_split(protocol, dataset)
        if split.online and model.entry.refits:
            split = split.model_copy(update={"refits": model.entry.refits})
        metrics = metrics_of_model(self.metrics, model.traits, dataset.is_rated)
        return Cell(name, dataset, split, model, metrics, config.rank_rules, config.threads, on_cluster)

    def _objection(self, dataset: Dataset, protocol: ProtocolEntry, model: ModelSpec) -> str | None:
        """Why the model cannot run on this dataset under this protocol, if so."""
        config = self.config
        split = config.create_split(protocol, dataset)
        if objection := split.objection(dataset.events, dataset.fixed_test):
            return f"the protocol {protocol.name} {objection}"
        if objection := model.traits.objection(dataset.events):
            return f"the model {model.entry.title} {objection}"
        if not metrics_of_model(self.metrics, model.traits, dataset.is_rated):
            return f"the model {model.entry.title} only ranks, so it needs a metric such as ndcg@10"
        if model.traits.ranks and model.entry.by == "interest":
            return f"the model {model.entry.title} has an order of its own, so it takes no `by`"
        if objection := file_objection(model, dataset, split, config):
            return f"under {protocol.title}, {model.entry.title} {objection}"
        if config.liked is not None and not dataset.is_rated:
            return "`liked` needs ratings, and there is no rating column"
        return None

    def _results(
        self,
        rows: list[ResultRow],
        splits: list[dict[str, Any]],
        metrics: MetricChoice,
        datasets: Datasets,
        protocols: Protocols,
    ) -> Results:
        config = self.config.model_copy(update={"protocols": _list_distinct(protocols)})
        labels, protocol_labels, models = (
            [entry.title for entry in entries]
            for entries in (config.datasets, config.protocols, config.models)
        )
        place = {name: k for k, name in enumerate(product(labels, protocol_labels, models, config.seeds))}
        published = {
            (dataset, protocol, model): Published(entry.figures, entry.note)
            for dataset, protocol, model, entry in config.published_entries()
        }
        rows = sorted(rows, key=lambda row: place[row.name])
        by_interest = [entry.title for entry in config.models if entry.by == "interest"]
        description = self._describe(config, datasets)
        return Results(
            self.name, rows, models, metrics, published, splits, by_interest, description, config.tables
        )

    def _describe(self, config: Config, datasets: Datasets) -> dict[str, Any]:
        """The config, the data and the versions, for run.json and the report."""
        data: dict[str, Any] = {}
        for label, dataset in datasets.items():
            if isinstance(dataset, DataUnavailable):
                data[label] = {"unavailable": str(dataset)}
            else:
                data[label] = {"checksum": dataset.checksum, **dataset.summary()}
                data[label]["periods"] = dataset_periods(dataset)
        # No task's hash depends on these.
        others = {"python": platform.python_version(), "optuna": version("optuna"), "tarsbench": VERSION}
        return {"config": config.resolved(), "data": data, "versions": others | versions()}


def _get_default_protocol(dataset: Dataset | DataUnavailable) -> ProtocolEntry:
    if isinstance(dataset, DataUnavailable):
        return ProtocolEntry(name=DEFAULT_SPLIT)
    time = dataset.events.time
    has_time_order = time is not None and time.min() < time.max()
    return ProtocolEntry(
        name=DEFAULT_SPLIT if has_time_order and dataset.fixed_test is None else FALLBACK_SPLIT
    )


def _list_distinct(protocols: Protocols) -> list[ProtocolEntry]:
    return list({entry.title: entry for entries in protocols.values() for entry in entries}.values())


def _check_datasets(config: Config) -> None:
    for entry in config.datasets:
        try:
            if entry.frame is None:
                check_source(entry)
        except ConfigError as error:
            raise ConfigError(f"datasets: {error}") from None


def _complete(runs: list[CellRun], store: Store, executor: Executor, will_draw: bool) -> None:
    """Do the first round of every cell, then the second of those that have one, and so on."""
    for tasks_by_cell in zip_longest(*(run.rounds(store) for run in runs), fillvalue=[]):
        jobs = {}
        for run, tasks in zip(runs, tasks_by_cell, strict=True):
            jobs.update({task.key: Job(task, run.cell.dataset) for task in tasks})
        _perform_missing(list(jobs.values()), store, executor, will_draw)


def _perform_missing(jobs: list[Job], store: Store, executor: Executor, will_draw: bool) -> None:
    missing = [job for job in jobs if not store.has(job.task)]
    if len(missing) < len(jobs):
        log.info("%d of %d runs are taken from %s", len(jobs) - len(missing), len(jobs), store.folder)
    if not missing:
        return
    # A worker starts anew for each owner. Then the longest first, so that no core idles at the end.
    missing.sort(key=lambda job: (owner_of(job.task), -len(job.dataset.events), not job.task.split.online))
    outcomes = executor.run(missing)
    if will_draw:
        import_module("tarsbench.report.html")  # slow, so it is done while this process would only wait
    for task, outcome in progress_bar("running", len(missing), "run", outcomes):
        store.put(task, outcome)
