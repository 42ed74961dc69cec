"""A search by Optuna's tree-structured Parzen estimator. Only a run with such a search imports this."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler

from tarsbench.experiment.search import Candidate, Search, Trial
from tarsbench.experiment.space import Choices, Range, Space, examples

ROUND = 4  # trials that are proposed together. It is fixed, so that the number of workers changes nothing
FIRST_TRIALS = 2 * ROUND  # these are not guided by earlier ones
# No candidate is tried twice, so a round may need more draws than it has trials.
GUIDED_DRAWS = 3 * ROUND
RANDOM_DRAWS = 500


@dataclass(frozen=True)
class TPE(Search):
    """A round depends only on the seed and the trials so far, so a larger budget starts the same way."""

    space: Space
    budget: int
    untuned: dict[str, Any]  # the first trial has those of these that lie in the space

    @property
    def size(self) -> int:
        return self.budget

    def examples(self) -> list[Candidate]:
        return list(examples(self.space))

    def propose(self, trials: list[Trial], seed: int) -> list[Candidate]:
        wanted = min(ROUND, self.budget - len(trials))
        if wanted <= 0:
            return []
        tried = [trial.candidate for trial in trials]
        candidates: list[Candidate] = []
        for candidate in self._draws(trials, seed):
            if candidate not in tried and candidate not in candidates:
                candidates.append(candidate)
            if len(candidates) == wanted:
                break
        return candidates

    def remarks(self, winner: Candidate) -> list[str]:
        return [
            f"the best {key} lies at the {edge} edge of its space ({values})"
            for key, values in self.space.items()
            if (edge := values.edge(winner[key]))
        ]

    def _draws(self, trials: list[Trial], seed: int) -> Iterator[Candidate]:
        round_seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        distributions = {key: _distribution(values) for key, values in self.space.items()}
        # The constant liar keeps the trials of one round apart.
        study = _quiet_study(
            TPESampler(seed=round_seed, n_startup_trials=FIRST_TRIALS, multivariate=True, constant_liar=True)
        )
        for candidate, loss in trials:
            params = self._to_optuna(candidate)
            study.add_trial(optuna.create_trial(params=params, distributions=distributions, value=loss))
        if not trials:
            first = {key: value for key, value in self.untuned.items() if value in self.space.get(key, ())}
            study.enqueue_trial(self._to_optuna(first))
            yield self._from_optuna(study.ask(distributions).params) | first  # which are not to be rounded
        for _ in range(GUIDED_DRAWS):
            yield self._from_optuna(study.ask(distributions).params)
        study.sampler = RandomSampler(round_seed)
        for _ in range(RANDOM_DRAWS):
            yield self._from_optuna(study.ask(distributions).params)

    def _to_optuna(self, candidate: Candidate) -> dict[str, Any]:
        """Optuna knows a choice by its place, as it takes no lists or other objects."""
        params = {}
        for key, value in candidate.items():
            values = self.space[key]
            params[key] = values.values.index(value) if isinstance(values, Choices) else value
        return params

    def _from_optuna(self, params: dict[str, Any]) -> Candidate:
        return {
            key: values.values[params[key]] if isinstance(values, Choices) else values.rounded(params[key])
            for key, values in self.space.items()
        }


def _distribution(values: Range | Choices) -> BaseDistribution:
    if isinstance(values, Choices):
        return CategoricalDistribution(range(len(values.values)))
    if values.is_whole:
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def _quiet_study(sampler: TPESampler) -> optuna.Study:
    """Optuna announces each new study. Its setting is put back, for the caller's own studies."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(sampler=sampler, direction="minimize")
    finally:
        optuna.logging.set_verbosity(verbosity)
