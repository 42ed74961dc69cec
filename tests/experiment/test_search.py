"""`search`, as a user meets it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, demo, frame_of, refusal, table_of, write

import tarsbench

SMALL = {"datasets": {"name": "demo", "size": 2000}, "jobs": 0, "out": "out"}
FLAGS = ["--dataset", "demo", "--set", "size=2000", "--jobs", 0, "--out", "out"]
OWN = """
class Plain:
    def __init__(self, shift=0.0, count=2):
        self.shift = shift
    def fit(self, ratings):
        self.mean = ratings.value.mean()
    def predict(self, queries):
        return [self.mean + self.shift] * len(queries)

class Spaced(Plain):
    search_space = {"shift": {"low": -1, "high": 1}, "count": {"low": 1, "high": 9}}

class Misspelt(Plain):
    search_space = {"shift": {"low": -1, "hihg": 1}}
"""


def tuning(folder="out"):
    return pd.read_csv(f"{folder}/tuning.csv").drop(columns="seconds")


def candidates(model):
    return [json.loads(text) for text in tuning().query("model == @model").candidate]


def test_every_model_gets_the_same_budget_unless_its_entry_differs():
    models = [
        "mean",
        "biases",
        "pmf",
        {"name": "biases", "label": "grid", "grid": {"passes": [1, 2]}},
        {"name": "biases", "label": "fewer", "search": {"trials": 3}},
        {"name": "biases", "label": "none", "search": {"trials": 0}},
        {"name": "biases", "label": "own space", "search": {"space": {"passes": np.arange(1, 20)}}},
    ]
    results = tarsbench.run(**SMALL, models=models, search={"trials": 6}).set_index("model")
    assert (results.status == "ok").all() and results.note["mean"] == ""
    counts = {"biases": 6, "pmf": 6, "grid": 2, "fewer": 3, "own space": 6}
    assert tuning().model.value_counts().to_dict() == counts
    assert candidates("biases")[0] == {"user_shrinkage": 10, "item_shrinkage": 2}
    assert candidates("own space")[0] == {"passes": 10}
    best = tuning().query("model == 'pmf'").sort_values("validation_rmse").iloc[0]
    again = tarsbench.run(**SMALL, models={"name": "pmf", "params": json.loads(best.candidate)})
    assert best.winner and again.rmse[0] == results.rmse["pmf"]


def test_workers_change_nothing_and_seeds_do():
    for jobs in (0, 2):
        settings = SMALL | {"jobs": jobs, "out": f"jobs{jobs}"}
        tarsbench.run(**settings, models="biases", seeds=[0, 1], search={"trials": 14})
    assert tuning("jobs0").equals(tuning("jobs2")) and table_of("jobs0").equals(table_of("jobs2"))
    assert tuning("jobs0").candidate.nunique() == 2 * 14 - 1  # they share the defaults


def test_a_larger_budget_runs_only_the_further_trials():
    cli("run", *FLAGS, "--model", "biases", "--set", "search.trials=10")
    before = pd.read_csv("out/tuning.csv").drop(columns="winner")
    cli("run", *FLAGS, "--model", "biases", "--set", "search={trials: 15}")
    after = pd.read_csv("out/tuning.csv").drop(columns="winner")
    assert len(after) == 15 and after[:10].equals(before)  # even the seconds


def test_no_test_rating_steers_it():
    frame = frame_of(demo()).sort_values("time", kind="stable")
    flipped = frame.assign(rating=np.where(np.arange(len(frame)) < 1600, frame.rating, 6 - frame.rating))
    for name, data in {"plain": frame, "flipped": flipped}.items():
        tarsbench.run(datasets=data, protocols="to", models="biases", search={"trials": 12}, jobs=0, out=name)
    assert tuning("plain").equals(tuning("flipped"))
    assert table_of("plain").rmse[0] != table_of("flipped").rmse[0]


def test_a_fixed_parameter_leaves_the_space():
    own = "{name: pmf, search: {trials: 2, space: {factors: [2, 3], epochs: [1, 2]}}}"
    write(
        "c.yaml", f"search: {{trials: 2}}\nmodels: [{{name: biases, params: {{user_shrinkage: 3}}}}, {own}]"
    )
    assert cli("run", "c.yaml", *FLAGS, "--set", "pmf.factors=5").returncode == 0
    assert [list(candidate) for candidate in candidates("biases")] == [["item_shrinkage"]] * 2
    assert [list(candidate) for candidate in candidates("pmf")] == [["epochs"]] * 2
    biases, pmf = map(json.loads, table_of("out").params)
    assert (biases["user_shrinkage"], pmf["factors"]) == (3, 5)


def test_a_diverged_trial_loses():
    models = [
        {"name": "pmf", "label": label, "search": {"trials": 12, "space": {"learning_rate": rates}}}
        for label, rates in {"some": {"low": 0.02, "high": 50, "log": True}, "all": [50, 60]}.items()
    ]
    results = tarsbench.run(**SMALL, models=models)
    assert results.status.tolist() == ["ok", "failed: every candidate diverged"]
    some = tuning().query("model == 'some'")
    assert set(some.status) == {"ok", "diverged"} and some[some.winner].status.tolist() == ["ok"]


def test_models_of_your_own():
    write("mine.py", OWN)
    done = cli("run", *FLAGS, "--model", "mine.py:Plain", "--model", "mine.py:Spaced", "--set", "search={}")
    assert done.returncode == 0 and "mine.py:Plain on demo: it was not tuned" in done.stderr
    assert "Spaced on demo: it was not" not in done.stderr and not candidates("mine.py:Plain")
    tried = pd.DataFrame(candidates("mine.py:Spaced"))
    assert len(tried) == 30 and tried["count"].dtype == int and (tried["shift"] % 1).any()


@pytest.mark.parametrize(("low", "high", "edge"), [(1, 2, "lower"), (-2, -1, "upper"), (-1, 1, None)])
def test_a_winner_at_an_edge_is_pointed_out(low, high, edge):
    write("mine.py", OWN)
    search = f"search={{space: {{shift: {{low: {low}, high: {high}}}}}}}"
    done = cli("run", *FLAGS, "--model", "mine.py:Plain", "--model", "mean", "--set", search)
    words = f"the best shift lies at the {edge} edge of its space ({low} to {high})" if edge else "lies at"
    for text in (done.stderr, Path("out/results.csv").read_text(), Path("out/report.html").read_text()):
        assert (words in text) == bool(edge)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("pmf, grid: {epochs: [1]}, search: {}", "a `grid` or a `search`, not both"),
        ("pmf, search: 30", "as in {trials: 30}"),
        ("pmf, search: {trails: 3}", "did you mean 'trials'"),
        ("pmf, search: {trials: -1}", "greater than or equal to 0"),
        ("pmf, search: {trials: 1000000}", "limits are 100,000"),
        ("pmf, search: {space: {epoch: [1]}}", "did you mean 'epochs'"),
        ("pmf, search: {space: {epochs: []}}", "a list of choices or a range"),
        ("pmf, search: {space: {epochs: [1, 2, -3]}}", "greater than 0, not -3"),
        ("pmf, search: {space: {epochs: {low: 1}}}", "epochs: high: is required"),
        ("pmf, search: {space: {epochs: {low: 5, high: 2}}}", "low (5) must be below high (2)"),
        ("pmf, search: {space: {epochs: {low: 1, high: 2.5}}}", "valid integer"),
        ("pmf, search: {space: {regularization: {low: 0, high: 1, log: true}}}", "low must be above 0"),
        ("pmf, search: {space: {biases: {low: 0, high: 1}}}", "biases: is not a number"),
        ("nhm, search: {space: {order: {low: 1, high: 65}}}", "or equal to 64, not 65"),
        ("nhm, search: {space: {hidden: {low: 16, high: 64}}}", "multiple of 16, not 17"),
        ("sasrec, search: {space: {width: [48, 64], heads: [2, 3]}}", "(64) must be a multiple of heads (3)"),
        ("'mine.py:Plain', search: {trials: 3}", "has no search space"),
        ("'mine.py:Misspelt', search: {trials: 3}", "did you mean 'high'"),
    ],
)
def test_a_bad_search_is_refused_before_any_work(entry, words):
    write("mine.py", OWN)
    assert words in refusal("run", write("c.yaml", f"models: [{{name: {entry}}}]"), *FLAGS)
    assert not Path("out").exists()


def test_train_takes_no_search():
    flags = ["--dataset", "demo", "--model", "biases", "--out", "m", "--set", "search.trials=3"]
    assert "is a setting of `run`" in refusal("train", *flags)


def test_models_shows_the_space():
    assert "penalty   1 to 50000, on a log scale" in cli("models", "ease").stdout
    assert "searched" not in cli("models", "ease", "--set", "penalty=3").stdout
