"""NHM against PyTorch's cells and autograd, and against the paper's equations in plain NumPy."""

import copy
import math

import numba
import numpy as np
import pytest
import torch
from scipy.stats import binom
from support import demo, plan_of

from tarsbench import SequenceModel, create_model
from tarsbench.core.errors import ConfigError
from tarsbench.models.compiled.linalg import pad, padded_zeros
from tarsbench.models.nhm import network as nn
from tarsbench.models.nhm import training

STREAM = plan_of(demo(300), "too").ratings


def phi(net, cell_weights, head_weights, states, gaps):
    """The transition network from PyTorch's own cells. `states` are oldest first."""
    types, hidden, order = net.types, len(head_weights) - 1, len(states)
    inputs, bias, recurrent = (
        cell_weights[: types + 1].T,
        cell_weights[types + 1],
        cell_weights[types + 2 :].T,
    )
    h = c = torch.zeros(1, hidden, dtype=torch.float64)
    for x in torch.cat([states, gaps[:, None]], 1)[:, None]:
        if net.gru:
            own = np.r_[: 2 * hidden, 3 * hidden : 4 * hidden]
            last_bias = torch.cat([0 * bias[: 2 * hidden], bias[3 * hidden :]])
            h = torch.gru_cell(x, h, inputs[: 3 * hidden], recurrent[own], bias[: 3 * hidden], last_bias)
        else:
            h, c = torch.lstm_cell(x, (h, c), inputs, recurrent, bias, 0 * bias)
    logits = head_weights[0] + h[0] @ head_weights[1:]
    fresh, gates = logits[:types].softmax(0), logits[types : types + order + 1].softmax(0)
    return gates[:-1] @ states + gates[-1] * fresh if net.gated else fresh


def weights(net):
    return [torch.tensor(w[nn.WEIGHT], dtype=torch.float64, requires_grad=True) for w in (net.cell, net.head)]


@numba.njit
def example(net, trace, states, gaps, out, target, rate):
    for step in range(len(gaps)):
        nn.set_input(net, trace, step, states[step], gaps[step])
    nn.forward(out, net, trace)
    training.train(net, trace, out, target, rate, 0.01)


def random_example(rng, net, order):
    """Give `net` one example, and return its output, PyTorch's, and the loss."""
    states, gaps = rng.dirichlet(np.ones(net.types), order + 1), rng.random(order)
    out = padded_zeros(net.types)
    example(net, nn.new_trace(net, order), pad(states[1:]), gaps, out, pad(states[0]), 0.01)
    return out[: net.types], *map(torch.tensor, (states[1:], gaps, states[0]))


@pytest.mark.parametrize("gru", [False, True])
@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize(("types", "order", "hidden"), [(3, 1, 16), (10, 3, 16), (20, 5, 32)])
def test_gradients_match_autograd(gru, gated, types, order, hidden):
    rng = np.random.default_rng(0)
    net = nn.new_network(rng, types, order, hidden, gru, gated)
    net.head[nn.WEIGHT] = rng.normal(0, 1, net.head.shape[1:])
    out, states, gaps, target = random_example(rng, net, order)
    expected = phi(net, *(own := weights(net)), states, gaps)
    (-target @ expected.log()).backward()
    np.testing.assert_allclose(out, expected.detach(), atol=1e-5)
    for planes, tensor in zip((net.cell, net.head), own, strict=True):
        assert tensor.grad.abs().max() > 1e-3
        np.testing.assert_allclose(planes[nn.GRADIENT] * planes[nn.TRAINABLE], tensor.grad, atol=2e-5)


