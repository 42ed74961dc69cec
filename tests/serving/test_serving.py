import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import QUICK, RATING_MODELS, cli, demo, frame_of, refusal, write

import tarsbench
from tarsbench.core import files

FRAME = frame_of(demo(600)).sort_values("time", kind="stable")
QUERIES = pd.concat([FRAME[::20], FRAME[:1].assign(user="new"), FRAME[:1].assign(item="new")])
TRAIN = ["train", "--dataset", "demo", "--set", "size=600", "--out", "m.model", "--model"]


def trained(name):
    return tarsbench.train(tarsbench.load_dataset("demo", size=600), name, **QUICK.get(name, {}))


def test_every_model_predicts_exactly_as_before_in_a_new_process():
    QUERIES.to_csv("q.csv", index=False)
    before = {}
    for name in RATING_MODELS:
        (model := trained(name)).save(name)
        before[name] = model.predict(QUERIES).prediction.tolist()
    code = "import json, sys, tarsbench; print(json.dumps({name: "
    code += "tarsbench.load(name).predict('q.csv').prediction.tolist() for name in sys.argv[1:]}))"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code, *RATING_MODELS])) == before


@pytest.mark.parametrize("name", RATING_MODELS)
def test_recommends_the_best_unrated_items(name):
    model, rated = trained(name), set(FRAME.item[FRAME.user == "3"])
    unrated = pd.DataFrame({"user": "3", "item": sorted(set(FRAME.item) - rated), "time": "2021-03-13"})
    top = model.recommend(3, "2021-03-13", k=5, by="rating")
    assert rated and rated.isdisjoint(model.recommend(3, k=1000).item)
    assert top.prediction.tolist() == pytest.approx(
        model.predict(unrated).prediction.nlargest(5).tolist(), abs=1e-5
    )
    assert top.title.str.startswith("The ").all() and (top.genres != "").all()


@pytest.mark.parametrize("name", RATING_MODELS)
def test_an_online_model_goes_on_learning(name):
    kept = tarsbench.train(FRAME[:300], name, **QUICK.get(name, {}))
    kept.save("m.model")
    loaded, before = tarsbench.load("m.model"), kept.predict(QUERIES)
    if not hasattr(kept.model, "update"):
        with pytest.raises(tarsbench.TarsbenchError, match="batch only"):
            loaded.update(FRAME[300:])
        return
    for model in (kept, loaded):
        model.update(FRAME[300:])
    assert loaded.predict(QUERIES).equals(kept.predict(QUERIES)) and not kept.predict(QUERIES).equals(before)
    last = FRAME.iloc[-1]
    assert last["item"] not in set(loaded.recommend(last.user, k=1000).item)


def test_the_commands():
    assert cli(*TRAIN, "biases").returncode == 0
    answers = pd.read_csv(
        io.StringIO(cli("predict", "m.model", write("q.csv", "item;user\n1;2\n=1+1;2\n")).stdout)
    )
    assert answers.item.tolist() == ["1", "'=1+1"] and answers.prediction.between(1, 5).all()
    top = json.loads(cli("recommend", "m.model", "--user", 2, "-k", 3, "--json").stdout)
    assert [row["rank"] for row in top] == [1, 2, 3]
    stranger = cli("recommend", "m.model", "--user", "nobody")
    assert "'nobody' is unknown" in stranger.stderr and len(stranger.stdout.splitlines()) == 11
    assert "expected a date" in refusal("recommend", "m.model", "--user", 2, "--at", "03/04/2021")


def test_train_replaces_nothing_but_a_saved_model():
    write("m.model", "my ratings")
    assert "is not a saved model" in refusal(*TRAIN, "mean")


def test_a_damaged_or_foreign_file_gets_a_clear_error(monkeypatch):
    trained("biases").save("m.model")
    whole, (header, arrays) = Path("m.model").read_bytes(), files.read_archive(Path("m.model"))
    np.savez("foreign.npz", x=np.array([print], object))
    files.write_archive(Path("future"), header | {"version": 99}, arrays)
    files.write_archive(Path("hollow"), header, {})
    flipped = whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]
    for path in (
        write("cut", whole[:-100]),
        write("flipped", flipped),
        write("empty", ""),
        "foreign.npz",
        "hollow",
    ):
        assert "damaged" in refusal("recommend", path, "--user", 1)
    assert "newer tarsbench" in refusal("recommend", "future", "--user", 1)
    monkeypatch.setattr(files, "MAX_UNPACKED", 1000)
    assert "unpacks to more than" in refusal("recommend", "m.model", "--user", 1)


def test_loading_runs_no_code_that_the_file_names():
    source = "open('ran', 'w').close()\nclass M:\n    def fit(self, r): self.mean = r.value.mean()\n"
    write("m.py", source + "    def predict(self, q): return [self.mean] * len(q)\n")
    assert cli(*TRAIN, "m.py:M").returncode == 0
    Path("ran").unlink()
    write("m.py", Path("m.py").read_text() + "\n")  # so that this process would have to import it again
    assert "only if you name it" in refusal("recommend", "m.model", "--user", 1)
    assert not Path("ran").exists()
    assert (
        f"{FRAME.rating.mean():.3f}" in cli("recommend", "m.model", "--user", 1, "--model", "m.py:M").stdout
    )


def test_save_replaces_nothing_but_a_saved_model():
    model = trained("mean")
    files.write_archive(Path("other.zip"), {"format": "another program's"}, {})
    for path in (write("precious.csv", "my ratings"), Path("other.zip")):
        before = path.read_bytes()
        with pytest.raises(tarsbench.TarsbenchError, match="is not a saved model"):
            model.save(path)
        assert path.read_bytes() == before
    for _ in range(2):
        model.save("m.model")


def test_several_users_get_a_list_each():
    (model := trained("biases")).save("m.model")
    expected = [model.recommend(user, k=2).assign(user=user) for user in ("2", "1")]
    for users in ([2, 1], np.array([2.0, 1.0]), pd.Series(["2", "1"]), ("2", 1.0)):
        found = model.recommend(users, k=2)
        assert found.to_dict("records") == pd.concat(expected).to_dict("records")
    shown = cli("recommend", "m.model", "--user", 2, "--user", 1, "-k", 2, "--json")
    assert json.loads(shown.stdout) == found.to_dict("records")
    assert model.recommend(1.0).equals(model.recommend("1")) and not model.knows("1.0")
    assert "--model is given 2 times" in refusal(*TRAIN, "mean", "--model", "biases")


def test_a_date_has_one_zone_in_predict_and_recommend():
    model = tarsbench.train("demo", "tcpr", epochs=1, time_zone="America/Los_Angeles")
    top = model.recommend(1, "2021-03-13")  # a Saturday, whose start in UTC is on Friday there
    asked = model.predict(top.assign(user=1, time="2021-03-13"))
    assert asked.time[0] == pd.Timestamp("2021-03-13T08:00Z")
    np.testing.assert_allclose(asked.prediction, top.prediction, atol=1e-6)


def test_saving_again_keeps_a_files_link_and_permissions():
    trained("mean").save("real.model")
    Path("real.model").chmod(0o600)
    Path("link.model").symlink_to("real.model")
    trained("biases").save("link.model")
    assert Path("real.model").stat().st_mode & 0o777 == 0o600
    assert repr(tarsbench.load("real.model").model) == "Biases()"
