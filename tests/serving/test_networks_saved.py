"""A user's PyTorch model is saved and restored, and what cannot be is found before training."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import cli, write

import tarsbench
from tarsbench.core.state import State, export_state, import_state
from tarsbench.testing import check_model

LAYERS = """
import torch
class Scale(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.register_buffer("by", torch.rand(size))
    def forward(self, x):
        return x * self.by
"""
MODEL = """
import copy, torch
from torch import nn
import layers

class Net(nn.Module):
    def __init__(self, n_items):
        super().__init__()
        self.items = nn.Embedding(n_items + 1, 4)
        self.out = nn.Linear(4, n_items + 1)
        self.out.weight = self.items.weight
        self.gru = nn.GRU(4, 4)
        self.attend = nn.TransformerEncoderLayer(4, 1, 8, activation="gelu")
        self.rest = nn.Sequential(layers.Scale(4), nn.BatchNorm1d(4), nn.Dropout(0.5))
    def forward(self, rows):
        x = self.items(torch.tensor(rows.item).clamp(max=self.items.num_embeddings - 1))
        return 3 + self.out(self.rest(self.attend(self.gru(x[None])[0])[0])).mean(1)

class M:
    in_blocks = True
    def fit(self, ratings):
        open("fits", "a").write(f"{len(ratings)} ")
        self.device = torch.device("cpu")
        self.parts = {"nets": [Net(ratings.n_items)]}
        self.net = self.parts["nets"][0]
        self.optimiser = torch.optim.Adam(self.net.parameters(), 0.1)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimiser, 1, 0.5)
        self.update(ratings)
        self.best = copy.deepcopy(self.net.state_dict())
        # more
    def update(self, ratings):
        self.net.train()
        for _ in range(2):
            self.optimiser.zero_grad()
            self.loss = (self.net(ratings) - torch.tensor(ratings.value)).square().mean()
            self.loss.backward()
            self.optimiser.step()
            self.schedule.step()
        self.net.eval()
    def predict(self, queries):
        return self.parts["nets"][0](queries).detach().numpy()
"""
TRAIN = ["train", "--dataset", "demo", "--set", "size=700", "--model", "m.py:M", "--out", "m.model"]


def write_model(more=""):
    write("layers.py", LAYERS)
    write("m.py", MODEL.replace("# more", more))


def rewrite_header(old, new):
    with zipfile.ZipFile("m.model") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in members["header.json"]
    members["header.json"] = members["header.json"].replace(old.encode(), new.encode())
    with zipfile.ZipFile("m.model", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_restored_network_predicts_and_goes_on_learning_as_the_original():
    write_model()
    original = tarsbench.train(tarsbench.load_dataset("demo", size=700), "m.py:M")
    original.save("m.model")
    restored = tarsbench.load("m.model", "m.py:M")
    assert restored.model.net.out.weight is restored.model.net.items.weight
    later = pd.DataFrame({"user": "new", "item": original.known.items.ids[:20], "rating": 5})
    answers = []
    for recommender in (original, restored):
        before = recommender.predict(later).prediction
        with recommender.ref.running():
            torch.manual_seed(0)  # for the dropout
            recommender.update(later)
        answers.append([before.tolist(), recommender.predict(later).prediction.tolist()])
    assert answers[0] == answers[1] and answers[0][0] != answers[0][1]


def test_it_passes_the_contract_though_it_draws_from_the_global_generator():
    write_model()
    assert {verdict.status for verdict in check_model("m.py:M") if "stream" not in verdict.rule} == {"ok"}


def test_tensors_keep_their_kind_and_their_shared_memory():
    weight = torch.nn.Parameter(torch.tensor([[0.0, 1.5], [2.0, 0.0]]))
    generator = torch.Generator().manual_seed(3)
    data = weight.detach()
    tensors = [weight, data, data.T, data.bfloat16(), data > 0, data[0, 1], data[:0], data.to_sparse()]
    tensors.append(data.clone().requires_grad_())
    state = export_state([tensors, generator, torch.half, weight.shape, torch.relu], owner=object)
    copies, generator_copy, *rest = import_state(
        State(json.loads(json.dumps(state.tree)), state.arrays), owner=object
    )
    for tensor, copy in zip(tensors, copies, strict=True):
        torch.testing.assert_close(copy, tensor, rtol=0, atol=0)
        assert (type(copy), copy.requires_grad) == (type(tensor), tensor.requires_grad)
    assert copies[0].data_ptr() == copies[1].data_ptr() != weight.data_ptr()
    assert torch.rand(1, generator=generator) == torch.rand(1, generator=generator_copy)
    assert rest == [torch.half, (2, 2), torch.relu]


def test_a_file_from_a_gpu_opens_on_any_machine():
    write_model()
    assert cli(*TRAIN).returncode == 0
    expected = tarsbench.load("m.model", "m.py:M").recommend("1").prediction
    rewrite_header('"cpu"', '"cuda:7"')
    if not torch.cuda.is_available():
        loaded = tarsbench.load("m.model", "m.py:M")
        assert loaded.model.device.type == "cpu" and np.array_equal(
            loaded.recommend("1").prediction, expected
        )


@pytest.mark.parametrize("name", ["other.Scale", "pathlib.Path", "torch.fx.graph_module.GraphModule"])
def test_a_file_can_name_only_the_models_own_networks(name):
    write_model()
    write("other.py", LAYERS + "open('imported', 'w')")
    assert cli(*TRAIN).returncode == 0
    rewrite_header("layers.Scale", name)
    with pytest.raises(tarsbench.TarsbenchError, match="has no such network"):
        tarsbench.load("m.model", "m.py:M")
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("statement", "attribute"),
    [
        ("self.net.rest[0].squash = lambda x: x", "parts.nets.rest.0.squash"),
        ("self.loader = torch.utils.data.DataLoader([1])", "loader"),
        ("self.local = type('Local', (nn.Module,), {})()", "local"),
        ("self.net.register_forward_hook(lambda *_: None)", "parts.nets._forward_hooks"),
    ],
)
def test_what_cannot_be_saved_is_named_before_training(statement, attribute):
    write_model(statement)
    done = cli(*TRAIN)
    assert done.returncode == 1 and f"cannot save the attribute '{attribute}'" in done.stderr
    assert Path("fits").read_text() == "500 " and not Path("m.model").exists()


def test_python_is_warned_and_gets_its_model(caplog):
    write_model("self.squash = lambda x: x")
    assert len(tarsbench.train(tarsbench.load_dataset("demo", size=700), "m.py:M").recommend("1")) == 10
    assert "`save` will fail: cannot save the attribute 'squash'" in caplog.text


def test_a_model_that_needs_more_rows_than_the_trial_has_is_trained():
    write_model("assert len(ratings) > 600")
    assert cli(*TRAIN).returncode == 0 and Path("fits").read_text() == "500 700 "


def test_a_model_without_pytorch_does_not_import_it():
    code = """
import collections, sys, tarsbench
class M:
    def fit(self, ratings, validation):
        self.counts = collections.defaultdict(int, {1: 2})
    def predict(self, queries):
        return [self.counts[1]] * len(queries)
tarsbench.train("demo", M).save("m.model")
assert tarsbench.load("m.model", M).model.counts[5] == 0
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
