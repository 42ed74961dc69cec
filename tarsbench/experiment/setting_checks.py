"""Reject or warn about settings that have no effect on a run, or that let the row order leak."""

import logging

from tarsbench.config.schema import Config, ProtocolEntry
from tarsbench.core.errors import ConfigError
from tarsbench.core.ties import find_tie_sort_column
from tarsbench.experiment.cells import Cell
from tarsbench.metrics.base import Metric
from tarsbench.splits.base import Rules
from tarsbench.splits.registry import SPLITS, OwnRules

log = logging.getLogger(__name__)
PROTOCOL_KEYS = {*Rules.model_fields, *OwnRules.model_fields}
# A config states these once for all protocols, and stays valid when `--protocol` selects one without them.
SHARED_KEYS = {"ties", "refits"}


def check_protocol_settings(config: Config, protocols: list[ProtocolEntry]) -> None:
    """Check that each top-level protocol setting of `config` has an effect on `protocols`.

    Raises:
        ConfigError: If no protocol has the setting. For `SHARED_KEYS`, a warning is logged instead.
    """
    for key in config.model_dump(include=PROTOCOL_KEYS, exclude_defaults=True):
        owners = [name for name, split in SPLITS.items() if key in split.setting_names()]
        if key not in SHARED_KEYS and not any(entry.name in owners for entry in protocols):
            raise ConfigError(
                f"{key}: is a setting of the protocol {' or '.join(owners)}, which this run does not have"
            )
        unaffected = [entry.title for entry in protocols if entry.name not in owners or key in entry.settings]
        if unaffected:
            level = logging.WARNING if len(unaffected) == len(protocols) else logging.INFO
            log.log(level, "The top-level `%s` has no effect under %s.", key, ", ".join(unaffected))


def check_cell_settings(config: Config, named_metrics: list[Metric], cells: list[Cell]) -> None:
    """Warn about each metric and setting that has no effect on `cells`.

    Raises:
        ConfigError: If a model has `by` set and the run has no ranking metric.
    """
    if not cells:
        return
    computed = {metric for cell in cells for metric in cell.metrics}
    for metric in named_metrics:
        if metric not in computed:
            log.warning("No model of this run can answer %s, so it has no table.", metric.name)
    if not any(metric.of_lists for metric in computed):
        for key in config.rank_rules.model_dump(exclude_defaults=True):
            log.warning("`%s` has no effect without a ranking metric, such as --metric ndcg@10.", key)
    for model in dict.fromkeys(cell.model for cell in cells):
        _check_model_entry([cell for cell in cells if cell.model is model])
    _warn_unused_split_settings(cells)


def _check_model_entry(cells: list[Cell]) -> None:
    """Check the entry of the one model that `cells` share."""
    entry = cells[0].model.entry
    if entry.by == "interest" and not any(metric.of_lists for cell in cells for metric in cell.metrics):
        raise ConfigError(
            f"models: {entry.title}: by=interest has no effect without a ranking metric, "
            "such as --metric ndcg@10"
        )
    if not any(cell.split.online for cell in cells):
        for key in entry.model_dump(include={"refits", "in_blocks"}, exclude_defaults=True):
            log.warning("`%s` of %s has no effect without the protocol too.", key, entry.title)


def _warn_unused_split_settings(cells: list[Cell]) -> None:
    defaults = Rules()
    for dataset, protocol in dict.fromkeys(
        (cell.name.dataset, cell.name.protocol)
        for cell in cells
        if cell.dataset.fixed_test is not None and cell.split.train_percent != defaults.train_percent
    ):
        log.warning(
            "`train_percent` has no effect under %s on %s, which has a fixed split.", protocol, dataset
        )

    inheriting = [cell for cell in cells if cell.split.online and not cell.model.entry.refits]
    for protocol in dict.fromkeys(cell.name.protocol for cell in inheriting):
        group = [cell for cell in inheriting if cell.name.protocol == protocol]
        if group[0].split.refits != defaults.refits and not any(cell.is_refitted for cell in group):
            log.warning("`refits` has no effect under %s on models that update after each event.", protocol)


def warn_sorted_ties(cells: list[Cell]) -> None:
    """Warn for each dataset whose tied rows are sorted by item or rating, if a cell uses their order."""
    sequential = (cell for cell in cells if cell.split.needs_time and cell.split.ties == "sequential")
    for dataset in dict.fromkeys(cell.dataset for cell in sequential):
        if column := find_tie_sort_column(dataset.events):
            log.warning(
                "%s: rows with equal timestamps are sorted by %s, so with ties=sequential their order "
                "reveals the %s of a test row; set ties=together to prevent this.",
                dataset.name,
                column,
                column,
            )
