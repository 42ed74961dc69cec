"""Trail: its signals against plain Python, its gradients against autograd, and what it can learn."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import demo, frame_of, plan_of

import tarsbench
from tarsbench.core.errors import ConfigError
from tarsbench.core.interactions import Entities, Interactions
from tarsbench.core.requests import Histories
from tarsbench.core.threads import limited_threads
from tarsbench.core.units import DAY, HOUR, SECOND
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.rank import Rank
from tarsbench.evaluation.walk import walk
from tarsbench.models.attributes import tags
from tarsbench.models.compiled.linalg import pad
from tarsbench.models.trail import model as trail
from tarsbench.models.trail import network
from tarsbench.models.trail.model import Trail
from tarsbench.models.trail.practice import EVENT, LARGE_CATALOGUE
from tarsbench.models.trail.request import HISTORY_LIMIT, LATEST
from tarsbench.models.trail.scoring import catalogue_of
from tarsbench.models.trail.signals import SIGNALS

ROUGH_LOG = 0.021  # the most by which `to_log` is off
RNG = np.random.default_rng(0)


def events_of(user, item, time, **attributes):
    user, item = np.asarray(user), np.asarray(item)
    users = Entities(np.arange(user.max() + 1).astype(str))
    items = Entities(np.arange(item.max() + 1).astype(str), attributes)
    return Interactions(user, item, time, users, items)


def fitted(events, seen="include", **params):
    model = Trail(0, **params)
    model.seen = seen
    model.fit(events)
    return model


def requests_of(events, users, time=None, items=None, horizon="event"):
    times = None if time is None else np.full(len(users), time)
    return Histories(events).requests(np.array(users), times, items or events.items, horizon=horizon)


def mean_rank(events, protocol="too", seen="include", rules=None, **params):
    def create(rng):
        model = Trail(rng, **params)
        model.seen = seen
        return model

    plan = plan_of(events, protocol, **rules or {})
    question = Rank(plan, 0, RankRules(seen=seen))
    walk(create, plan, 0, [question])
    return question.ranks.mean()


# Short histories, with pauses of all sizes and with tied times.
SMALL = demo(600).in_time_order()
SMALL = replace(SMALL, user=RNG.integers(50, size=600), item=SMALL.item % 40, users=Entities(np.arange(50)))
SMALL = replace(SMALL, time=np.cumsum(RNG.choice([0, 0, 0, 20 * SECOND, HOUR, DAY], 600)))
SMALL = SMALL[np.array([(SMALL.user[:n] == SMALL.user[n]).sum() < LATEST for n in range(600)])].renumbered()
HISTORIES = [SMALL[SMALL.user == user] for user in range(SMALL.n_users)]
NOW = SMALL.time[-1] + HOUR
USER = 3


@pytest.fixture
def signals(monkeypatch):
    """A function that gives each signal's rows for the request of `USER` at some time."""

    def at(time):
        works = []
        make_work = trail.make_work
        model = fitted(SMALL, followers=1024)  # so that no follower loses its place
        monkeypatch.setattr(trail, "make_work", lambda *sizes: works.append(make_work(*sizes)) or works[0])
        model.score_items(requests_of(SMALL, [USER], time))
        rows = catalogue_of.py_func(works[0], SMALL.n_items).signals[:, : SMALL.n_items]
        parts = np.split(rows, np.cumsum([signal.rows for signal in SIGNALS]))
        return {signal.name: part for signal, part in zip(SIGNALS, parts, strict=False)}

    return at


def weights_of(history, step, power):
    """Each item and its weight, the latest first."""
    pauses = -np.diff(history.seconds[::-1])
    return zip(history.item[::-1], np.cumprod(np.r_[1, step * (1 + pauses / 30) ** -power]), strict=False)


def fast(history):
    return list(weights_of(history, 0.3, 0.12))


def middling(history):
    return list(weights_of(history, 0.8, 0.12))


def test_follower_signals_are_shares_of_faded_counts(signals):
    following, after, before = np.zeros((3, SMALL.n_items, SMALL.n_items))
    for history in HISTORIES:
        for n in range(1, len(history)):
            for (earlier, sharp), (_, soft) in zip(fast(history[:n]), middling(history[:n]), strict=True):
                if soft >= 0.02:
                    following[earlier, history.item[n]] += sharp
                    after[earlier, history.item[n]] += soft
                    before[history.item[n], earlier] += soft

    def signal(table, weights):
        total = sum(weight for _, weight in weights)
        shares = table / (table.sum(1, keepdims=True) + 5)
        mean = sum(weight / total * shares[item] for item, weight in weights if weight / total > 0.02)
        return np.log1p(mean / 1e-4) / 3

    own = HISTORIES[USER]
    even = [(item, 1) for item in own.item]
    tables = [following, before, following, after, before, after]
    weights = [fast(own), fast(own), middling(own), middling(own), middling(own), even]
    assert_allclose(signals(NOW)["followers"], list(map(signal, tables, weights)), atol=ROUGH_LOG)


