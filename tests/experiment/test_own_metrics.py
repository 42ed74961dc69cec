"""A metric by import path does all that ours do."""

import json
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
from support import cli, refusal, write

import tarsbench

SMALL = {"datasets": {"name": "demo", "size": 1500}, "jobs": 0}
RUN = ["run", "--dataset", "demo", "--set", "size=1500", "--model", "biases", "--jobs", 0]
GRID = {"name": "biases", "grid": {"item_shrinkage": [2, 1000]}}
ERROR = "abs(predictions.mean - ratings.value)"


def rating_metric(values=ERROR, more="lower_is_better = True"):
    head = "import numpy as np, tarsbench\nclass M(tarsbench.RatingMetric):\n"
    return f"{head}    {more}\n    def values(self, ratings, predictions): return {values}\n"


class Recall(tarsbench.ListMetric):
    lower_is_better = False
    k = 7

    def values(self, lists):
        return lists.hits.sum(1) / lists.n_relevant


class Novelty(Recall):
    def values(self, lists):
        assert lists.top.shape == (len(lists.user), 7) and lists.top.max() < len(lists.items)
        return -np.log2(lists.popularity).mean(1)


def test_it_has_the_figures_intervals_and_comparisons_of_its_built_in_twin():
    write("my.py", rating_metric())
    twins = {"my.py:M": "mae", f"{__name__}:Recall": "recall@7", f"{__name__}:Novelty": "novelty@7"}
    metrics = ["my.py:M", Recall, Novelty, *twins.values()]
    tarsbench.run(**SMALL, models=["biases", "mean"], seeds=[0, 1], metrics=metrics, out="out")
    summary, pairs = pd.read_csv("out/summary.csv"), pd.read_csv("out/comparisons.csv").set_index("metric")
    for own, ours in twins.items():
        for end in ("", "_low", "_high"):
            assert summary[own + end].tolist() == pytest.approx(summary[ours + end].tolist())
        assert pairs.loc[own].tolist() == pytest.approx(pairs.loc[ours].tolist())


def test_weights_pick_rows_and_it_cannot_change_what_other_metrics_see():
    mask = "def weights(self, ratings): return ratings.users.ids[ratings.user].astype(int) % 2"
    spoil = f"[{ERROR}, predictions.mean.fill(0)][0]"
    write("my.py", rating_metric(spoil, f"lower_is_better = True\n    {mask}"))
    results = tarsbench.run(**SMALL, models="biases", metrics=["my.py:M", "mae"], out="o", predictions=True)
    rows = pd.read_csv("o/predictions.csv")
    errors = (rows.prediction - rows.rating).abs()
    assert results["my.py:M"][0] == pytest.approx(errors[rows.user % 2 == 1].mean(), rel=1e-5)
    assert results.mae[0] == pytest.approx(errors.mean(), rel=1e-5)


def winner(**settings):
    results = tarsbench.run(**SMALL | settings, models=GRID, metrics="my.py:M", out="out")
    return json.loads(results.params[0])["item_shrinkage"]


def test_it_tunes_in_its_own_direction_and_no_edit_is_answered_from_the_store():
    spread = "float(open('sign.txt').read()) * predictions.mean.std() + 0 * ratings.value"
    write("sign.txt", "1")
    write("my.py", rating_metric(f"+{spread}"))
    assert winner() == 1000
    stored = set(Path("out/cells").iterdir())
    assert winner() == 1000 and set(Path("out/cells").iterdir()) == stored
    write("my.py", rating_metric(f"-{spread}"))
    assert winner() == 2
    write("sign.txt", "-1")
    assert winner() == 1000
    write("my.py", rating_metric(f"-{spread}", "lower_is_better = False"))
    assert winner() == 2


def test_it_tunes_on_dask():
    write("my.py", rating_metric("np.full(len(ratings), predictions.mean.std())"))
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **local
    ) as cluster:
        assert winner(scheduler=cluster.scheduler_address, jobs=None) == 1000


def test_a_path_starts_at_its_config_and_check_guards_its_column():
    source = "import tarsbench\nclass K(tarsbench.ListMetric):\n    lower_is_better = False\n"
    write("paper/My.py", source + "    def values(self, lists): return [self.k] * len(lists)")
    write("paper/c.yaml", "datasets: [{name: demo, size: 500}]\nmodels: [popular]\nmetrics: ['My.py:K@3']")
    done = cli("run", "paper/c.yaml", "--metric", "My.py:K@3", "--jobs", 0, "--out", "out")
    assert done.returncode == 0 and "K@3" in done.stdout
    assert json.loads(Path("out/run.json").read_text())["config"]["metrics"] == ["My.py:K@3"]
    Path("paper/My.py").unlink()
    assert cli("check", "out/results.csv", "expected.csv", "--update").returncode == 0
    assert cli("check", "out/results.csv", "expected.csv").returncode == 0
    pd.read_csv("expected.csv").assign(**{"My.py:K@3": 4}).to_csv("expected.csv", index=False)
    assert "My.py:K@3 4 -> 3" in cli("check", "out/results.csv", "expected.csv").stdout


@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        (rating_metric("1 / 0"), "my.py:M", 'my.py", line 4, in values'),
        (rating_metric("0.5"), "my.py:M", "one number for each of"),
        (rating_metric("ratings.value * np.nan"), "my.py:M", "not finite"),
        (rating_metric(more="pass"), "my.py:M", "must set lower_is_better"),
        (rating_metric().replace("values", "value"), "my.py:M", "no method values"),
        (rating_metric(), "my.py:M@5", "takes no @k"),
        (rating_metric().replace("RatingM", "ListM"), "my.py:M@0", "whole number"),
        (rating_metric(), "my.py", "name the file and the class"),
        (rating_metric(), "your.py:M", "there is no file"),
        ("class M: pass", "my.py:M", "subclass of tarsbench.RatingMetric"),
    ],
    ids=range(10),
)
def test_a_fault_is_explained_before_any_model_runs(source, name, words):
    write("my.py", source)
    assert words in refusal(*RUN, "--metric", name)
    assert not list(Path().rglob("*.npz"))


@pytest.mark.parametrize("names", ["hr@10 hit@10", "NDCG@10 ndcg@10", "map@05 map@5", "MAE mae"])
def test_one_metric_in_two_spellings_appears_twice(names):
    first, second = names.split()
    assert "appears twice" in refusal(*RUN, "--metric", first, "--metric", second)
