"""`train` from a config, from a tuned run, and with a dataset's settings."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, demo, frame_of, refusal, write

import tarsbench

FRAME = frame_of(demo(1500))
CONFIG = """
datasets: {name: shop, path: orders.csv, k_core: 8}
protocols: to
seen: include
seeds: [4, 5]
metrics: ndcg@10
models:
  - {name: repeat}
  - {name: biases, label: Means, by: interest, params: {passes: 2}, grid: {item_shrinkage: [0.1, 3, 300]}}
"""
DEFAULTS = tarsbench.create_model("biases").params.model_dump()
TRAIN = ["train", "--out", "m.model"]


@pytest.fixture(autouse=True)
def _shop(_in_own_folder):
    write("shop/c.yaml", CONFIG)
    FRAME.to_csv("shop/orders.csv", index=False)


def trained(*arguments):
    done = cli(*TRAIN, *arguments)
    assert done.returncode == 0, done.stderr
    return tarsbench.load("m.model")


def test_a_config_gives_the_dataset_the_model_the_seed_and_seen():
    model = trained("shop/c.yaml", "--model", "pmf", "--set", "pmf.factors=3")
    by_hand = tarsbench.train("shop/orders.csv", "pmf", seed=4, k_core=8, factors=3)
    assert model.seen == "include" and model.predict(FRAME).equals(by_hand.predict(FRAME))
    assert tarsbench.train("shop/c.yaml", "pmf", factors=3).predict(FRAME).equals(by_hand.predict(FRAME))
    assert len(model.known.items) < FRAME.item.nunique()
    assert "several models (repeat, Means)" in refusal(*TRAIN, "shop/c.yaml")
    assert "--tuned" in refusal(*TRAIN, "shop/c.yaml", "--model", "Means")
    stated = trained("shop/c.yaml", "--model", "Means", "--set", "Means.item_shrinkage=7")
    assert stated.params == DEFAULTS | {"item_shrinkage": 7, "passes": 2}


def test_a_tuned_run_gives_its_best_model_with_the_winning_parameters():
    results = tarsbench.run("shop/c.yaml", out="run", jobs=0)
    tuning = results.tuning[results.tuning.seed == 4]
    winner = DEFAULTS | json.loads(tuning.candidate[tuning["validation_ndcg@10"].idxmax()]) | {"passes": 2}
    assert results.summary.model[0] == "Means" and winner["item_shrinkage"] in (0.1, 3, 300)
    for arguments in ([], ["shop/c.yaml"], ["--dataset", "demo", "--model", "biases"]):
        model = trained(*arguments, "--tuned", "run")
        assert (model.ref.name, model.params, model.seen) == ("biases", winner, "include")
    assert tarsbench.train(FRAME, tuned="run").params == winner
    overruled = trained("--tuned", "run", "--set", "Means.item_shrinkage=7", "--set", "seen=exclude")
    assert (overruled.params["item_shrinkage"], overruled.seen) == (7, "exclude")
    assert trained("--tuned", "run", "--model", "repeat").ref.name == "repeat"
    assert "unknown model 'pmf'" in refusal(*TRAIN, "--tuned", "run", "--model", "pmf")
    assert "not the folder of a run" in refusal(*TRAIN, "--tuned", "shop")


def test_where_protocols_disagree_one_must_be_chosen():
    """Each item is in fashion for a short while, which a random split cannot use."""
    rows = np.arange(2000)
    items = rows // 20 + np.random.default_rng(0).integers(5, size=len(rows))
    pd.DataFrame({"user": rows % 97, "item": items, "time": 10**9 + 3600 * rows}).to_csv("r.csv", index=False)
    models = {"name": "trending", "grid": {"half_life": [10_000, 1]}}
    results = tarsbench.run(datasets="r.csv", protocols=["cl", "too"], models=models, out="run", jobs=0)
    assert results.params.nunique() == 2
    assert "choose one with --protocol" in refusal(*TRAIN, "--tuned", "run")
    for row in results.itertuples():
        assert trained("--tuned", "run", "--protocol", row.protocol).params == json.loads(row.params)


def test_a_run_of_the_first_release_can_be_trained_from():
    zipfile.ZipFile(ROOT / "tests/stored/run-format-1.zip").extractall("old")
    [table] = Path("old").rglob("results.csv")
    row = pd.read_csv(table).query("params != '{}' and status == 'ok'").iloc[0]
    model = tarsbench.train(FRAME, row.model, tuned=table.parent, protocol=row.protocol)
    assert json.loads(row.params).items() <= model.params.items()


def test_a_keyword_is_a_parameter_before_it_is_a_setting():
    frame = FRAME.rename(columns={"user": "who"})
    model = tarsbench.train(frame, "tcpr", columns={"user": "who"}, epochs=1, time_zone="Asia/Tokyo")
    assert (model.params["time_zone"], model.form.time_zone) == ("Asia/Tokyo", "UTC")
    assert tarsbench.train(FRAME, "mean", time_zone="Asia/Tokyo").form.time_zone == "Asia/Tokyo"
    with pytest.raises(tarsbench.TarsbenchError, match="k_core: the dataset is loaded already"):
        tarsbench.train(tarsbench.load_dataset(FRAME), "mean", k_core=2)
