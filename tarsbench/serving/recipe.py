"""Settle what to train, from a config, flags and a tuned run."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tarsbench.config.overrides import build_config
from tarsbench.config.schema import Config, DatasetEntry, ModelEntry
from tarsbench.core.errors import ConfigError
from tarsbench.core.model import call_text
from tarsbench.core.requests import Horizon
from tarsbench.core.ties import Ties
from tarsbench.data.spec import DatasetSpec
from tarsbench.plugins.reference import ModelRef, find_model
from tarsbench.report.frames import as_json
from tarsbench.serving.tuned import TunedRun

log = logging.getLogger(__name__)
USED_KEYS = {"datasets", "models", "seeds", "seen", "ties", "threads"}  # the other keys are those of `run`
Entry = TypeVar("Entry", DatasetEntry, ModelEntry)


@dataclass(frozen=True)
class Recipe:
    """One model with all its parameters, and the dataset to fit it on."""

    dataset: DatasetEntry
    ref: ModelRef
    params: dict[str, Any]
    seed: int
    seen: str
    horizon: Horizon
    ties: Ties
    threads: int | None


def find_recipe(
    source: Path | Mapping[str, Any] | None,
    settings: Mapping[str, Any],
    tuned: TunedRun | None = None,
    keywords: Mapping[str, Any] = {},
) -> Recipe:
    """What is given last counts most: the config, then the tuned run, then `settings` and `keywords`.

    Args:
        source: A config. Without one, that of the tuned run serves.
        settings: A config's own keys, or any key of `--set`.
        tuned: It supplies the parameters, `seen`, `ties` and horizon, and chooses among several models.
        keywords: The model's parameters and the dataset's settings. A name that is both is a parameter.
    """
    _check_keys(settings)
    config = build_config(tuned.config if tuned and source is None else source, settings)
    dataset = _the_one(config.datasets, "dataset")
    if tuned and len(config.models) > 1:
        best = tuned.best_model(dataset.title, [entry.title for entry in config.models])
        model = next(entry for entry in config.models if entry.title == best)
    else:
        model = _the_one(config.models, "model")
    if tuned and source is None:
        config = build_config(tuned.get_model_config(dataset.title, model), settings)
        dataset = _the_one(config.datasets, "dataset")
        model = next(entry for entry in config.models if entry.title == model.title)
    try:
        ref = find_model(model.name, model._folder)
    except ConfigError as error:
        if tuned and source is None:
            raise ConfigError(f"{error}; give the run's config too, as a model's path starts there") from None
        raise

    of_dataset = keywords.keys() & DatasetSpec.model_fields.keys() - set(ref.parameter_names)
    dataset = DatasetEntry.parse(dict(dataset) | {key: keywords[key] for key in of_dataset})
    stated = _set_for(model, settings) | {key: keywords[key] for key in keywords.keys() - of_dataset}
    where = f"parameters of {model.title}"
    params = ref.resolve(model.params | stated, where)
    seed = config.seeds[0]
    seen: str = config.seen
    horizon: Horizon = "future"
    ties = config.ties or "sequential"  # with file order, a stream may be cut into updates at any row
    if tuned:
        won = _differing(tuned.params(dataset.title, model, seed), params)
        won = {name: value for name, value in won.items() if name not in stated}
        params = ref.resolve(params | won, where)
        if "seen" not in settings:
            seen = tuned.get_seen(dataset.title, model, seed)
        if "ties" not in settings:
            ties = tuned.get_ties(dataset.title, model, seed)
        horizon = tuned.get_horizon(dataset.title, model, seed)
        call = call_text(model.title, model.params | stated | won)
        log.info("Training %s with seen=%s and ties=%s, for the horizon %s.", call, seen, ties, horizon)
    elif model.grid.keys() - stated.keys() or (params and not stated and _is_searched(model, config)):
        raise ConfigError(
            f"the config tunes {model.title}, and `train` does not; run it and give its output folder as "
            f"--tuned, or state the parameters with --set {model.title}.NAME=VALUE"
        )
    return Recipe(dataset, ref, params, seed, seen, horizon, ties, config.threads)


def _check_keys(settings: Mapping[str, Any]) -> None:
    for key in settings:
        if key.partition(".")[0] in Config.model_fields.keys() - USED_KEYS:
            raise ConfigError(f"--set {key}: is a setting of `run`; `train` uses every rating")
        if key.endswith(".by") and settings[key] in ("interest", "rating"):
            raise ConfigError("--set by: is not saved with a model; give --by to `recommend`")


def _the_one(entries: list[Entry], kind: str) -> Entry:
    if len(entries) > 1:
        labels = ", ".join(entry.title for entry in entries)
        raise ConfigError(f"the config has several {kind}s ({labels}); choose one with --{kind}")
    return entries[0]


def _set_for(model: ModelEntry, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The model's parameters that `settings` give."""
    return {
        name: value
        for name, value in model.params.items()
        if f"{model.title}.{name}" in settings or f"{model.name}.{name}" in settings
    }


def _differing(recorded: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """A run records a value as JSON, so one that has not changed is better kept as it is."""
    return {
        name: value
        for name, value in recorded.items()
        if name not in params or as_json(value) != as_json(params[name])
    }


def _is_searched(model: ModelEntry, config: Config) -> bool:
    search = model.search or config.search
    return search is not None and search.trials != 0 and not model.grid
