"""`train --tuned` gives a model the settings and the horizon that it was scored with."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, cli, demo, frame_of, refusal

import tarsbench
from tarsbench.core.files import read_archive, write_archive
from tarsbench.report import html

RATINGS = frame_of(demo(400)).sort_values("time", kind="stable", ignore_index=True)
RATINGS["time"] += RATINGS.index * 10**9  # no ties, so that every `ties` setting scores the same events


@pytest.fixture(autouse=True)
def _write_ratings(_in_own_folder, monkeypatch):
    monkeypatch.setattr(html, "KINDS", [])
    RATINGS.to_csv("r.csv", index=False)


def run_experiment(out, **config):
    return tarsbench.run(**{"datasets": "r.csv", "protocols": "to", "jobs": 0, "out": out} | config)


def train_tuned(*arguments):
    done = cli("train", "--out", "m.model", "--tuned", *arguments)
    assert done.returncode == 0, done.stderr
    return tarsbench.load("m.model")


def merge_runs(*directories):
    assert cli("report", *directories, "--out", "merged").returncode == 0


@pytest.mark.parametrize(("ties", "horizon"), [("sequential", "event"), ("together", "moment")])
def test_recommend_serves_the_list_that_the_protocol_scored(ties, horizon):
    protocol = {"name": "too", "ties": ties, "score_from": 99}
    run_experiment("run", protocols=protocol, models="trail", predictions=True)
    ranks = pd.read_csv("run/ranks.csv", dtype={"user": str, "item": str})
    scored = ranks.merge(RATINGS.reset_index(), on=["user", "item"], suffixes=("_scored", ""))
    assert len(scored) >= 3
    served, served_for_future = [], []
    for event in scored.itertuples(index=False):
        RATINGS[: event.index].to_csv("r.csv", index=False)
        model = train_tuned("run")
        request = {"user": event.user, "at": pd.Timestamp(event.time), "k": 1000}
        served.append(model.recommend(**request)["item"].tolist().index(event.item) + 1)
        served_for_future.append(
            model.recommend(**request, horizon="future")["item"].tolist().index(event.item) + 1
        )
    assert model.horizon == horizon
    assert served == scored["rank"].tolist()
    assert served_for_future != served


def test_recommend_horizon_flag_overrides_the_saved_default():
    model = tarsbench.train("r.csv", "trail")
    model.save("m.model")
    scores = {}
    for horizon in ("event", "moment", "future"):
        done = cli("recommend", "m.model", "--user", 1, "--horizon", horizon, "--json")
        scores[horizon] = tuple(row["prediction"] for row in json.loads(done.stdout))
        assert scores[horizon] == tuple(model.recommend(1, horizon=horizon).prediction)
    assert len(set(scores.values())) == 3
    assert tuple(model.recommend(1).prediction) == scores["future"]
    assert model.recommend(history=[1]).equals(model.recommend(history=[1], horizon="moment"))
    assert not model.recommend(history=[1]).equals(model.recommend(history=[1], horizon="future"))
    assert "unknown horizon 'gaps'" in refusal("recommend", "m.model", "--all", "--horizon", "gaps")


def test_train_saves_the_horizon_of_the_chosen_protocol():
    protocols = ["cl", "to", {"name": "loo", "label": "last", "ties": "sequential"}]
    run_experiment("run", protocols=protocols, models="popular")
    assert train_tuned("run").horizon == "future"
    assert train_tuned("run", "--protocol", "cl").horizon == "future"
    assert train_tuned("run", "--protocol", "last").horizon == "event"
    assert tarsbench.update("m.model", RATINGS[-1:].assign(item="new")).learned == 1
    assert tarsbench.load("m.model").horizon == "event"


@pytest.mark.parametrize("version", [1, 2])
def test_load_defaults_to_the_future_horizon(version):
    shutil.unpack_archive(ROOT / f"tests/stored/model-format-{version}.zip")
    assert tarsbench.load("biases.model").horizon == "future"


def downgrade_report(path, first_directory):
    """Rewrite a report as the release that did not store each cell's training settings wrote it."""
    header, arrays = read_archive(path)
    for _, conditions in header["conditions"]:
        conditions.pop("training", None)
    first_config = json.loads(Path(first_directory, "run.json").read_text())["config"]
    header["description"]["config"]["seen"] = first_config["seen"]
    write_archive(path, header, arrays)