def test_training_is_adam():
    rng = np.random.default_rng(0)
    net = nn.new_network(rng, 4, 2, 16, False, True)
    net.head[nn.WEIGHT, :, :7] = rng.normal(0, 1, (17, 7))
    cell, head = weights(net)
    optimizer = torch.optim.Adam([cell, head], 0.01)
    for _ in range(3):
        optimizer.zero_grad()
        for _ in range(training.BATCH_SIZE):
            _, states, gaps, target = random_example(rng, net, 2)
            (-target @ phi(net, cell, head, states, gaps).log() / training.BATCH_SIZE).backward()
        (0.005 * (cell[:5].square().sum() + cell[6:].square().sum() + head[1:].square().sum())).backward()
        optimizer.step()
    np.testing.assert_allclose(net.head[nn.WEIGHT, :, :7], head.detach()[:, :7], atol=1e-3)
    assert np.quantile(np.abs(net.cell[nn.WEIGHT] - cell.detach().numpy()), 0.99) < 2e-4


def normalized(x):
    return x / x.sum()


@torch.no_grad()
def transition(net, states, times, now, order):
    """From the last `order` of `states`. Missing ones are uniform, one unit beyond the furthest."""
    missing = max(order - len(states), 0)
    gaps = [1 + (abs(now - times[0]) if len(times) else 0)] * missing + [abs(now - t) for t in times[-order:]]
    states = [np.full(net.types, 1 / net.types)] * missing + list(states[-order:])
    return phi(net, *weights(net), torch.tensor(np.array(states)), 0.2 * torch.tensor(np.log1p(gaps))).numpy()


def smooth(dynamics, times, evidence, order):
    """Algorithm 1."""
    alpha, beta, gamma = [], [], []
    for t, now in enumerate(times):
        alpha.append(normalized(transition(dynamics.phi, alpha, times[:t], now, order) * evidence[t]))
    for t in reversed(range(len(times))):
        psi = transition(dynamics.psi, beta, times[:t:-1], times[t], order) if beta else 1
        beta.append(normalized(psi * evidence[t]))
        gamma.insert(0, normalized(alpha[t] * psi))
    return gamma


def shaken_nhm(**params):
    """NHM whose networks are far from "nothing changes", and stay as they are."""
    model = create_model("nhm", learning_rate=0, user_types=3, item_types=4, order=2, **params)
    model.fit(STREAM[:0])
    for side in (model.users, model.items):
        for net in (side.dynamics.phi, side.dynamics.psi):
            net.head[nn.WEIGHT] = model.rng.normal(0, 1, net.head.shape[1:])
    return model


def emission(p, value):
    return binom.pmf(value - 1, 4, p)


def test_a_batch_iteration_follows_the_paper(monkeypatch):
    model = shaken_nhm(iterations=1, temper=1)
    p, ratings = model.p, STREAM[:150]
    monkeypatch.setattr(model, "_start", lambda: None)
    model.fit(ratings)
    minute, gammas = ratings.seconds // 60, [np.full((150, 3), 1 / 3), np.full((150, 4), 1 / 4)]
    tables = np.array([emission(p, value) for value in ratings.value])
    for k, (name, side) in enumerate([("user", model.users), ("item", model.items)]):
        messages = np.einsum("njk,nk->nj" if k == 0 else "njk,nj->nk", tables, gammas[1 - k])  # eq. 23, 24
        for owner in np.unique(index := getattr(ratings, name)):
            times = np.unique(minute[index == owner])
            points = [(index == owner) & (minute == time) for time in times]
            expected = smooth(side.dynamics, times, [messages[rows].prod(0) for rows in points], 2)
            np.testing.assert_allclose(model.types(name, owner)[1], expected, atol=1e-4)
            for rows, gamma in zip(points, expected, strict=True):
                gammas[k][rows] = gamma
    joint = np.einsum("nj,nk->njk", *gammas)
    above, below = np.tensordot(ratings.value - 1, joint, 1) + 80 * p, 4 * joint.sum(0) + 80  # eq. 25
    np.testing.assert_allclose(model.p, above / below, atol=1e-5)
    expected = 1 + 4 * (joint * model.p).sum((1, 2))  # eq. 31
    np.testing.assert_allclose(model.predict(ratings.queries).mean, expected, atol=1e-4)


