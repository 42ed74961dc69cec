"""RRN and the towers against the plain way of writing them."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import demo, frame_of, plan_of
from torch import nn

import tarsbench
from tarsbench.models.towers.features import time_context
from tarsbench.models.towers.network import TextCNN

STREAM = plan_of(demo(800), "too").ratings
TRAIN = STREAM[:700]


@torch.no_grad()
def rrn_vector(side, mean, owners, others, owner, seconds):
    """A dense input for each earlier step, through `nn.LSTM`."""
    w, steps = {name: torch.tensor(array) for name, array in side.weights.items()}, side.steps
    lstm = nn.LSTM(40, 40)
    lstm.load_state_dict({f"{name[5:]}_l0": value for name, value in w.items() if name.startswith("cell.")})
    step = (TRAIN.seconds - steps.origin) // steps.length
    now = min((seconds - steps.origin) // steps.length, steps.last + 1)
    sequence, inputs = [*np.unique(step[(owners == owner) & (step < now)]), now], []
    for last, this in zip([None, *sequence], sequence, strict=False):
        rated, rows = torch.zeros(len(w["ratings"])), (owners == owner) & (step == last)
        rated[others[rows]] = torch.tensor((TRAIN.stars[rows] - mean) / max(rows.sum(), 1) ** 0.5).float()
        times = [2 * time / (steps.last + 1) - 1 for time in (this, this if last is None else last)]
        clock = torch.tensor([last is None, *times], dtype=torch.float32)
        inputs.append(rated @ w["ratings"] + w["clock.weight"] @ clock + w["clock.bias"])
    dynamic = w["output.weight"] @ lstm(torch.stack(inputs))[0][-1] + w["output.bias"]
    return np.r_[dynamic, side.stationary[min(owner, len(side.stationary) - 1)]]


def test_rrn_is_two_lstms_over_earlier_steps():
    model = tarsbench.create_model("rrn", epochs=4, validation=0, learning_rate=0.02)
    model.fit(TRAIN)
    queries, (users, items) = STREAM.queries[::13], model.sides
    expected = [
        rrn_vector(users, model.mean, TRAIN.user, TRAIN.item, user, seconds)
        @ rrn_vector(items, model.mean, TRAIN.item, TRAIN.user, item, seconds)
        for user, item, seconds in zip(queries.user, queries.item, queries.seconds, strict=True)
    ]
    np.testing.assert_allclose(model.predict(queries).mean, 3 + model.mean + np.array(expected), atol=1e-4)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_title_network_is_conv1d_and_max_pooling(stride):
    torch.manual_seed(0)
    network, titles = TextCNN(30, (2, 3, 5), 4, stride, 0.5).eval(), [[], [7], [3, 9, 4], list(range(1, 16))]
    found = network(torch.tensor([title + [0] * (15 - len(title)) for title in titles]))
    assert not found[0].any()
    for title, row in zip(titles[1:], found[1:], strict=True):
        pooled = []
        for width, layer in zip(network.windows, network.kernels, strict=True):
            words = network.embedding(torch.tensor(title + [0] * (width - 1))).T
            weight = layer.weight.view(4, width, -1).transpose(1, 2)
            pooled.append(nn.functional.conv1d(words, weight, layer.bias, stride).relu().amax(1))
        torch.testing.assert_close(row, torch.cat(pooled))


@torch.no_grad()
def plain_towers(model, ratings):
    """Both towers, run for every rating."""
    weekend, outputs = torch.tensor(pd.to_datetime(ratings.time).day_of_week >= 5).long(), []
    for tower, attributes, index in zip(
        model._towers, model.attributes, (ratings.user, ratings.item), strict=True
    ):
        outputs.append(
            tower(torch.tensor(index + 1), [torch.tensor(a.rows[index]) for a in attributes], weekend)
        )
    return 3 + model.mean + (outputs[0] * outputs[1]).sum(1).numpy()


def test_towers_run_once_for_each_user_equal_the_plain_loop():
    # With a rate near 0, the loss of the training loop is that of the weights that it leaves.
    model = tarsbench.create_model(
        "tcpr", epochs=1, learning_rate=1e-9, validation=0, dropout=0, id_dropout=0
    )
    [loss] = model.epochs(TRAIN)
    expected = plain_towers(model, TRAIN)
    np.testing.assert_allclose(model.predict(TRAIN.queries).mean, expected, atol=1e-5)
    assert loss == pytest.approx(np.mean((expected - TRAIN.value) ** 2), abs=1e-5)


def test_only_tcpr_learns_a_weekend_effect():
    frame = frame_of(demo(4000))
    frame["rating"] = np.where(pd.to_datetime(frame.time).dt.day_of_week >= 5, 5, 2)
    models = [{"name": name, "params": {"batch_size": 256, "epochs": 8}} for name in ("tcpr", "cnn")]
    results = tarsbench.run(datasets=frame, models=models, jobs=0)
    assert results.rmse[0] < 0.3 and results.rmse[1] > 0.8
    assert "ids alone" in results.note[0]


@pytest.mark.parametrize(
    ("kind", "zone", "expected"),
    [("weekend", "UTC", 0), ("weekend", "Asia/Tokyo", 1), ("day-of-week", "UTC", 4),
     ("part-of-day", "UTC", 3), ("part-of-day", "America/Los_Angeles", 2)],
)  # fmt: skip
def test_the_context_is_in_the_stated_zone(kind, zone, expected):
    friday_night = np.array([pd.Timestamp("2021-03-12T22:00Z").value])
    assert time_context(friday_night, kind, zone) == [expected]


@pytest.mark.parametrize("name", ["rrn", "tcpr"])
def test_fitting_leaves_the_callers_generator_alone(name):
    before = torch.get_rng_state()
    tarsbench.create_model(name, epochs=1).fit(TRAIN)
    assert torch.equal(before, torch.get_rng_state())
