"""Combine a config file with flags."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from tarsbench.config.schema import Config, DatasetEntry, ModelEntry, as_list
from tarsbench.config.set_flag import COLUMN_GROUPS, dataset_settings
from tarsbench.config.yaml_file import read_yaml
from tarsbench.core.errors import ConfigError, closest, suggesting, unknown
from tarsbench.core.table_options import TableOptions, is_table_key
from tarsbench.data.spec import DatasetSpec
from tarsbench.evaluation.lists import By
from tarsbench.metrics.registry import DEFAULT_LIST_METRICS, DEFAULT_METRICS
from tarsbench.plugins.reference import find_model

LABELLED_LISTS = {"datasets", "protocols", "models", "metrics"}
ORDERS = get_args(By)


def build_config(source: Path | Mapping[str, Any] | None, settings: Mapping[str, Any]) -> Config:
    """The config of a file or a dict, with `settings` applied: its own keys, or any key of `--set`."""
    config = _from_file(source) if isinstance(source, Path) else _parse(dict(source or {}), "")
    tables = config.tables.updated(settings)
    written = config
    settings = {key: value for key, value in settings.items() if not is_table_key(key)} | {"tables": tables}
    replaced = {key: value for key, value in settings.items() if key in Config.model_fields}
    for key in replaced.keys() & LABELLED_LISTS:
        replaced[key] = [_entry_or_value(getattr(config, key), value) for value in as_list(replaced[key])]
    config = Config.parse(dict(config) | replaced)
    for kind, entries in (("dataset", config.datasets), ("model", config.models)):
        if not entries:
            raise ConfigError(f"nothing to run: name a {kind}, with --{kind} or under `{kind}s:` in a config")
    for key, value in settings.items():
        if key not in replaced:
            config = _assign(config, key, value)
    _check_table_names(config, written)
    return config


def _check_table_names(config: Config, written: Config) -> None:
    """Flags may leave out a model or a metric that the `written` config's tables name."""
    models = [entry.title for entry in [*config.models, *written.models]]
    metrics = [entry.title for entry in config.metrics] or [*DEFAULT_METRICS, *DEFAULT_LIST_METRICS]
    metrics += [entry.title for entry in written.metrics]
    config.tables.check_names(dict.fromkeys(models), dict.fromkeys(metrics))


def _entry_or_value(entries: list[Any], value: Any) -> Any:
    """A flag that names the label of one of the config's entries picks that entry."""
    by_label = {entry.title: entry for entry in entries}
    return by_label.get(value, value) if isinstance(value, str) else value


def _parse(values: dict[str, Any], where: str) -> Config:
    config = Config.parse(values, where)
    if problem := config.misspelt_label():
        raise ConfigError(f"{where}: {problem}" if where else problem)
    return config


def _from_file(path: Path) -> Config:
    config = _parse(read_yaml(path), str(path))
    for model in config.models:
        model._folder = path.parent
    for metric in config.metrics:
        metric._folder = path.parent
    return config.model_copy(
        update={"datasets": [entry.relative_to(path.parent) for entry in config.datasets]}
    )


def _assign(config: Config, key: str, value: Any) -> Config:
    """Set a model's parameter, a key of `search`, one dataset's setting, or a setting of all datasets."""
    owner, _, name = key.rpartition(".")
    chosen = [m for m in config.models if m.title == owner] or [m for m in config.models if m.name == owner]
    if chosen:
        models = [_with_parameter(m, name, value) if m in chosen else m for m in config.models]
        return config.model_copy(update={"models": models})
    if owner == "search" and name not in DatasetSpec.model_fields:  # a dataset may have that label
        search = config.search.model_dump() if config.search else {}
        return Config.parse(dict(config) | {"search": search | {name: value}})
    own_keys = [_dataset_key(entry, key) for entry in config.datasets]
    if not any(own_keys):
        raise ConfigError(f"--set {key}: {_unknown_key(config, key)}")
    datasets = [
        _with_setting(entry, own_key, value) if own_key else entry
        for entry, own_key in zip(config.datasets, own_keys, strict=True)
    ]
    return Config.parse(dict(config) | {"datasets": datasets})


def _dataset_key(entry: DatasetEntry, key: str) -> str | None:
    """The setting of this dataset that `key` names, with or without the dataset's label before it."""
    if key.partition(".")[0] in DatasetSpec.model_fields:
        return key
    label = f"{entry.title}."
    return key.removeprefix(label) if key.startswith(label) else None


def _unknown_key(config: Config, key: str) -> str:
    if owner := key.rpartition(".")[0]:
        titles = [model.title for model in config.models] + [entry.title for entry in config.datasets]
        return unknown("model or dataset", owner, [*titles, *COLUMN_GROUPS])
    settings = [*Config.model_fields, *DatasetSpec.model_fields]
    keys = {name: f"tables.{name}" for name in TableOptions.model_fields} | {"trials": "search.trials"}
    keys |= {name: name for name in settings}
    for model in config.models:
        with suppress(ConfigError):  # a model that cannot be found has nothing to suggest
            for name in find_model(model.name, model._folder).parameter_names:
                keys.setdefault(name, f"{model.title}.{name}")
    nearest = keys.get(closest(key, keys) or "")
    return suggesting("key", key, [*settings, "MODEL.PARAMETER"], nearest)


def _with_parameter(model: ModelEntry, name: str, value: Any) -> ModelEntry:
    is_built_in = isinstance(model.name, str) and ":" not in model.name
    if name == "in_blocks":
        checked = ModelEntry.parse({"name": model.name, name: value}, f"--set {model.title}")
        return model.model_copy(update={name: checked.in_blocks})
    if name == "by" and value in ORDERS:
        return model.model_copy(update={"by": value})
    if name == "by" and is_built_in:  # a user's own model may have such a parameter
        raise ConfigError(f"--set {model.title}.by: {unknown('order', value, ORDERS)}")
    grid = {key: values for key, values in model.grid.items() if key != name}
    search = model.search and model.search.without(name)
    return model.model_copy(update={"params": model.params | {name: value}, "grid": grid, "search": search})


def _with_setting(entry: DatasetEntry, key: str, value: Any) -> DatasetEntry:
    return DatasetEntry.parse(dict(entry) | dataset_settings({key: value}, dict(entry)), f"--set {key}")
