"""Files that a release saved open in every later one. Never remake those in tests/stored."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import RANKERS, ROOT, demo, frame_of

import tarsbench
from tarsbench.core.files import read_archive, write_archive
from tarsbench.core.state import export_state

STORED = ROOT / "tests/stored"
# What the first release answered: user 3's top five and, after learning `later`, the predictions of that.
ANSWERS = json.loads((STORED / "model-format-1-answers.json").read_text())
LATER = pd.DataFrame(ANSWERS.pop("later"))


@pytest.fixture(params=[1, 2], ids="format {}".format)
def _unpacked(request):
    """Each model, trained on 100 ratings of `demo`, and what it predicted."""
    shutil.unpack_archive(STORED / f"model-format-{request.param}.zip")


@pytest.mark.usefixtures("_unpacked")
@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_predicts_recommends_and_learns_as_it_did(name, saved_again):
    if saved_again:
        tarsbench.load(f"{name}.model").save(f"{name}.model")
    model, expected = tarsbench.load(f"{name}.model"), ANSWERS[name]
    found = model.predict("predictions.csv").prediction
    np.testing.assert_allclose(found, pd.read_csv("predictions.csv")[name], atol=1e-4)
    top = model.recommend("3", k=5, by="rating")
    assert top.item.tolist() == expected["items"]
    np.testing.assert_allclose(top.prediction, expected["predictions"], atol=1e-4)
    assert len(model.recommend("3", k=5)) == 5
    if "updated" in expected:
        assert model.update(LATER) == (6, 0)
        np.testing.assert_allclose(model.predict(LATER).prediction, expected["updated"], atol=1e-4)
        assert model.update(pd.concat([frame_of(demo(100)).eval("time = time // 10**9"), LATER])) == (0, 106)


def test_in_format_1_a_known_pair_up_to_the_last_time_counts_as_learned():
    shutil.unpack_archive(STORED / "model-format-1.zip")
    model, frame = tarsbench.load("biases.model"), frame_of(demo(100))
    assert model.update(frame.assign(rating=6 - frame.rating)) == (0, 100)
    assert model.update(frame[:3].assign(item=["a", "b", "c"])) == (3, 0)
    assert model.update(frame[:3].assign(time=frame.time.max() + 1)) == (3, 0)


@pytest.mark.parametrize("name", [*RANKERS, "drift"])
def test_a_stored_model_that_format_1_lacked_lists_as_it_did(name):
    shutil.unpack_archive(STORED / "model-format-2.zip")
    expected = json.loads(Path("lists.json").read_text())[name]
    top = tarsbench.load(f"{name}.model").recommend("3", k=5)
    assert top.item.tolist() == expected["items"]
    np.testing.assert_allclose(top.prediction, expected["scores"], rtol=1e-3)


def test_stored_trail_loads_without_the_signal_order_and_updates():
    shutil.unpack_archive(STORED / "model-format-2.zip")
    header, arrays = read_archive(Path("trail.model"))
    assert '"order"' in json.dumps(header["state"])
    header["params"] = export_state(tarsbench.load("trail.model").params | {"without": ("order",)}).tree
    write_archive(Path("trail.model"), header, arrays)
    assert tarsbench.update("trail.model", LATER) == (6, 0)
    loaded = tarsbench.load("trail.model")
    migrated, retrained = loaded.model, tarsbench.train(LATER, "trail", **loaded.params).model
    assert migrated.signals == retrained.signals
    assert [layer.shape for layer in migrated.weights] == [layer.shape for layer in retrained.weights]
    assert [part.shape for part in migrated.questions] == [part.shape for part in retrained.questions]
