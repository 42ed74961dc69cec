"""The neighbourhood models' stream and threads. `test_baselines.py` holds `predict` to a dense version."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import demo

from tarsbench import Ratings, create_model, train
from tarsbench.core.errors import ModelError
from tarsbench.core.threads import limited_threads
from tarsbench.models.neighbours import base

RATINGS = demo(3000).in_time_order().renumbered()


def fitted(name, ratings, **params):
    model = create_model(name, **params)
    model.fit(ratings)
    return model


@settings(max_examples=30)
@given(
    name=st.sampled_from(["twcf", "user-cf", "time-cf"]),
    params=st.fixed_dictionaries({"neighbours": st.sampled_from([2, None]), "centred": st.booleans()}),
    seed=st.integers(0, 1000),
    fit_count=st.sampled_from([0, 40]),
    group_share=st.sampled_from([0.1, 0.6, 1]),
)
def test_a_stream_predicts_each_group_from_the_earlier_ones(name, params, seed, fit_count, group_share):
    # Users and items keep arriving, and many pairs are rated twice.
    rng = np.random.default_rng(seed)
    user, item = rng.integers(np.linspace(3, 14, 160).astype(int), size=(2, 160))
    value = np.r_[1.0, 5.0, rng.integers(1, 6, 158)]
    ratings = Ratings(user, item, RATINGS.time[:160], RATINGS.users, RATINGS.items, value, RATINGS.scale)
    first, rest = ratings[:fit_count], ratings[fit_count:]
    starts = np.union1d(np.flatnonzero(rng.random(len(rest)) < group_share), [50])

    stepped = fitted(name, first, **params)
    stepped.update(rest[: starts[0]])
    expected = []
    for start, stop in pairwise([*starts, len(rest)]):
        expected.extend(stepped.predict(rest[start:stop].queries).mean)
        stepped.update(rest[start:stop])
    streamed = fitted(name, first, **params)
    assert_allclose(streamed.stream(rest, starts).mean[starts[0] :], expected, atol=1e-9)
    assert_allclose(streamed.predict(ratings.queries).mean, stepped.predict(ratings.queries).mean, atol=1e-9)


@pytest.mark.parametrize(("name", "memory_mib"), [("twcf", 900), ("time-cf", 0)])
def test_the_number_of_threads_changes_no_bit(name, memory_mib, monkeypatch):
    monkeypatch.setattr(base, "RATINGS_A_THREAD", 100)
    monkeypatch.setattr(base, "PAIRS_A_THREAD", 100)
    calls = []
    answer_targets = base.answer_targets
    monkeypatch.setattr(base, "answer_targets", lambda *given: calls.append(answer_targets(*given)))

    def answers(threads):
        calls.clear()
        with limited_threads(threads):
            model = fitted(name, RATINGS[:1500], memory_mib=memory_mib)
            streamed = model.stream(RATINGS[1500:], np.arange(0, 1500, 2))
            return np.r_[streamed.mean, model.predict(RATINGS.queries).mean]

    expected = answers(1)
    for threads in (2, 3):
        assert_array_equal(answers(threads), expected)
        assert len(calls) >= 2 * threads


def test_a_stream_costs_no_more_pairs_than_a_batch_and_is_refused_before_it_is_learned():
    pairs = (np.bincount(RATINGS.user) ** 2).sum()
    starts = np.arange(len(RATINGS))
    fitted("twcf", RATINGS[:0], memory_mib=0, max_pairs=pairs).stream(RATINGS, starts)
    model = fitted("twcf", RATINGS[:0], max_pairs=pairs - 1)
    with pytest.raises(ModelError, match="too large"):
        model.stream(RATINGS, starts)
    assert not model.targets.lists.count.any()


def test_one_list_needs_only_the_rows_of_the_users_own_items():
    """All rows would take 71 KiB, and one user's fit the budget."""
    lists = []
    for memory_mib in (0, 0.04, 900):
        model = train("demo", "twcf", size=3000, memory_mib=memory_mib)
        lists.append([model.recommend(user, k=999, by="rating").prediction for user in model.users[:9]])
    assert_allclose(np.concatenate(lists[1]), np.concatenate(lists[0]), atol=1e-6)
    assert_allclose(np.concatenate(lists[2]), np.concatenate(lists[0]), atol=1e-6)