def test_train_takes_per_model_settings_from_a_merged_report():
    shutil.copy("r.csv", "copy.csv")
    run_experiment(
        "rating", models="pmf", metrics="rmse", seeds=[3], datasets={"name": "r", "path": "copy.csv"}
    )
    run_experiment("ranking", models="repeat", seen="include", datasets={"name": "r", "path": "r.csv"})
    for order in (["rating", "ranking"], ["ranking", "rating"]):
        merge_runs(*order)
        assert json.loads(Path("merged/run.json").read_text())["config"]["seen"] == "include"
        for is_released_format in (False, True):
            if is_released_format:
                downgrade_report(Path("merged/results.npz"), order[0])
            assert train_tuned("merged", "--model", "repeat").seen == "include"
            model = train_tuned("merged", "--model", "pmf")
            assert model.seen == "exclude"
            assert model.predict(RATINGS).equals(train_tuned("rating").predict(RATINGS))
    merge_runs("rating", "ranking")
    Path("copy.csv").unlink()
    assert train_tuned("merged", "--model", "repeat").ref.name == "repeat"


def test_train_takes_a_label_from_the_chosen_protocol_of_a_merged_report():
    first = {"name": "repeat", "label": "best", "params": {"own_half_life": 5}}
    run_experiment("a", models=first, seen="include")
    run_experiment(
        "b", models={"name": "popular", "label": "best"}, protocols={"name": "too", "ties": "together"}
    )
    for order in ("ab", "ba"):
        merge_runs(*order)
        for protocol, expected in {
            "to": ("repeat", "include", "future"),
            "too": ("popular", "exclude", "moment"),
        }.items():
            model = train_tuned("merged", "--protocol", protocol)
            assert (model.ref.name, model.seen, model.horizon) == expected
        assert "choose one with --protocol" in refusal("train", "--tuned", "merged", "--out", "m.model")


@pytest.mark.parametrize("ties", [None, "together"])
def test_train_and_update_are_invariant_to_row_order_with_ties_together(ties):
    dated = RATINGS.assign(time=pd.to_datetime((19_000 + RATINGS.index // 100) * 86_400 * 10**9))
    predictions = []
    for key in ("item", "rating"):
        tarsbench.train(dated[:300].sort_values(key), "drift-filter", ties=ties).save("m.model")
        tarsbench.update("m.model", dated[300:].sort_values(key))
        predictions.append(tarsbench.load("m.model").predict(dated).prediction)
    assert predictions[0].equals(predictions[1]) == (ties == "together")


@pytest.mark.parametrize("archive", ["run-format-1.zip", "results-format-1.zip"])
def test_train_tuned_keeps_the_sequential_ties_of_a_stored_run(archive):
    shutil.unpack_archive(ROOT / "tests/stored" / archive)
    protocol = pd.read_csv("run/results.csv").protocol[0]
    assert train_tuned("run", "--model", "biases", "--protocol", protocol).ties == "sequential"


def test_train_tuned_takes_the_default_ties_of_a_run():
    run_experiment("run", models="biases")
    assert train_tuned("run").ties == "together"
    assert train_tuned("run", "--set", "ties=sequential").ties == "sequential"


def test_train_tuned_drops_the_signal_order_of_a_stored_run():
    run_experiment("run", models={"name": "trail", "params": {"without": "age"}})
    header, arrays = read_archive(Path("run/results.npz"))
    header["rows"][0]["params"]["without"].append("order")
    header["description"]["config"]["models"][0]["params"]["without"] = "age,order"
    write_archive(Path("run/results.npz"), header, arrays)
    assert train_tuned("run").params["without"] == ["age"]
