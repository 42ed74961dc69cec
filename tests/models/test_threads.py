"""Threads that share a model, or only a process, get what one thread would."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import QUICK, RATING_MODELS, demo

import tarsbench

RATINGS = demo(5000).renumbered()
NETWORKS = ["rrn", "cnn", "tcpr"]


@pytest.fixture(autouse=True)
def _threads_take_turns_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def fitted(name, **params):
    model = tarsbench.create_model(name, **QUICK.get(name, {}) | params)
    model.fit(RATINGS)
    return model


@pytest.mark.parametrize(
    ("name", "params"), [*((name, {}) for name in RATING_MODELS), ("twcf", {"memory_mib": 0})]
)
def test_threads_predict_as_one_does(name, params):
    model = fitted(name, **params)
    state, queries = model.state(), RATINGS.queries[:1000]
    batches = [replace(queries, user=np.full(len(queries), user)) for user in range(12)]
    expected = [model.predict(batch).mean for batch in batches]
    for _ in range(3):
        model.restore(state)  # so that the threads find no cache ready
        with ThreadPoolExecutor(4) as pool:
            found = [answer.mean for answer in pool.map(model.predict, batches)]
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_never_touches_pytorchs_global_generator(name):
    """Another thread draws from it all the while, and neither is disturbed."""

    def answers():
        return fitted(name, epochs=1).predict(RATINGS.queries).mean

    expected, drawn = answers(), []
    torch.manual_seed(0)
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(answers)
        while not found.done():
            drawn.append(torch.rand(1).item())
    np.testing.assert_allclose(found.result(), expected, atol=1e-4)
    torch.manual_seed(0)
    assert drawn == [torch.rand(1).item() for _ in drawn]
