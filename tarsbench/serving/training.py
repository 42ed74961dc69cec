"""Fit one model on all of a dataset."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tarsbench.config.schema import DatasetEntry
from tarsbench.core.errors import ConfigError, DataError, ModelError
from tarsbench.core.interactions import Interactions
from tarsbench.core.model import model_rng
from tarsbench.core.threads import limited_threads
from tarsbench.core.ties import sort_by_time
from tarsbench.core.traits import Traits, traits_of
from tarsbench.core.units import iso
from tarsbench.data.dataset import Dataset, load
from tarsbench.evaluation.fitting import fit_with_validation
from tarsbench.plugins.reference import ModelRef
from tarsbench.serving.recipe import Recipe, find_recipe
from tarsbench.serving.recommender import Recommender
from tarsbench.serving.time_outliers import find_time_outlier
from tarsbench.serving.training_index import TrainingIndex
from tarsbench.serving.tuned import TunedRun

log = logging.getLogger(__name__)
CONFIG_SUFFIXES = (".yaml", ".yml")
TRIAL_ROWS = 500  # few enough to take a moment, and enough for a `fit` to build all that it keeps


def train(
    dataset: str | Path | pd.DataFrame | Dataset | Mapping[str, Any] | None = None,
    model: str | type | None = None,
    /,
    seed: int | None = None,
    seen: str | None = None,
    tuned: str | Path | None = None,
    protocol: str | None = None,
    allow_time_gap: bool = False,
    ties: str | None = None,
    **keywords: Any,
) -> Recommender:
    """Fit a model on all of a dataset.

    Args:
        dataset: A name, a file, a DataFrame or what `load_dataset` returns; or a config, as a YAML file or
            a dict.
        model: A name from `tarsbench models`, an import path such as "file.py:Class", a class, or the label
            of one of the config's models.
        seed: Seeds the model. By default 0, or the config's first.
        seen: "include" lets lists hold the items that a user already has, as for repeat purchases.
        tuned: The folder of a run. It gives the model's parameters, and whatever else is not given here.
        protocol: Which of that run's protocols decides, where they disagree.
        allow_time_gap: Accept rows whose time is far beyond the rest of the data.
        ties: The order in which rows with equal timestamps are learned: "sequential" for the file's, or
            "together" for that of a run. By default the tuned run's, or else the file's.
        **keywords: The model's parameters, and the dataset's settings. A name that is both, as `time_zone`
            can be, is the model's parameter.

    >>> train("demo", "biases", size=1000, passes=3).recommend("1", k=2)["rank"].tolist()
    [1, 2]
    """
    config, entry = _config_or_dataset(dataset)
    given = {"datasets": entry, "models": model, "seeds": seed, "seen": seen, "ties": ties}
    settings = {key: value for key, value in given.items() if value is not None}
    recipe = find_recipe(config, settings, tuned_run(tuned, protocol), keywords)
    return follow(recipe, allow_time_gap=allow_time_gap)


def _config_or_dataset(source: Any) -> tuple[Path | Mapping[str, Any] | None, Any]:
    if isinstance(source, Mapping):
        return source, None
    if isinstance(source, str | Path) and Path(source).suffix in CONFIG_SUFFIXES:
        return Path(source).expanduser(), None
    if isinstance(source, Dataset):
        return None, {"name": source.name, "frame": source}
    if source is None or isinstance(source, str | Path | pd.DataFrame):
        return None, source
    raise ConfigError(f"a dataset is a name, a path or a DataFrame, not a {type(source).__name__}")


def tuned_run(folder: str | Path | None, protocol: str | None) -> TunedRun | None:
    if folder is None and protocol:
        raise ConfigError("--protocol only chooses among the results of --tuned; `train` uses every rating")
    return None if folder is None else TunedRun(Path(folder).expanduser(), protocol)


def follow(recipe: Recipe, will_save: bool = False, allow_time_gap: bool = False) -> Recommender:
    """With `will_save`, a model that cannot be saved is refused. Without it, that is only pointed out."""
    ref, params = recipe.ref, recipe.params
    dataset = _load(recipe.dataset)
    log.info("%s: %s", dataset.name, dataset.account)
    if objection := ref.traits(params).objection(dataset.events):
        raise ConfigError(f"{dataset.name}: the model {ref.name} {objection}")
    if not allow_time_gap:
        _check_times(dataset)
    events = sort_by_time(dataset.events, recipe.ties).renumbered()
    training = _Training(dataset, params, recipe.seed, recipe.seen, recipe.threads)
    if ref.code is not None and len(events) > TRIAL_ROWS:
        try:
            training.try_saving(ref.afresh(), events[:TRIAL_ROWS])
        except ModelError as error:
            if will_save:
                raise
            log.warning("%s is trained, but `save` will fail: %s", ref.name, error)
    created = ref.create(model_rng(recipe.seed), params, recipe.seen)
    for remark in created.remarks(events):
        log.warning("%s on %s: %s", ref.name, dataset.name, remark)
    return replace(training.fit(ref, created, events), horizon=recipe.horizon, ties=recipe.ties)


def _load(entry: DatasetEntry) -> Dataset:
    if not isinstance(entry.frame, Dataset):
        return load(entry, entry.frame)
    if settings := entry.model_dump(exclude_defaults=True).keys() - {"name"}:
        raise ConfigError(f"{min(settings)}: the dataset is loaded already, so give this to load_dataset")
    return entry.frame


@dataclass(frozen=True)
class _Training:
    dataset: Dataset
    params: dict[str, Any]
    seed: int
    seen: str
    threads: int | None

    def fit(self, ref: ModelRef, model: Any, events: Interactions) -> Recommender:
        traits = traits_of(model)
        with limited_threads(self.threads):
            if traits.asks_for_validation:
                is_held_out = self._validation_mask(len(events), traits)
                fit_with_validation(model, events, events[~is_held_out], events[is_held_out])
            else:
                model.fit(events)
        known = TrainingIndex.of(events, self.dataset.unmet_users, self.dataset.unmet_items)
        recommender = Recommender(ref, self.params, model, known, self.dataset.form, self.seen)
        recommender.sample_scores(model)  # so that a model that has diverged is not saved
        return recommender

    def try_saving(self, ref: ModelRef, events: Interactions) -> None:
        """Raise if the model cannot be saved once it is fitted on these few events."""
        log.info("Fitting %s on %d rows first, to see that it can be saved.", ref.name, len(events))
        try:
            trial = self.fit(ref, ref.create(model_rng(self.seed), self.params, self.seen), events)
        except Exception as error:  # it may only need more rows, and any other fault will show again
            log.warning("That trial failed with %r, so saving is checked after training.", error)
            return
        trial.checked_state()

    def _validation_mask(self, count: int, traits: Traits) -> np.ndarray:
        """The last rows would keep the newest users and items from the model, so time must call for it."""
        order = np.arange(count) if traits.needs_time else np.random.default_rng(self.seed).permutation(count)
        return order >= count - int(count * traits.validation_fraction)


def _check_times(dataset: Dataset) -> None:
    events = dataset.events
    if events.time is not None and (outlier := find_time_outlier(events, events.time[:0])):
        row = outlier.row
        user = events.users.ids[events.user[row]]
        item = events.items.ids[events.item[row]]
        raise DataError(
            f"{dataset.name}: the time {iso(events.time[row])}, of the user '{user}' and the item '{item}', "
            f"{outlier.message}"
        )
