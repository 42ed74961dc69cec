"""Lists are made of many queries at once, where models share work. It must change no answer."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK, RATING_MODELS, demo

from tarsbench import Queries, create_model
from tarsbench.core.requests import Histories
from tarsbench.core.threads import limited_threads
from tarsbench.core.top_k import NO_ITEM, top_k
from tarsbench.core.units import DAY
from tarsbench.evaluation import rating_scores
from tarsbench.models.neighbours.choice import choose_highest

RATINGS = demo(900).in_time_order().renumbered()
TRAIN = RATINGS[:500][RATINGS.item[:500] < RATINGS.n_items - 5]  # so that five items are new
BUSIEST = np.bincount(TRAIN.user).argmax()
# One user at the same time twice, and then at others; known users; and two new ones.
USERS = np.array([*[BUSIEST] * 4, 0, 1, RATINGS.n_users - 1, TRAIN.n_users])
LAST = TRAIN.time[-1]
TIMES = np.array([LAST, LAST, LAST + 400 * DAY, TRAIN.time[100], TRAIN.time[100], 0, LAST, LAST])
CASES = [
    *((name, {}) for name in RATING_MODELS),
    ("twcf", {"neighbours": 3}),
    ("twcf", {"neighbours": 3, "memory_mib": 0}),
    ("time-cf", {"neighbours": 3}),
    ("drift-gibbs", {"factors": 0, "user_drifts": [], "item_drifts": [], "ages": False}),
]


def assert_lists_agree_with_predict(model, times):
    """`predict` is asked item by item, and no query there follows one of the same user."""
    requests = Histories(TRAIN).requests(USERS, times, RATINGS.items)
    found = rating_scores.scores_by_rating(model, requests, RATINGS.users, RATINGS.scale)
    item, row = np.indices((RATINGS.n_items, len(USERS))).reshape(2, -1)
    user = np.c_[USERS[row], np.full(len(row), 2)].ravel()
    time = None if times is None else times[row].repeat(2)
    expected = model.predict(Queries(user, item.repeat(2), time, RATINGS.users, RATINGS.items)).mean[::2]
    np.testing.assert_allclose(found[row, item], expected, atol=1e-5)


@pytest.mark.parametrize(("name", "params"), CASES, ids=str)
def test_a_list_holds_what_predict_answers(name, params, monkeypatch):
    assert TRAIN.n_users < RATINGS.n_users - 1 and TRAIN.n_items < RATINGS.n_items
    monkeypatch.setattr(rating_scores, "QUERIES_AT_ONCE", 7 * RATINGS.n_items)  # the last list is asked alone
    model = create_model(name, **QUICK.get(name, {}) | params)
    model.fit(TRAIN)
    assert_lists_agree_with_predict(model, TIMES)
    if hasattr(model, "update"):
        model.update(RATINGS[500:520])
        assert_lists_agree_with_predict(model, TIMES)
    if not model.needs_time:
        model.fit(replace(TRAIN, time=None))
        assert_lists_agree_with_predict(model, None)


@pytest.mark.parametrize("name", ["ckf", "nhm", "drift-filter"])
def test_a_user_who_rates_twice_at_one_time_is_not_taken_as_unchanged(name):
    burst = replace(RATINGS[500:510], user=np.zeros(10), time=np.full(10, LAST), users=RATINGS.users)
    streamed, stepped = (create_model(name, **QUICK.get(name, {})) for _ in range(2))
    streamed.fit(TRAIN)
    stepped.fit(TRAIN)
    expected = []
    for row in range(len(burst)):
        expected.extend(stepped.predict(burst[row : row + 1].queries).mean)
        stepped.update(burst[row : row + 1])
    np.testing.assert_allclose(streamed.stream(burst, np.arange(len(burst))).mean, expected, atol=1e-5)


@numba.njit
def choose(out, similarity, limit):
    return choose_highest(out, similarity, limit)


SIMILARITIES = st.sampled_from([0, 0.25, 0.3, 1]) | st.floats(0, 1, width=32)


@given(st.lists(SIMILARITIES, max_size=80), st.integers(1, 12))
def test_neighbours_are_the_first_of_a_stable_sort(values, limit):
    similarity, out = np.array(values, np.float32), np.zeros(len(values), np.uint32)
    expected = [k for k in np.argsort(-similarity, kind="stable")[:limit] if similarity[k] > 0]
    assert sorted(out[: choose(out, similarity, limit)]) == sorted(expected)


@pytest.mark.parametrize("distinct_scores", [1, 3, 200, 10**6])
@pytest.mark.parametrize("threads", [1, 3])
def test_top_k_of_a_long_row_is_a_plain_sort_however_many_tie(distinct_scores, threads, monkeypatch):
    monkeypatch.setattr("tarsbench.core.top_k.LEAST_SCORES", 100)
    rng = np.random.default_rng(0)
    scores = rng.integers(distinct_scores, size=(5, 1100)).astype(float)
    scores[0, 3:] = -np.inf
    scores[1, :4] = 2 * distinct_scores
    ties = rng.integers(150, size=scores.shape)
    expected = np.lexsort((ties, -scores))[:, :10]
    expected[0, 3:] = NO_ITEM
    with limited_threads(threads):
        np.testing.assert_array_equal(top_k(scores, 10, lambda row, item: ties[row, item]), expected)
