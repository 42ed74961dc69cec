"""Networks are in evaluation mode when they score or validate, and in training mode when they learn."""

from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from support import demo
from torch import nn

import tarsbench
from tarsbench.core.requests import Histories
from tarsbench.models.networks import MovingAverage
from tarsbench.models.rrn.model import RRN
from tarsbench.models.sasrec.model import SASRec
from tarsbench.plugins import evaluation_mode

RATINGS = demo(500)


def record_modes(monkeypatch, cls, layer_name):
    """Return a set that receives (learning, training mode) for each call of a layer of its networks."""
    modes, create_network = set(), cls._new_network

    def create_recorded_network(*arguments):
        network = create_network(*arguments)
        getattr(network, layer_name).register_forward_hook(
            lambda layer, *_: modes.add((torch.is_grad_enabled(), layer.training))
        )
        return network

    monkeypatch.setattr(cls, "_new_network", create_recorded_network)
    return modes


def test_sasrec_uses_training_mode_only_to_learn(monkeypatch):
    model = SASRec(epochs=2)
    modes = record_modes(monkeypatch, SASRec, "norm")
    model.fit(RATINGS)
    model.score_items(Histories(RATINGS).requests(np.arange(3), None, RATINGS.items))
    assert modes == {(True, True), (False, False)}


def test_rrn_uses_training_mode_only_to_learn(monkeypatch):
    model = RRN(epochs=2)
    modes = record_modes(monkeypatch, RRN, "output")
    model.fit(RATINGS)
    model.predict(RATINGS.queries[:3])
    assert modes == {(True, True), (False, False)}


def test_moving_average_copies_buffers():
    network, average = nn.BatchNorm1d(1), nn.BatchNorm1d(1).requires_grad_(False)
    moving_average = MovingAverage(network, average, epochs=1)
    network(torch.tensor([[4.0], [6.0]]))
    moving_average.update(steps_per_epoch=1)
    assert average.running_mean == network.running_mean != 0


def apply_dropout(dropout, count):
    """Return 3 for each entry in evaluation mode, and 0 or 6 in training mode."""
    return dropout(torch.full((count,), 3.0)).numpy()


class DropoutModel:
    def fit(self, ratings):
        self.parts = {"layers": [nn.Dropout(0.5)]}
        self.frozen = nn.Dropout(0.5).eval()
        self.update_modes = []

    def update(self, ratings):
        self.update_modes.append((self.parts["layers"][0].training, self.frozen.training))
        self.parts["layers"][0] = nn.Dropout(0.5)

    def predict(self, queries):
        return apply_dropout(self.parts["layers"][0], len(queries))


class HelperRanker:
    def fit(self, events):
        self._helper = SimpleNamespace(per_user=[nn.Dropout(0.5) for _ in range(100)])

    def score_items(self, requests):
        return [apply_dropout(self._helper.per_user[-1], requests.n_items)] * len(requests)


class LazyModel:
    def fit(self, ratings):
        pass

    @cached_property
    def _dropout(self):
        return nn.Dropout(0.5)

    def predict(self, queries):
        return apply_dropout(self._dropout, len(queries))


class ModuleModel(nn.Module):
    def __init__(self):
        super().__init__()

    def fit(self, ratings):
        pass

    def predict(self, queries):
        return nn.functional.dropout(torch.full((len(queries),), 3.0), 0.5, self.training).numpy()


@pytest.mark.parametrize("cls", [DropoutModel, HelperRanker, LazyModel, ModuleModel])
def test_custom_model_scores_in_evaluation_mode(cls):
    model = tarsbench.create_model(cls)
    model.fit(RATINGS)
    if cls is HelperRanker:
        scores = model.score_items(Histories(RATINGS).requests(np.arange(3), None, RATINGS.items))
    else:
        scores = model.predict(RATINGS.queries).mean
    assert np.unique(scores).tolist() == [3]


def test_custom_model_modes_survive_update_and_load():
    tarsbench.train(tarsbench.load_dataset("demo", size=500), DropoutModel).save("dropout.model")
    recommender = tarsbench.load("dropout.model", DropoutModel)
    for user in ("first", "second"):
        rows = pd.DataFrame({"user": user, "item": RATINGS.items.ids[:5], "rating": 5})
        assert set(recommender.recommend(RATINGS.users.ids[0], by="rating").prediction) == {3}
        recommender.update(rows)
    assert recommender.model.update_modes == [(True, False)] * 2


def test_evaluation_mode_searches_large_container_once(monkeypatch):
    model = SimpleNamespace(histories={user: [user] for user in range(1000)}, dropout=nn.Dropout())
    mode = evaluation_mode.EvaluationMode(model)
    assert mode.call(lambda: model.dropout.training) is False
    visited, get_referents = [], evaluation_mode.gc.get_referents
    monkeypatch.setattr("gc.get_referents", lambda value: visited.append(value) or get_referents(value))
    assert mode.call(lambda: model.dropout.training) is False
    assert 0 < len(visited) < len(model.histories) / 4
