"""Ranking through a whole run: metrics, tuning, the store, outputs and data with no ratings."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, demo, frame_of, need, plan_of, refusal, table_of, write

import tarsbench

SMALL = {"datasets": {"name": "demo", "size": 2000}, "jobs": 0}
FLAGS = ["run", "--dataset", "demo", "--set", "size=2000", "--jobs", 0]
EVENTS = frame_of(demo()).drop(columns="rating")


def test_by_default_each_model_gets_the_metrics_of_its_kind():
    results = tarsbench.run(**SMALL, models=["biases", "popular", "trending"], out="out")
    filled = results[["rmse", "mae", "ndcg@10", "recall@10", "ranked"]].notna().to_numpy().tolist()
    assert filled == [[True] * 2 + [False] * 3] + [[False] * 2 + [True] * 3] * 2
    pair, other_pair = pd.read_csv("out/comparisons.csv").itertuples()
    assert other_pair.metric == "recall@10"
    best, other = results["ndcg@10"][1:].sort_values(ascending=False)
    assert (pair.metric, pair.difference) == ("ndcg@10", pytest.approx(best - other))
    assert pair.low < pair.difference < pair.high
    for name in ("tables.md", "tables.tex", "report.html"):
        text = Path("out", name).read_text()
        assert "nDCG@10" in text and f"{best:.4f}" in text and "Test events ranked: 400 of 400" in text
    assert f"**{best:.4f}**" in Path("out/tables.md").read_text()


def test_every_figure_follows_from_the_ranks_and_another_k_needs_no_fit():
    flags = [*FLAGS, "--model", "popular", "--model", "biases", "--protocol", "too", "--set", "cold=score"]
    cli(*flags, "--metric", "hit@5", "--metric", "rmse", "--predictions", "--set", "sample=500")
    done = cli(*flags, "--metric", "rmse", "--metric", "MRR@20", "--set", "sample=500")
    assert "2 of 2 runs are taken from" in done.stderr
    ranks = pd.read_csv("results/run/ranks.csv")
    assert " ".join(ranks.columns) == "dataset protocol model seed user item time rank"
    assert ranks["rank"].isna().any() and ranks["rank"].min() == 1
    expected = (1 / ranks["rank"]).where(ranks["rank"] <= 20, 0).groupby(ranks.model, sort=False).mean()
    results = table_of("results/run")
    assert results["MRR@20"].tolist() == pytest.approx(expected.tolist())
    alone = tarsbench.run(**SMALL, models="biases", protocols="too", cold="score", sample=500)
    assert (results.scored[1], results.rmse[1]) == (500, pytest.approx(alone.rmse[0]))


@pytest.mark.parametrize("protocol", ["cl", "loo", "too", {"name": "too", "score_from": 50}], ids=str)
def test_the_first_metric_that_a_model_can_answer_tunes_it(protocol):
    models = [
        {"name": "trending", "grid": {"half_life": [0.001, 1000]}},
        {"name": "biases", "grid": {"passes": [1]}},
    ]
    results = tarsbench.run(
        **SMALL, protocols=protocol, models=models, metrics=["nll", "ndcg@10", "mae"], out="out"
    )
    tried = pd.read_csv("out/tuning.csv")
    assert tried["validation_ndcg@10"][0] < tried["validation_ndcg@10"][1] and tried.winner.tolist() == [
        0,
        1,
        1,
    ]
    assert json.loads(results.params[0]) == {"half_life": 1000} and results["ndcg@10"].notna().all()


def test_workers_give_the_table_of_a_serial_run():
    settings = {"protocols": ["loo", "too"], "models": ["repeat", "pmf"], "refits": 2, "sample": 200}
    for jobs in (0, 2):
        tarsbench.run(**SMALL | {"jobs": jobs}, **settings, metrics=["ndcg@10", "coverage@3"], out=str(jobs))
    pd.testing.assert_frame_equal(table_of("0"), table_of("2"), check_exact=True)


def test_check_guards_a_ranking_metric():
    cli(*FLAGS, "--model", "trending")
    assert cli("check", "results/run/results.csv", "expected.csv", "--update").returncode == 0
    cli(*FLAGS, "--model", "trending", "--set", "trending.half_life=0.1")
    done = cli("check", "results/run/results.csv", "expected.csv")
    assert done.returncode == 1 and "ndcg@10" in done.stdout


def test_check_notices_that_a_metric_is_gone():
    cli(*FLAGS, "--model", "popular", "--metric", "ndcg@10")
    cli("check", "results/run/results.csv", "expected.csv", "--update")
    cli(*FLAGS, "--model", "popular", "--metric", "ndcg@5")
    done = cli("check", "results/run/results.csv", "expected.csv")
    assert done.returncode == 1 and done.stdout.endswith("-> none\n")


def test_a_caption_names_what_changes_the_meaning_of_its_figures():
    models = [{"name": "biases", "label": "*b*", "by": "interest"}, "mean"]
    settings = {"protocols": "too", "score_from": "80%", "sample": 100, "liked": 4}
    tarsbench.run(**SMALL, **settings, models=models, metrics=["hr@10", "mae"], out="out")
    lists, errors = Path("out/tables.md").read_text().split("## ")[1:]
    assert r"(score\_from: 80, sample: 100, liked: 4" in lists and r"Ordered by interest: \*b\*." in lists
    assert "sample: 100, ties: together;" in errors and "interest" not in errors


def test_a_table_says_if_its_differences_were_not_tested():
    shown = cli(*FLAGS, "--model", "mean", "--model", "biases").stdout
    assert "Differences in MAE were not tested" in shown and "Differences in RMSE" not in shown


def test_the_interval_of_a_share_ends_at_one():
    tarsbench.run(
        datasets=EVENTS[:300], protocols="cl", models="popular", metrics="hit@90", jobs=0, out="out"
    )
    [row] = pd.read_csv("out/summary.csv").filter(like="hit@90").to_numpy()
    value, low, high = row[:3]
    assert low < value < high == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--model biases --set liked=4", "`liked` has no effect"),
        ("--model popular --metric hit@1 --metric mae", "No model of this run can answer mae"),
        ("--model popular --set popular.by=interest", "has an order of its own"),
        ("--model biases --set biases.by=intrest", "did you mean 'interest'"),
        ("--model popular --metric ndcg@10,hit@1", "is several metrics"),
        ("--model popular --protocol too --set score_from=0.8", "a per cent from 1 to 99"),
        ("--model popular --protocol too --set score_from=2021", "a per cent from 1 to 99"),
    ],
)
def test_a_setting_that_would_mislead_is_pointed_out(flags, words):
    assert words in cli(*FLAGS, *flags.split()).stderr


def test_train_does_not_swallow_an_order():
    flags = ["--dataset", "demo", "--model", "mean", "--set", "mean.by=rating", "--out", "m"]
    assert "give --by to `recommend`" in refusal("train", *flags)


def test_files_of_events_load_or_name_the_setting_that_they_need():
    dated = write("a.csv", "a,x,2021-01-01\na,y,2021-01-02\nb,x,2021-01-03\n")
    assert len(tarsbench.load_dataset(dated, columns={"rating": "none"}).events.time) == 3
    assert "set columns.rating=none" in refusal("data", "show", write("b.csv", "1,10\n1,11\n2,10\n"))
    assert "set header=false" in refusal("data", "show", write("c.csv", "a,x,u\na,y,v\n"))
    odd = write("d.csv", "Customer;SKU;Gekauft\nann;tea;14.03.2021\nann;tea;15.03.2021\n")
    assert "time from 'Gekauft'" in tarsbench.load_dataset(odd).account


def test_repeats_are_left_out_and_counted_unless_seen_includes_them():
    again = EVENTS.assign(time=EVENTS.time + 10**18)[:100]
    pd.concat([EVENTS, again]).to_csv("r.csv", index=False)
    flags = ["run", "--dataset", "r.csv", "--model", "repeat", "--protocol", "too", "--jobs", 0]
    assert "100 repeated under seen: exclude" in cli(*flags).stdout
    without = table_of("results/run")
    assert "repeated under" not in cli(*flags, "--set", "seen=include").stdout
    assert table_of("results/run").ranked[0] == without.ranked[0] + 100 == without.scored[0]


def test_data_with_no_ratings_is_ranked_and_a_rating_model_is_refused_by_name():
    EVENTS.assign(Quantity=2, Note="x", Price="1,5").to_csv("r.csv", index=False)
    done = cli("run", "--dataset", "r.csv", "--model", "popular", "--model", "pmf", "--jobs", 0)
    assert "read as interactions; numbers ignored in 'Quantity', 'Price'" in done.stderr
    results = table_of("results/run")
    assert results.status[1].startswith("refused: the model pmf predicts ratings")
    assert results["ndcg@10"][0] == pytest.approx(tarsbench.run(**SMALL, models="popular")["ndcg@10"][0])
    assert "needs ratings" in refusal("run", "--dataset", "r.csv", "--model", "popular", "--set", "liked=4")


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("user;item\na;x\nb;y\n", {}),
        ('{"user": "a", "item": "x", "tags": [1]}\n{"user": "b", "item": "y", "tags": []}', {}),
        ("user,item,rating\na,x,1\nb,y,1\n", {"columns": {"rating": "none"}}),
        ("1,7\n2,8\n", {"columns": {"rating": "none"}}),
        ("a,x,1615714200\nb,y,1617386700\n", {"columns": {"rating": "none"}}),
        ("user,item\na,x\n,z\nb,y\n", {"incomplete": "skip"}),
    ],
)
def test_interactions_are_read(text, settings):
    dataset = tarsbench.load_dataset(write("r.txt", text), **settings)
    assert (dataset.is_rated, dataset.events.user.tolist(), dataset.events.item.tolist()) == (
        False,
        [0, 1],
        [0, 1],
    )
    assert (dataset.events.time is not None) == ("1615714200" in text)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--metric ndcg", "did you mean 'ndcg@10'"),
        ("--metric ndcg@0", "from 1 to 1,000"),
        ("--metric rmse", "the model popular only ranks"),
        ("--set sample=5", "a setting of the protocol too"),
        ("--protocol too --set score_from=2030-01-01", "has nothing to score"),
        ("--protocol too --set score_from=100", "score_from"),
        ("--set seen=no", "unknown value 'no'"),
    ],
)
def test_a_bad_setting_is_refused(flags, words):
    assert words in refusal(*FLAGS, "--model", "popular", *flags.split())


def test_a_users_ranker_is_told_seen_and_never_gets_a_later_request_with_an_earlier_one():
    class Spy:
        def __init__(self, seen):
            assert seen == "include"

        def fit(self, events):
            pass

        def score_items(self, requests):
            assert len(requests) == 1 and requests.history.item.base.size == len(requests.history)
            assert (requests.history.time <= requests.time[0]).all()
            return np.zeros((1, requests.n_items))

    results = tarsbench.run(**SMALL, models=Spy, protocols="too", seen="include", refits=2, ties="sequential")
    assert results.status[0] == "ok"


def test_the_published_figures_of_ml_1m():
    need("ml-1m")
    models = ["popular", {"name": "ease", "params": {"penalty": 500}}]
    results = tarsbench.run(datasets="ml-1m", protocols="cl", models=models, jobs=0)
    assert results["ndcg@10"].tolist() == pytest.approx([0.2035, 0.4348], abs=0.002)


def test_a_shops_purchases_load_with_one_setting():
    path = Path(os.environ.get("TARSBENCH_DATA", ""), "online-retail/purchases.csv.gz")
    if not path.exists():
        pytest.skip("Online Retail is not here")
    events = tarsbench.load_dataset(path, incomplete="skip").events
    scored = [len(plan_of(events, protocol, ties="sequential").scored) for protocol in ("cl", "to", "too")]
    assert (events.n_users, events.n_items, len(events), *scored) == (
        4339,
        3665,
        387_797,
        77_496,
        64_532,
        379_921,
    )
