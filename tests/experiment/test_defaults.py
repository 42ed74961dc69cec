"""The default protocol and rule for ties, and settings that have no effect."""

import json
import logging
from pathlib import Path

import pandas as pd
import pytest
from support import demo, frame_of

import tarsbench
from tarsbench.core.errors import ConfigError

DEMO = {"name": "demo", "size": 300}


def write_datasets():
    frame = frame_of(demo(300))
    frame.to_csv("timed.csv", index=False)
    frame.drop(columns="time").to_csv("untimed.csv", index=False)
    return ["timed.csv", "untimed.csv", {"name": "fixed", "path": "timed.csv", "test_rows": 50}]


def read_ties(output_directory):
    records = json.loads(Path(output_directory, "run.json").read_text())["protocols"]
    return {(record["dataset"], record["protocol"]): record["ties"] for record in records}


def test_default_protocol_follows_each_dataset():
    results = tarsbench.run(datasets=write_datasets(), models="mean", jobs=0)
    assert dict(zip(results.dataset, results.protocol, strict=True)) == {
        "timed": "to",
        "untimed": "cl",
        "fixed": "cl",
    }
    assert set(results.status) == {"ok"}


def test_default_protocol_rejects_a_setting_that_it_lacks():
    write_datasets()
    with pytest.raises(ConfigError, match="cut: is a setting of the protocol to"):
        tarsbench.run(datasets="untimed.csv", models="mean", cut=50, jobs=0)


@pytest.mark.parametrize(("settings", "expected"), [({}, "sequential"), ({"ties": "together"}, "together")])
def test_ties_default_to_sequential_only_for_loo_on_a_named_dataset(settings, expected):
    datasets = [DEMO, write_datasets()[0]]
    tarsbench.run(datasets=datasets, protocols=["loo", "too"], models="mean", jobs=0, out="out", **settings)
    assert read_ties("out") == {
        ("demo", "loo"): expected,
        ("demo", "too"): "together",
        ("timed", "loo"): "together",
        ("timed", "too"): "together",
    }


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"protocols": {"name": "too", "train_percent": 50}}, "train_percent"),
        ({"protocols": "too", "train_percent": 50}, "train_percent"),
        *(({"protocols": {"name": name, "refits": 5}}, "refits") for name in ("cl", "to", "loo", "rolling")),
        *(({"protocols": {"name": name, "ties": "together"}}, "ties") for name in ("cl", "kfold")),
        ({"models": {"name": "mean", "by": "interest"}}, "by=interest"),
        ({"protocols": "too", "models": {"name": "biases", "refits": 5}}, "refits=5"),
    ],
)
def test_run_rejects_a_setting_without_effect(settings, key):
    with pytest.raises(ConfigError, match=key):
        tarsbench.run(**{"datasets": DEMO, "models": "mean", "jobs": 0} | settings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"protocols": "to", "refits": 5}, "`refits` has no effect under to"),
        ({"protocols": "cl", "ties": "together"}, "`ties` has no effect under cl"),
        ({"protocols": {"name": "to", "ties": "together"}, "ties": "sequential"}, "`ties` has no effect"),
        ({"protocols": ["to", "too"], "train_percent": 50}, "`train_percent` has no effect under too."),
        ({"protocols": "too", "refits": 5}, "`refits` has no effect under too"),
        ({"models": {"name": "pmf", "refits": 5}}, "`refits` of pmf has no effect"),
        ({"models": {"name": "mean", "in_blocks": True}}, "`in_blocks` of mean has no effect"),
        ({"datasets": {**DEMO, "test_rows": 50}, "train_percent": 50}, "`train_percent` has no effect"),
        ({"published": {"demo": {"cl": {"mean": {"rmse": 1}}}}}, "`published` has no effect under cl"),
        ({"models": "repeat"}, "set seen=include"),
    ],
)
def test_run_reports_a_shared_setting_without_effect(settings, expected, caplog):
    caplog.set_level(logging.INFO, "tarsbench")
    tarsbench.run(**{"datasets": DEMO, "models": "mean", "jobs": 0} | settings)
    assert expected in caplog.text


def test_run_is_silent_about_effective_settings(caplog):
    caplog.set_level(logging.INFO, "tarsbench")
    settings = {"protocols": "too", "refits": 2, "ties": "sequential", "seen": "include"}
    tarsbench.run(datasets=DEMO, models=["repeat", "item-knn"], jobs=0, **settings)
    assert "no effect" not in caplog.text
    assert "seen=" not in caplog.text


def test_caption_counts_each_reason_for_exclusion():
    training = [(user, item, 3) for user in "abcd" for item in "xy"] + [("e", "z", 3)]
    cold = [("new", "x", 5), ("a", "new", 5), ("newer", "y", 5)]
    rated_low = [("a", "z", 1), ("b", "z", 2)]
    rows = [*training, *cold, *rated_low, ("c", "x", 5), ("c", "z", 5), ("d", "z", 4)]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    frame["time"] = pd.date_range("2021-01-01", periods=len(rows))
    protocols = [
        {"name": "to", "cut": "2021-01-10"},
        {"name": "too", "score_from": "2021-01-10", "sample": 4},
    ]
    metrics = ["ndcg@10", "rmse"]
    tarsbench.run(
        datasets=frame, protocols=protocols, models="mean", metrics=metrics, liked=4, jobs=0, out="out"
    )
    page = Path("out/report.html").read_text()
    cold_count = "excluded: 3 with a new user or item under cold: skip"
    assert f"{cold_count}, 2 rated below liked, 1 repeated under seen: exclude)" in page
    assert "2 of 8 in to" in page
    assert f"{cold_count}, 1 outside the sample)" in page
