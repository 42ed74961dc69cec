"""A config's models, found and checked before any work."""

from dataclasses import dataclass, replace
from typing import Any

from tarsbench.config.schema import Config, ModelEntry
from tarsbench.config.search import DEFAULT_TRIALS, SearchEntry, SpaceEntry
from tarsbench.core.errors import ConfigError
from tarsbench.core.traits import Traits
from tarsbench.experiment.default_spaces import ATTRIBUTE, default_space
from tarsbench.experiment.search import Candidate, Fixed, Grid, Search, Trial
from tarsbench.experiment.space import make_space
from tarsbench.plugins.reference import ModelRef, find_model

MAX_MODELS = 200
MAX_TASKS = 100_000
LIMITS = f"the limits are {MAX_TASKS:,} runs and {MAX_MODELS} models"
NO_SPACE = f"it has no search space; give one under `search: {{space: ...}}`, or as its class's `{ATTRIBUTE}`"


@dataclass(frozen=True, eq=False)
class ModelSpec:
    entry: ModelEntry
    ref: ModelRef
    search: Search
    untuned: dict[str, Any]  # all its parameters, with the defaults
    traits: Traits
    lacks_space: bool = False  # though the config asks to search all models

    def params(self, candidate: Candidate) -> dict[str, Any]:
        return self.ref.resolve(self.entry.params | candidate, f"parameters of {self.entry.title}")

    def tuning_remarks(self, winner: Trial | None, protocol: str) -> list[str]:
        if self.lacks_space:
            return [f"it was not tuned, as {NO_SPACE}"]
        remarks = self.search.remarks(winner.candidate) if winner else []
        return [f"under {protocol} {remark}" for remark in remarks]


def model_specs(config: Config) -> list[ModelSpec]:
    if len(config.models) > MAX_MODELS:
        raise ConfigError(f"{len(config.models)} models; {LIMITS}")
    specs = [_with_search(_untuned_spec(entry), config.search) for entry in config.models]
    plans = sum(len(entry.split(config).parts()) for entry in config.protocols) or 1
    cells_per_model = len(config.datasets) * plans * len(config.seeds)
    tasks = cells_per_model * sum(max(spec.search.size, 1) for spec in specs)
    if tasks > MAX_TASKS:
        raise ConfigError(f"{tasks:,} cells, grid candidates and trials; {LIMITS}")
    return [_with_checked_candidates(spec) for spec in specs]


def _untuned_spec(entry: ModelEntry) -> ModelSpec:
    try:
        ref = find_model(entry.name, entry._folder)
    except ConfigError as error:
        raise ConfigError(f"models: {error}") from None
    untuned = ref.resolve(entry.params, f"parameters of {entry.title}")
    return ModelSpec(entry, ref, Fixed(), untuned, _as_entered(ref.traits(untuned), entry))


def _with_search(spec: ModelSpec, of_all: SearchEntry | None) -> ModelSpec:
    """What the model's own entry says comes before what the config says of all models."""
    entry = spec.entry
    if entry.grid:
        return replace(spec, search=Grid(entry.grid))
    searches = [search for search in (entry.search, of_all) if search]
    budget = next((search.trials for search in searches if search.trials is not None), DEFAULT_TRIALS)
    if not searches or not budget:
        return spec
    given = _space_entry(spec, of_all)
    if given is None and entry.search:
        raise ConfigError(f"models: {entry.title}: {NO_SPACE}")
    if not given:
        return replace(spec, lacks_space=given is None)
    from tarsbench.experiment.tpe import TPE

    return replace(spec, search=TPE(make_space(given, spec.untuned, spec.params), budget, spec.untuned))


def _space_entry(spec: ModelSpec, of_all: SearchEntry | None) -> SpaceEntry | None:
    entry = spec.entry
    if entry.search and entry.search.space is not None:
        return entry.search.space
    space = default_space(spec.ref)
    has_nothing_to_tune = space == {}
    if of_all and of_all.space is not None and not has_nothing_to_tune:
        space = of_all.space
    if space is None:
        return None
    return {key: values for key, values in space.items() if key not in entry.params}


def _with_checked_candidates(spec: ModelSpec) -> ModelSpec:
    with spec.ref.running():
        of_candidates = [spec.ref.traits(spec.params(candidate)) for candidate in spec.search.examples()]
    if any(traits.needs_time for traits in of_candidates):
        return replace(spec, traits=replace(spec.traits, needs_time=True))
    return spec


def _as_entered(traits: Traits, entry: ModelEntry) -> Traits:
    """An entry's `in_blocks` overrules its class's."""
    if entry.in_blocks and not traits.learns_online:
        raise ConfigError(f"models: {entry.title} has no method update, so it cannot learn `in_blocks`")
    if entry.in_blocks is not None:
        traits = replace(traits, in_blocks=entry.in_blocks)
    if entry.refits and traits.learns_online and not traits.in_blocks:
        raise ConfigError(
            f"models: {entry.title}: refits={entry.refits} has no effect on a model that is updated after "
            "each event; remove it, or set in_blocks=true"
        )
    return traits
