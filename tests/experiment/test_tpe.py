"""The search itself, on losses whose best points are known, and the spaces that our models come with."""

import math
from itertools import product
from statistics import median

import optuna
import pytest

from tarsbench.config.search import SearchEntry
from tarsbench.experiment.default_spaces import SPACES
from tarsbench.experiment.search import Trial
from tarsbench.experiment.space import Choices, Range, make_space
from tarsbench.experiment.tpe import ROUND, TPE
from tarsbench.models.registry import MODELS, builtin

SPACE = {
    "rate": Range(1e-5, 1.0, log=True, is_whole=False),
    "size": Range(1, 100, log=False, is_whole=True),
}


def bowl(candidate):
    return (math.log10(candidate["rate"]) + 4) ** 2 + ((candidate["size"] - 70) / 20) ** 2


def trials_of(space, budget, loss=bowl, seed=0, untuned=None):
    search = TPE(space, budget, untuned or {})
    trials = []
    while candidates := search.propose(trials, seed):
        assert len(candidates) <= ROUND
        trials += [Trial(candidate, loss(candidate)) for candidate in candidates]
    return trials


def test_later_trials_lie_nearer_the_best_point():
    runs = [trials_of(SPACE, 30, seed=seed) for seed in range(5)]
    first = median(trial.loss for trials in runs for trial in trials[:8])
    last = median(trial.loss for trials in runs for trial in trials[-8:])
    assert last < first / 2  # by chance, they would be equal


def test_it_learns_to_avoid_what_diverges():
    def loss(candidate):
        return math.inf if candidate["rate"] > 1e-3 else bowl(candidate)

    last = [trial for seed in range(5) for trial in trials_of(SPACE, 30, loss, seed)[-8:]]
    assert sum(trial.loss == math.inf for trial in last) < 0.25 * len(last)  # by chance, 60% would


@pytest.mark.parametrize("budget", [1, 3, 9, 14])
def test_a_larger_budget_starts_with_the_same_trials(budget):
    assert trials_of(SPACE, budget) == trials_of(SPACE, 16)[:budget]


def test_another_seed_gives_other_trials():
    assert not any(trial in trials_of(SPACE, 4, seed=2**70) for trial in trials_of(SPACE, 4))


def test_the_first_trial_has_the_defaults_that_lie_in_the_space():
    [inside] = trials_of(SPACE, 1, untuned={"rate": 0.012345, "size": 7, "other": 1})
    [outside] = trials_of(SPACE, 1, untuned={"rate": 0.012345, "size": 700})
    assert inside.candidate == {"rate": 0.012345, "size": 7}
    assert outside.candidate["rate"] == 0.012345 and outside.candidate["size"] <= 100


def test_a_small_space_is_tried_once_through():
    space = {"widths": Choices([[1, 2], None, "all"]), "depth": Range(1, 5, log=False, is_whole=True)}
    tried = [tuple(trial.candidate.values()) for trial in trials_of(space, 30, lambda c: c["depth"])]
    assert sorted(tried, key=str) == sorted(product([[1, 2], None, "all"], range(1, 6)), key=str)


def test_rounding_keeps_a_narrow_range_whole():
    space = {"decay": Range(0.99912345, 0.9999, log=False, is_whole=False)}
    tried = [trial.candidate["decay"] for trial in trials_of(space, 20, lambda c: c["decay"])]
    assert len(set(tried)) == 20 and all(0.99912345 <= value <= 0.9999 for value in tried)


def test_it_leaves_optuna_as_loud_as_it_was():
    trials_of(SPACE, 1)
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


@pytest.mark.parametrize(
    ("values", "edges"),
    [
        (Range(1.0, 1e4, True, False), {1.5: "lower", 2: None, 6000: None, 7000: "upper"}),
        (Range(10, 110, False, True), {14: "lower", 16: None, 104: None, 106: "upper"}),
        (Range(0.0, 1.0, False, False), {0: None, 1: "upper"}),
        (Range(1, 3, False, True), {1: None, 2: None, 3: "upper"}),
        (Choices([32, 16, 64]), {16: "lower", 32: None, 64: "upper"}),
        (Choices([16, 32]), {16: None, 32: None}),
        (Choices(["a", "b", "c"]), {"a": None, "c": None}),
    ],
)
def test_edges(values, edges):
    assert {value: values.edge(value) for value in edges} == edges


@pytest.mark.parametrize("name", MODELS)
def test_a_shipped_space_has_valid_corners_and_the_defaults_inside(name):
    parse = builtin(name).Params.parse
    defaults = parse({}).model_dump()
    entry = SearchEntry.parse({"space": SPACES[name]}).space
    space = make_space(entry, defaults, lambda candidate: parse(candidate).model_dump())
    assert bool(space) == bool(defaults)
    for corner in product(*(values.examples for values in space.values())):
        parse(dict(zip(space, corner, strict=True)))
    for key, values in space.items():
        assert defaults[key] in values and values.edge(defaults[key]) is None
