import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from support import QUICK, cli, demo, frame_of, plan_of, predict_plan, refusal, table_of, write

import tarsbench
from tarsbench.models.biases import Biases
from tarsbench.splits.registry import SPLITS

SMALL = {"datasets": {"name": "demo", "size": 2000}, "jobs": 0}
FLAGS = ["--dataset", "demo", "--set", "size=2000", "--jobs", 0]
GRID = {"name": "biases", "params": {"item_shrinkage": 900}, "grid": {"item_shrinkage": [500, 3, 100]}}


def test_every_figure_follows_from_the_predictions():
    done = cli("run", *FLAGS, "--model", "mean", "--model", "biases", "--protocol", "too", "--predictions")
    results, rows = (
        pd.read_csv(f"results/run/{name}.csv", dtype={"user": str, "item": str})
        for name in ("results", "predictions")
    )
    assert (
        " ".join(results.columns[:10]) == "dataset protocol model seed status scored rmse mae seconds params"
    )
    assert " ".join(rows.columns) == "dataset protocol model seed user item time rating prediction"
    assert len(rows.assign(time=rows.time * 10**9).merge(frame_of(demo()))) == len(rows)
    for cell in results.itertuples():
        errors = rows[rows.model == cell.model].eval("prediction - rating")
        assert (cell.scored, cell.rmse, cell.mae) == pytest.approx(
            (len(errors), (errors**2).mean() ** 0.5, errors.abs().mean())
        )
        for text in (
            done.stdout,
            *(Path("results/run", name).read_text() for name in ("tables.md", "tables.tex", "report.html")),
        ):
            assert f"{cell.rmse:.4f}" in text
    record = json.loads(Path("results/run/run.json").read_text())
    assert record["data"]["demo"]["checksum"] == tarsbench.load_dataset("demo", size=2000).checksum


def test_the_api_gives_the_same_table_from_a_data_frame():
    frame_of(demo()).to_csv("data.csv", index=False)
    cli("run", "--dataset", "data.csv", "--model", "pmf", "--jobs", 0)
    found = tarsbench.run(datasets=frame_of(demo()), models="pmf", jobs=0)
    assert found.rmse[0] == pytest.approx(table_of("results/run").rmse[0], abs=1e-12)
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "results"]


def test_a_diverging_model_fails_only_its_cell():
    done = cli("run", *FLAGS, "--model", "pmf", "--model", "mean", "--set", "pmf.learning_rate=50")
    assert done.returncode == 1 and "diverged" in done.stderr and "Traceback" not in done.stderr
    assert table_of("results/run").status.str[:6].tolist() == ["failed", "ok"]
    assert "nan" not in done.stdout.lower()


def test_a_diverging_candidate_just_loses():
    results = tarsbench.run(**SMALL, models={"name": "pmf", "grid": {"learning_rate": [50, 0.01]}}, out="out")
    assert (results.status[0], json.loads(results.params[0])["learning_rate"]) == ("ok", 0.01)
    assert pd.read_csv("out/tuning.csv").status.tolist() == ["diverged", "ok"]


def biases(plan, shrinkage):
    return predict_plan(lambda rng: Biases(rng, item_shrinkage=shrinkage), plan, 0).mean


@pytest.mark.parametrize("protocol", ["cl", "to", "too"])
def test_the_winner_on_validation_is_scored(protocol):
    tarsbench.run(**SMALL, protocols=protocol, models=GRID, out="out", predictions=True)
    plan = plan_of(demo(), protocol)
    trial = SPLITS[protocol]().validation(plan)
    scores = [
        np.mean((biases(trial, s) - trial.ratings.value[trial.scored]) ** 2) ** 0.5 for s in (500, 3, 100)
    ]
    assert pd.read_csv("out/tuning.csv").validation_rmse.tolist() == pytest.approx(scores)
    winner = biases(plan, (500, 3, 100)[np.argmin(scores)])
    expected = np.where(plan.scored < 400, biases(plan, 900), winner)  # only TOO scores its first fifth
    np.testing.assert_allclose(pd.read_csv("out/predictions.csv").prediction, expected)


