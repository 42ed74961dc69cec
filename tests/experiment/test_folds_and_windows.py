"""kfold, rolling and a cut by date, against plain pandas."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, demo, frame_of, refusal

import tarsbench
from tarsbench.splits.registry import SPLITS

RATINGS = demo(1500)
FRAME = frame_of(RATINGS)
BY_TIME = FRAME.sort_values("time", kind="stable", ignore_index=True)
DATES = pd.to_datetime(BY_TIME.time)


def run(protocol, models="mean", **settings):
    return tarsbench.run(datasets="demo", size=1500, protocols=protocol, models=models, jobs=0, **settings)


def errors_of_the_mean(train, test):
    warm = test[test.user.isin(train.user) & test.item.isin(train.item)]
    return warm.rating - train.rating.mean()


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_kfold_pools_the_losses_of_the_parts_of_cls_permutation():
    shuffled = FRAME.iloc[np.random.default_rng(3).permutation(1500)]
    parts = [shuffled[1500 * k // 7 : 1500 * (k + 1) // 7] for k in range(7)]
    errors = [errors_of_the_mean(FRAME.drop(part.index), part) for part in parts]
    [row] = run({"name": "kfold", "folds": 7}, seeds=3, out="out").itertuples()
    assert (row.scored, row.rmse) == (sum(map(len, errors)), pytest.approx(rmse(pd.concat(errors))))
    assert pd.read_csv("out/windows.csv").rmse.tolist() == pytest.approx(list(map(rmse, errors)))


def test_the_last_of_five_folds_is_cl():
    metrics = ["rmse", "ndcg@10"]
    [_, cl] = run(["kfold", "cl"], "biases", metrics=metrics, out="out")[metrics].to_numpy()
    assert pd.read_csv("out/windows.csv")[metrics].iloc[-1].tolist() == pytest.approx(cl)


@pytest.mark.parametrize("by_date", [False, True])
def test_rolling_fits_on_all_before_a_cut_and_tests_up_to_the_next(by_date):
    days = [DATES[row].normalize() for row in (750, 1050, 1350)]
    rows = [*(DATES.searchsorted(days) if by_date else [750, 1050, 1350]), 1500]
    errors = [errors_of_the_mean(BY_TIME[: rows[k]], BY_TIME[rows[k] : rows[k + 1]]) for k in range(3)]
    cuts = [str(day.date()) for day in days] if by_date else [50, 70, 90]
    [row] = run("rolling", cuts=cuts, out="out").itertuples()
    assert (row.scored, row.rmse) == (sum(map(len, errors)), pytest.approx(rmse(pd.concat(errors))))
    windows = pd.read_csv("out/windows.csv", parse_dates=["first"])
    assert windows.rmse.tolist() == pytest.approx(list(map(rmse, errors)))
    assert windows["first"].dt.tz_localize(None).tolist() == DATES[rows[:3]].dt.floor("s").tolist()
    assert f"{row.scored} of {1500 - rows[0]}" in Path("out/tables.md").read_text()


@pytest.mark.parametrize(
    "protocol", [{"name": "to", "cut": "2021-06-02"}, {"name": "rolling", "cuts": "2021-06-02"}]
)
def test_rows_at_a_cuts_date_are_tested_in_the_datasets_zone(protocol):
    times = ["2021-06-01 23:59", "2021-06-02 00:00", "2021-06-02 08:00"]
    frame = pd.DataFrame({"user": 1, "item": 1, "rating": [1, 3, 5], "time": times})
    results = tarsbench.run(datasets=frame, protocols=protocol, models="mean", time_zone="Asia/Tokyo", jobs=0)
    assert (results.scored[0], results.mae[0]) == (2, 3)


@given(st.sets(st.integers(10, 95), min_size=1, max_size=4), st.sampled_from(["sequential", "together"]))
def test_windows_test_each_later_row_once_and_train_on_none_of_its_future(cuts, ties):
    events = tarsbench.load_dataset(FRAME.assign(time=FRAME.time // 10**15), time_unit="days").events
    split = SPLITS["rolling"](cuts=sorted(cuts), ties=ties)
    if objection := split.objection(events, None):
        assert ties == "together" and "no event between" in objection
        return
    plans = [part.plan(events) for part in split.parts()]
    assert [len(plan.events) for plan in plans] == [*(plan.score_from for plan in plans[1:]), len(events)]
    for plan in plans:
        gap = plan.events.time[plan.score_from :].min() - plan.events.time[: plan.score_from].max()
        assert gap > 0 if ties == "together" else gap >= 0


@pytest.mark.parametrize("protocol", ["kfold", "rolling"])
def test_each_part_is_tuned_on_its_own_training_rows(protocol):
    model = {"name": "biases", "grid": {"item_shrinkage": [1, 30]}}
    run(protocol, model, out="out")
    tuning, windows = pd.read_csv("out/tuning.csv"), pd.read_csv("out/windows.csv")
    assert tuning.groupby("window").winner.sum().to_dict() == dict.fromkeys(windows.window, 1)
    assert (
        cli("split", "--dataset=demo", "--set=size=1500", "--protocol", protocol, "--out=split").returncode
        == 0
    )
    for window, trials in tuning.groupby("window"):
        train, validation = (pd.read_csv(f"split/{window}/{name}.csv") for name in ("train", "validation"))
        assert train.tail(len(validation)).reset_index(drop=True).equals(validation)
        train[: -len(validation)].to_csv("fitted.csv", index=False)
        alone = {"path": "fitted.csv", "test_path": f"split/{window}/validation.csv", "scale": [1, 5]}
        fixed = {"name": "biases", "params": {"item_shrinkage": 1}}
        expected = tarsbench.run(datasets=alone, models=fixed, jobs=0).rmse[0]
        assert trials.validation_rmse.iloc[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--protocol to --set cut=1980-01-01", "no event before 1980-01-01.*the events run from"),
        ("--protocol to --set cut=2100-01-01", "no event from 2100"),
        ("--protocol to --set cut=70 --set train_percent=60", "a cut or train_percent, not both"),
        ("--protocol rolling --set cuts=[90,70]", "90% is after 70%"),
        ("--protocol rolling --set cuts=70,70", "no event between 70% and 70%"),
        ("--protocol rolling --set cuts=[0.7]", "expected a per cent"),
        ("--protocol kfold --set folds=1", "folds"),
        ("--protocol cl --set folds=3", "a setting of the protocol kfold"),
        ("--protocol loo --set train_percent=50", "train_percent: is a setting of the protocol cl or"),
    ],
)
def test_a_bad_setting_is_named(flags, message):
    assert pd.Series([refusal("run", "--dataset=demo", "--model=mean", *flags.split())]).str.contains(
        message
    )[0]


def test_a_report_merges_the_windows_of_two_runs_into_those_of_one():
    both = ["rmse", "ndcg@10"]
    for out, metrics in (("one", both[0]), ("two", both[1]), ("both", both)):
        results = run(["kfold", "rolling"], "biases", metrics=metrics, out=out)
    assert cli("report", "one", "two", "--out=merged").returncode == 0
    assert pd.read_csv("merged/windows.csv").equals(pd.read_csv("both/windows.csv"))
    assert results.over_time.scored.sum() == results.scored[1] and results.times.fit_seconds.gt(0).all()


def test_a_report_tests_a_default_metric_that_one_run_did_not_show():
    run("rolling", "mean", cuts=["2021-09-01", 90], out="one")
    run("rolling", "biases", cuts=["2021-09-01", 90], metrics="mae", out="two")
    assert cli("report", "one", "two", "--out=merged").returncode == 0
    assert pd.read_csv("merged/summary.csv").rmse_low.notna().all()
    assert "rmse" in set(pd.read_csv("merged/comparisons.csv").metric)
    assert "cuts: 2021-09-01 and 90" in Path("merged/tables.tex").read_text()


def test_a_report_refuses_one_metric_under_two_names():
    run("to", "popular", metrics="hit@5", out="one")
    run("to", "trending", metrics="hr@5", out="two")
    assert "name it alike" in refusal("report", "one", "two", "--out=merged")


class RecentItems:
    """Ranks the items of the last 50 training rows by id, so that each part lists other items."""

    def fit(self, events):
        ids = events.items.ids.astype(int)
        self.scores = np.where(np.isin(np.arange(events.n_items), events.item[-50:]), -ids, -np.inf)

    def score_items(self, requests):
        return np.tile(self.scores, (len(requests), 1))


@pytest.mark.parametrize("protocol", ["kfold", "rolling"])
def test_coverage_counts_the_items_listed_in_any_part(protocol):
    listed, catalogue = set(), set()
    for part in SPLITS[protocol]().parts():
        plan = part.plan(RATINGS)
        training = frame_of(plan.ratings[: plan.score_from])["item"].astype(int)
        listed.update(sorted(set(training[-50:]))[:5])
        catalogue.update(training)
    results = run(protocol, RecentItems, metrics="coverage@5", seen="include")
    assert len(listed) > 5
    assert results["coverage@5"][0] == pytest.approx(len(listed) / len(catalogue))