def test_types_refuses_a_misspelt_side():
    with pytest.raises(ConfigError, match="did you mean 'user'"):
        shaken_nhm().types("users", 0)


@pytest.mark.parametrize("lag", [1, "all"])
def test_online_updating_follows_the_paper(lag):
    model = shaken_nhm(online_temper=1, p_weight=1e9, lag=lag)
    p, sides, chains, expected = model.p, copy.deepcopy([model.users, model.items]), {}, []
    ratings = STREAM[:120]
    for user, item, value, now in zip(
        ratings.user, ratings.item, ratings.value, ratings.seconds // 60, strict=True
    ):
        own = [chains.setdefault(key, ([], [], [])) for key in (("user", user), ("item", item))]
        for side, (times, evidence, gamma) in zip(sides, own, strict=True):
            if now not in times:
                gamma.append(transition(side.dynamics.phi, gamma, times, now, 2))  # eq. 29
                times.append(now)
                evidence.append(1)
        x, y = (gamma[-1] for _, _, gamma in own)
        expected.append([x @ emission(p, level) @ y for level in range(1, 6)])
        messages = emission(p, value) @ y, x @ emission(p, value)
        for side, (times, evidence, gamma), message in zip(sides, own, messages, strict=True):
            evidence[-1] = evidence[-1] * message
            gamma[-1] = normalized(gamma[-1] * message)
            if lag == "all":
                gamma[:] = smooth(side.dynamics, times, evidence, 2)
    np.testing.assert_allclose(model.stream(ratings, np.arange(120)).probabilities, expected, atol=2e-4)


def second_order(rng, length):
    """Each symbol is the exclusive or of the two before it, nine times in ten."""
    symbols = list(rng.integers(2, size=2))
    while len(symbols) < length:
        symbols.append(symbols[-1] ^ symbols[-2] ^ (rng.random() < 0.1))
    return symbols


def first_order_hmm(sequences, rng):
    """Baum-Welch with two states. Returns the probability of each next symbol."""
    move, emit = rng.dirichlet([2, 2], 2), rng.dirichlet([2, 2], 2)
    observed = np.array(sequences).T

    def filtered(observed):
        alpha = [np.full((observed.shape[1], 2), 0.5)]
        for symbols in observed:
            joint = alpha[-1] @ move * emit.T[symbols]
            alpha.append(joint / joint.sum(1, keepdims=True))
        return np.array(alpha)

    for _ in range(60):
        alpha, beta, moves, emits = filtered(observed), 1, 0, 0
        for t in reversed(range(len(observed))):
            pairs = alpha[t][:, :, None] * move * (emit.T[observed[t]] * beta)[:, None]
            pairs /= pairs.sum((1, 2), keepdims=True)
            moves, emits = moves + pairs.sum(0), emits + pairs.sum(1).T @ np.eye(2)[observed[t]]
            beta = (emit.T[observed[t]] * beta) @ move.T
            beta /= beta.sum(1, keepdims=True)
        move, emit = moves / moves.sum(1, keepdims=True), emits / emits.sum(1, keepdims=True)
    return lambda past: filtered(np.array([past]).T)[-1, 0] @ move @ emit


def test_the_sequence_model_beats_a_first_order_hmm():
    rng = np.random.default_rng(0)
    train, test = (
        [second_order(rng, length) for _ in range(count)] for length, count in ((100, 30), (12, 600))
    )
    model = SequenceModel(2, 2, order=2).fit(train)

    def log_loss(predict):
        return -np.mean([math.log(predict(symbols[:-1])[symbols[-1]]) for symbols in test])

    ours, theirs = log_loss(lambda past: model.predict(past)[0]), log_loss(first_order_hmm(train, rng))
    print(f"log loss {ours:.3f} against {theirs:.3f}")
    assert ours < 0.4 and theirs > 0.6  # the source's entropy is 0.325
    assert model.smooth(test[0]).argmax(1).tolist() == test[0]
    np.testing.assert_allclose(model.predict(test[0], steps=4).sum(1), 1, atol=1e-5)