@pytest.mark.parametrize("protocol", ["cl", "to", "too"])
def test_tuning_is_blind_to_test_ratings(protocol):
    frame = frame_of(demo()).sort_values("time", kind="stable", ignore_index=True)
    tests = {
        "cl": np.random.default_rng(0).permutation(2000)[1600:],
        "to": range(1600, 2000),
        "too": range(400, 2000),
    }
    for name, data in {
        "a": frame,
        "b": frame.assign(rating=frame.rating.mask(frame.index.isin(tests[protocol]), 1)),
    }.items():
        tarsbench.run(datasets=data, protocols=protocol, models=GRID, jobs=0, out=name)
    assert pd.read_csv("a/tuning.csv").validation_rmse.equals(pd.read_csv("b/tuning.csv").validation_rmse)
    assert table_of("a").rmse[0] != table_of("b").rmse[0]


def test_workers_give_the_table_of_a_serial_run():
    settings = {
        "protocols": ["cl", "too"],
        "models": [GRID, "pmf", {"name": "rrn", "params": {"epochs": 1}}],
        "refits": 2,
    }
    for jobs in (0, 2):
        tarsbench.run(**SMALL | {"jobs": jobs}, **settings, seeds=[0, 1], out=str(jobs))
    pd.testing.assert_frame_equal(table_of("0"), table_of("2"), check_exact=True)


def test_only_unchanged_work_comes_from_the_store(monkeypatch):
    def stored(*more):
        return (
            "taken from" in cli("run", "--dataset", "r.csv", "--model", "biases", "--jobs", 0, *more).stderr
        )

    frame = frame_of(demo())
    frame.to_csv("r.csv", index=False)
    assert [stored(), stored(), stored("--set", "biases.passes=1"), stored("--set", "cold=score")] == [
        False,
        True,
        False,
        False,
    ]
    frame.assign(rating=6 - frame.rating).to_csv("r.csv", index=False)
    assert [stored(), stored()] == [False, True]
    monkeypatch.setitem(tarsbench.experiment.tasks.versions(), "source", "edited")
    assert [stored(), stored()] == [False, True]
    for path in Path("results/run/cells").glob("*.npz"):
        path.write_bytes(path.read_bytes()[:-30])
    assert not stored()


def test_ratings_with_no_time_run_cl_with_models_that_ignore_it():
    frame_of(demo()).drop(columns="time").to_csv("r.csv", index=False)
    flags = ["run", "--dataset", "r.csv", "--jobs", 0]
    assert cli(*flags, "--model", "pmf", "--model", "user-cf").returncode == 0
    assert "the model nhm needs time" in refusal(*flags, "--model", "nhm")
    assert "the protocol to needs time" in refusal(*flags, "--model", "pmf", "--protocol", "to")


def test_where_nothing_can_be_scored_the_run_says_why():
    done = cli("run", "--dataset", write("r.csv", "a,x,1\nb,y,2\nc,z,3\n"), "--model", "mean", "--jobs", 0)
    assert done.returncode == 1 and "nothing to score" in done.stdout
    assert "nan" not in (done.stdout + Path("results/run/results.csv").read_text()).lower()


def test_no_file_of_the_users_is_replaced():
    mine = write("here/results.csv", "user,item,rating\na,x,1\n")
    assert "would replace the input" in refusal("run", "--dataset", mine, "--model", "mean", "--out", "here")
    assert "was not written by a run" in refusal("run", *FLAGS, "--model", "mean", "--out", "here")
    assert mine.read_text().startswith("user")


@pytest.mark.parametrize("refits", [1, 4])
def test_a_grid_is_really_compared_under_few_refits(refits):
    gibbs = {"name": "drift-gibbs", "params": QUICK["drift-gibbs"], "grid": {"factors": [0, 2]}}
    pmf = {"name": "pmf", "params": {"biases": True}, "grid": {"learning_rate": [1e-9, 0.01]}}
    results = tarsbench.run(**SMALL, protocols="too", refits=refits, models=[pmf, gibbs], out="out")
    assert pd.read_csv("out/tuning.csv").validation_rmse.nunique() == 4
    assert json.loads(results.params[0])["learning_rate"] == 0.01
    assert 0 < results.nll[1] < 2


def test_a_batch_model_that_is_never_fitted_gets_no_figure():
    frame = frame_of(demo(300)).assign(time=[10**9] * 299 + [10**9 + 1])
    results = tarsbench.run(
        datasets=frame, protocols="too", ties="together", cold="score", models="pmf", jobs=0
    )
    assert "no refit comes before a scored rating" in results.status[0]