def test_peers_count_by_the_cube_of_their_overlap(signals):
    own = HISTORIES[USER]
    marks = defaultdict(float)
    for (item, soft), (_, slow) in zip(middling(own), weights_of(own, 0.97, 0.06), strict=True):
        marks[item] = max(marks[item], (soft + slow) / 2)
    after, before = np.zeros((2, SMALL.n_items))
    total = 0
    for (shared, weight), most in zip(middling(own), (80, 50, 30), strict=False):
        for row in np.flatnonzero(SMALL.item == shared)[-most:]:
            if SMALL.user[row] != USER:
                items = HISTORIES[SMALL.user[row]].item
                place = (SMALL.user[:row] == SMALL.user[row]).sum()
                earlier, later = items[:place][::-1][:12], items[place + 1 :][:12]
                likeness = weight * sum(marks[item] for item in [*earlier, shared, *later]) ** 3
                np.add.at(after, later, likeness * 0.75 ** np.arange(len(later)))
                np.add.at(before, earlier, likeness * 0.9 ** np.arange(len(earlier)))
                total += likeness
    expected = np.log1p(np.array([after, before]) / (0.002 * (total + 1))) / 3
    assert_allclose(signals(NOW)["peers"][:2], expected, atol=ROUGH_LOG)


@pytest.mark.parametrize("time", [NOW, SMALL.time[40], SMALL.time[300] + 1], ids=["now", "early", "midway"])
def test_the_clocks_are_read_at_the_requests_own_time(signals, time):
    past = SMALL[SMALL.time <= time]
    found = signals(time)
    for row, lifetime in zip(found["popularity"], [np.inf, 45 * DAY, 3 * DAY, 3 * HOUR], strict=True):
        counts = np.bincount(past.item, np.exp((past.time - time) / lifetime), SMALL.n_items)
        share = counts / (counts.sum() + 10) * SMALL.n_items
        assert_allclose(row, np.log(share.clip(math.exp(-3))) / 3, atol=1e-4)
    counts = np.bincount(past.item, minlength=SMALL.n_items)
    assert_allclose(
        found["stars"][0], np.bincount(past.item, past.stars, len(counts)) / (counts + 5), atol=1e-5
    )
    ages = [time - past.time[past.item == item].min(initial=time) for item in range(len(counts))]
    assert_allclose(found["age"][0], np.log1p(np.array(ages) / (3 * DAY)) / 3, atol=ROUGH_LOG)


def test_repeats_count_the_users_own_events(signals):
    own = HISTORIES[USER]
    counts = np.bincount(own.item, minlength=SMALL.n_items)
    faded = np.bincount(own.item, np.exp((own.time - NOW) / (60 * DAY)), SMALL.n_items)
    assert_allclose(
        signals(NOW)["repeats"][:2], np.log1p(np.array([counts, faded]) / 0.05) / 3, atol=ROUGH_LOG
    )


def test_attributes_are_naive_bayes(signals):
    tagged = tags(SMALL.items)
    weights = middling(HISTORIES[USER])
    total = sum(weight for _, weight in weights) + 1

    def log_odds_ratio(tag):
        usual = sum(tag in own for own in tagged) / (SMALL.n_items + 1)
        share = (usual + sum(weight for item, weight in weights if tag in tagged[item])) / total
        return math.log(share / (1 - share) / usual * (1 - usual / total))

    expected = [sum(map(log_odds_ratio, own)) / 6 for own in tagged]
    assert_allclose(signals(NOW)["attributes"][0], expected, atol=1e-4)


@numba.njit
def network_gradient(gradient, work, weights, context, signals, count, gains):
    network.forward(work, weights, context, signals, count)
    scores = work.scores[:count].copy()
    network.backward(gradient, work, weights, context, signals, gains)
    return scores


def test_the_network_matches_autograd():
    rng, n_signals, units, count = np.random.default_rng(1), 5, 7, 50
    shapes = [(20, n_signals), (20, units), (units, n_signals), (1, units)]
    values = [rng.normal(0, 0.4, shape) for shape in shapes]
    context, signals = rng.normal(0, 0.5, 20), rng.normal(size=(n_signals, network.SHORTLIST))
    gains = np.zeros(network.SHORTLIST)
    gains[[3, 40]] = 0.7

    mix, bias, hidden, output = tensors = [torch.tensor(value, requires_grad=True) for value in values]
    x, c, g = torch.tensor(signals[:, :count]), torch.tensor(context), torch.tensor(gains[:count])
    sums = c @ mix @ x
    scores = sums.detach() + output[0] @ (hidden @ x + (c @ bias)[:, None]).relu()
    (g @ sums.log_softmax(0) + g @ scores.log_softmax(0)).backward()

    gradient = network.Weights._make(pad(0 * value) for value in values)
    weights, work = network.Weights._make(map(pad, values)), network.network_work(n_signals, units)
    found = network_gradient(gradient, work, weights, pad(context), pad(signals), count, pad(gains))
    assert_allclose(found, scores.detach(), atol=1e-4)
    for ours, tensor in zip(gradient, tensors, strict=True):  # the softmax is rough
        assert_allclose(ours[:, : tensor.shape[1]], tensor.grad, atol=0.03 * tensor.grad.abs().max().item())


def walks(n_items=200, n_users=150, length=30):
    """Each user starts anywhere, and then always takes the item that follows in one secret cycle."""
    cycle, start = RNG.permutation(n_items), RNG.integers(n_items, size=n_users)
    user, step = np.divmod(np.arange(n_users * length), length)
    return events_of(user, cycle[(start[user] + step) % n_items], np.arange(len(user)) * 10 * SECOND)


@pytest.mark.parametrize("signal", ["followers", "peers", "embeddings", None])
def test_each_signal_of_sequences_finds_the_next_item_alone(signal):
    without = {"followers", "peers", "embeddings", "popularity", "age"} - {signal}
    rank = mean_rank(walks(), seen="exclude", rules={"score_from": 70}, without=list(without))
    assert rank < 3 if signal else rank > 70


def test_no_signal_of_single_items_learns_the_order_within_a_basket():
    baskets = np.sort([RNG.choice(100, 10, replace=False) for _ in range(600)])
    user = np.repeat(np.arange(600), 10)
    events = events_of(user, baskets.ravel(), user * HOUR)
    rules = {"score_from": 70, "ties": "sequential"}
    assert mean_rank(events, without=["followers", "peers", "embeddings"], rules=rules) > 35


def test_each_horizon_gets_its_own_list():
    """A visit opens with item 0 and goes on with item 1, at once. A minute later come many of the others."""
    user, item, time = [], [], []
    for visit in range(400):
        user += [visit % 100] * 10
        item += [0, 1, *RNG.choice(np.arange(2, 12), 8, replace=False)]
        time += [visit * DAY] * 2 + [visit * DAY + 60 * SECOND] * 8
    events = events_of([*user, 100, 100, 100], [*item, 12, 13, 14], np.array([*time, *[time[-1]] * 3]))
    model = fitted(events)

    def chances(horizon):
        scores = model.score_items(requests_of(events, [0], 400 * DAY, horizon=horizon))[0]
        return np.exp(scores) / np.exp(scores).sum()

    assert chances("event")[0] > 0.8
    assert chances("moment")[:2].min() > 0.25
    assert chances("future")[2:12].sum() > 0.5


def test_an_item_with_no_event_is_ranked_by_its_attributes():
    genres = np.array(["jazz", "folk"] * 51, object)
    user = np.repeat(np.arange(300), 8)
    item = 2 * RNG.integers(50, size=len(user)) + user % 2
    events = events_of(user, item, np.arange(len(user)) * HOUR, genres=genres[:100])
    catalogue = Entities(np.arange(102).astype(str), {"genres": genres})
    model = fitted(events)
    before = model.state()
    scores = model.score_items(requests_of(events, [0, 1], items=catalogue))
    assert scores[0, 100] > scores[0, 101] + 1 and scores[1, 101] > scores[1, 100] + 1
    for old, new in zip(before.arrays, model.state().arrays, strict=True):
        assert_array_equal(old, new)