@pytest.mark.parametrize("protocol", ["to", "too"])
@pytest.mark.parametrize("model", ["pmf", GRID], ids=["batch", "tuned"])
def test_a_given_split_is_kept_in_time_order_too(protocol, model):
    frame = frame_of(demo()).sort_values("time", kind="stable")
    frame[:1000].to_csv("early.csv", index=False)
    frame[1000:].to_csv("late.csv", index=False)
    settings = {"protocols": protocol, "models": model, "cold": "score", "jobs": 0}
    tarsbench.run(datasets="early.csv", test_path="late.csv", **settings, out="out", predictions=True)
    assert (pd.read_csv("out/predictions.csv").time * 10**9).tolist() == frame.time[1000:].tolist()
    with pytest.raises(tarsbench.TarsbenchError, match="to follow the training ratings, and 1,000 of 1,000"):
        tarsbench.run(datasets="late.csv", test_path="early.csv", **settings)


@pytest.mark.parametrize("collection", [np.array, pd.Series, set, iter])
def test_any_collection_is_a_list(collection):
    model = {"name": "biases", "grid": {"passes": collection([1, 2])}}
    tarsbench.run(**SMALL, models=model, seeds=collection([3, 4]), out="out")
    tried = pd.read_csv("out/tuning.csv")
    assert tried.candidate.tolist() == ['{"passes": 1}', '{"passes": 2}'] * 2
    assert tried.seed.tolist() == [3, 3, 4, 4]


def test_a_model_that_loses_to_the_mean_is_pointed_out():
    done = cli("run", *FLAGS, "--model", "pmf", "--model", "biases", "--set", "pmf.regularization=0",
               "--set", "pmf.learning_rate=0.1")  # fmt: skip
    assert "pmf on demo: under to its RMSE is worse than that of the mean rating" in done.stderr
    assert table_of("results/run").note.isna().tolist() == [False, True]


def test_it_says_what_was_dropped_and_how_many_ratings_were_scored():
    frame = frame_of(demo(300))
    pd.concat([frame, frame[:7]]).to_csv("r.csv", index=False)
    done = cli("run", "--dataset", "r.csv", "--model", "mean", "--protocol", "to", "--jobs", 0)
    trained = cli("train", "--dataset", "r.csv", "--model", "mean", "--out", "m.model")
    account = tarsbench.load_dataset("r.csv").account
    assert "7 repeat" in account and f"r: {account}" in done.stderr and f"r: {account}" in trained.stderr
    caption = f"Test ratings scored: {len(plan_of(demo(300), 'to').scored)} of 60 in to on r ("
    files = [Path("results/run", name).read_text() for name in ("tables.md", "tables.tex", "report.html")]
    assert [text.count(caption) for text in (done.stdout, *files)] == [2] * 4


def test_comparisons_and_histories_follow_from_the_predictions():
    tarsbench.run(**SMALL, protocols="to", models=["mean", "biases"], out="out", predictions=True)
    rows = pd.read_csv("out/predictions.csv", dtype={"user": str, "item": str})
    rows["square"] = (rows.prediction - rows.rating) ** 2

    def gap(part):
        rmse = part.groupby("model").square.mean() ** 0.5
        return rmse["mean"] - rmse["biases"]

    counts = rows.user.value_counts()
    without = np.array([gap(rows[rows.user != user]) for user in counts.index])
    error = ((len(counts) - 1) / len(counts) * ((without - without.mean()) ** 2).sum()) ** 0.5
    weights = counts**2, (without - without.mean()) ** 2, counts
    fewest, observed, most = (w.sum() ** 2 / (w**2).sum() - 1 for w in weights)
    t = scipy.stats.t(np.clip(3 * observed, fewest, most), gap(rows), error)
    [found] = pd.read_csv("out/comparisons.csv").itertuples()
    assert (found.better, found.worse) == ("biases", "mean")
    assert (found.difference, found.low, found.high) == pytest.approx((gap(rows), *t.interval(0.95)))
    assert found.p == found.p_holm == pytest.approx(2 * t.cdf(0))

    train = frame_of(demo()).sort_values("time", kind="stable")[:1600]
    histories = pd.read_csv("out/histories.csv")
    for side in ("user", "item"):
        known = rows[side].map(train[side].value_counts())
        assert histories[histories.side == side].scored.sum() == len(rows)
        for group in histories[histories.side == side].itertuples():
            low, high = map(int, group.known_ratings.replace("+", "-9999").split("-"))
            squares = rows.square[(rows.model == group.model) & known.between(low, high)]
            assert (group.scored, group.rmse) == pytest.approx((len(squares), squares.mean() ** 0.5))