@settings(max_examples=8)
@given(st.sets(st.integers(1, 1499), max_size=5), st.sampled_from(["exclude", "include"]))
def test_any_cuts_of_a_stream_give_the_same_model(cuts, seen):
    events = demo(1500).in_time_order().renumbered()
    bounds = [*sorted(cuts), 1500]
    model = fitted(events[: bounds[0]], seen)
    for start, stop in pairwise(bounds):
        state, model = model.state(), Trail(1)
        model.seen = seen
        model.restore(state)
        model.update(events[start:stop])
    for horizon in ("event", "moment", "future"):
        requests = requests_of(events, range(20), horizon=horizon)
        assert_array_equal(model.score_items(requests), fitted(events, seen).score_items(requests))


def test_updates_with_saves_between_them_give_the_lists_of_one_training():
    frame = frame_of(demo(1500).in_time_order())
    dataset = {"scale": (1, 5), "time_unit": "ns"}
    tarsbench.train(tarsbench.load_dataset(frame[:500], **dataset), "trail").save("shop.model")
    for start in range(500, 1500, 250):
        model = tarsbench.load("shop.model")
        model.update(frame[start : start + 250])
        model.save("shop.model")
    users = list(frame.user[-10:])
    whole = tarsbench.train(tarsbench.load_dataset(frame, **dataset), "trail")
    assert tarsbench.load("shop.model").recommend(users).equals(whole.recommend(users))


def test_a_user_with_50_000_events_costs_each_request_a_bounded_history(monkeypatch):
    events = events_of(np.zeros(50_000, int), np.arange(50_000) % 30, np.arange(50_000) * HOUR)
    longest = []
    score_stream = Trail.score_stream

    def watched(self, events, requests, visible):
        longest.append(np.diff(requests.starts).max(initial=0))
        return score_stream(self, events, requests, visible)

    monkeypatch.setattr(Trail, "score_stream", watched)
    assert mean_rank(events, rules={"sample": 2000}, practice=100) < 1.1
    assert max(longest) == HISTORY_LIMIT


def test_the_share_of_events_that_train_the_network_falls():
    asked = fitted(demo(10_000), practice=100).questions.asked[EVENT]
    assert asked == pytest.approx(2 * math.sqrt(100 * 10_000), rel=0.15)


def test_it_needs_no_time_and_no_ratings():
    events = replace(walks(), time=None)
    scores = fitted(events).score_items(requests_of(events, range(50)))
    following = dict(zip(events.item[:-1], events.item[1:], strict=True))
    following |= {events.item[n]: events.item[n + 1] for n in range(len(events) - 1) if (n + 1) % 30}
    assert np.mean(scores.argmax(1) == [following[item] for item in events.item[29::30][:50]]) > 0.9


def test_an_unknown_signal_is_named():
    with pytest.raises(ConfigError, match=r"folowers.*followers"):
        Trail(without="peers,folowers")


def test_under_a_random_split_a_list_is_for_the_users_own_time():
    """Each week has its own users, who all choose from that week's items."""
    user = np.repeat(np.arange(400), 6)
    week = user // 20
    events = events_of(user, 10 * week + RNG.integers(10, size=len(user)), user * 7 * DAY // 20)
    assert mean_rank(events, "cl", without="followers,peers,embeddings") < 40  # 100 by chance


def test_a_large_catalogue_is_practised_less_often():
    item = np.r_[2 * LARGE_CATALOGUE - 1, np.arange(400) % 7]
    events = events_of(np.arange(401) % 20, item, np.arange(401) * HOUR)
    small = {"followers": 16, "factors": 16, "without": "embeddings followers peers attributes"}
    assert 160 < fitted(events, **small).questions.asked[EVENT] < 240  # about half
    assert fitted(events[1:].renumbered(), **small).questions.asked[EVENT] == 400 - 7


def test_the_state_holds_no_spare_room():
    def size(model):
        return sum(array.nbytes for array in model.state().arrays)

    grown = fitted(SMALL[:20].renumbered())
    for start in range(20, len(SMALL), 100):
        grown.update(SMALL[start : start + 100])
    grown.score_items(requests_of(SMALL, [USER], items=Entities(np.arange(500))))
    assert len(grown.memory.embeddings.outputs) >= 500 and len(grown.memory.log.user) > len(SMALL)
    assert size(grown) == size(fitted(SMALL))


@pytest.mark.parametrize("time", [NOW, SMALL.time[200]])
def test_the_number_of_threads_changes_no_score(time, monkeypatch):
    model = fitted(SMALL)
    requests = requests_of(SMALL, range(SMALL.n_users), time)
    monkeypatch.setattr(trail, "THREADS_WORTH", 1)
    with limited_threads(1):
        expected = model.score_items(requests)
    for threads in (2, 3):
        with limited_threads(threads):
            assert_array_equal(model.score_items(requests), expected)
