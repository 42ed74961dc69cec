"""The simpler models against plain NumPy versions."""

import copy
import tracemalloc
from itertools import combinations

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, truncnorm
from support import demo, plan_of, ratings_of

from tarsbench import Ratings, create_model
from tarsbench.core.errors import Diverged
from tarsbench.models.compiled import probit

STREAM = plan_of(demo(600), "too").ratings
TRAIN, TEST = STREAM[:500], STREAM[500:]


def fitted(name, ratings=TRAIN, **params):
    model = create_model(name, **params)
    model.fit(ratings)
    return model


def test_mean():
    model = fitted("mean", ratings_of([("a", "x", 1, 0), ("b", "x", 2, 1), ("b", "y", 5, 2)]))
    assert model.predict(TEST.queries).mean == pytest.approx(8 / 3)


def test_batch_biases_solve_the_ridge_regression():
    design = np.c_[np.eye(TRAIN.n_users)[TRAIN.user], np.eye(TRAIN.n_items)[TRAIN.item]]
    ridge = np.diag([7] * TRAIN.n_users + [3] * TRAIN.n_items)
    biases = np.linalg.solve(design.T @ design + ridge, design.T @ (TRAIN.value - TRAIN.value.mean()))
    model = fitted("biases", user_shrinkage=7, item_shrinkage=3, passes=200)
    assert model.predict(TRAIN.queries).mean == pytest.approx(TRAIN.value.mean() + design @ biases)


def test_online_biases_by_hand():
    ratings = ratings_of([("a", "x", 5, 0), ("b", "x", 1, 1), ("a", "x", 3, 2)])
    model = fitted("biases", ratings[:0], user_shrinkage=1, item_shrinkage=1)
    # 3; then the mean 5 plus x's (5 - 3) / 2; then the mean 3 plus a's 2 / 2 and x's (2 - 4) / 3.
    assert model.stream(ratings, np.arange(3)).mean == pytest.approx([3, 6, 3 + 1 - 2 / 3])


@pytest.mark.parametrize(("factors", "biases"), [(4, False), (4, True), (20, True)])
def test_pmf_is_plain_sgd(factors, biases):
    model = create_model("pmf", factors=factors, biases=biases, epochs=3, learning_rate=0.05)
    rng, mean = copy.deepcopy(model.rng), TRAIN.value.mean()
    p, q = (rng.normal(0, 0.1, (count + 1, factors)) for count in (TRAIN.n_users, TRAIN.n_items))
    b, c = np.zeros(len(p)), np.zeros(len(q))
    for n in np.tile(rng.permutation(len(TRAIN)), 3):
        u, i = TRAIN.user[n], TRAIN.item[n]
        error = TRAIN.value[n] - mean - b[u] - c[i] - p[u] @ q[i]
        p[u], q[i] = p[u] + 0.05 * (error * q[i] - 0.1 * p[u]), q[i] + 0.05 * (error * p[u] - 0.1 * q[i])
        b[u] += biases * 0.05 * (error - 0.1 * b[u])
        c[i] += biases * 0.05 * (error - 0.1 * c[i])
    model.fit(TRAIN)
    expected = mean + b[TRAIN.user] + c[TRAIN.item] + (p[TRAIN.user] * q[TRAIN.item]).sum(1)
    np.testing.assert_allclose(model.predict(TRAIN.queries).mean, expected, atol=1e-4)


def test_pmf_says_when_it_diverges():
    with pytest.raises(Diverged):
        fitted("pmf", learning_rate=10)


def neighbour_averages(table, times, judge, target, now, decay, centred, most):
    """An answer for each way to break a tie for last place. `table[judge, target]` is a rating or NaN."""
    means, found = np.nanmean(table, 0), []
    for other in np.flatnonzero(~np.isnan(table[judge])):
        x, y = table[~np.isnan(table[:, target] + table[:, other])][:, [target, other]].T
        if len(x) and x.std() and y.std() and (r := np.corrcoef(x, y)[0, 1]) > 1e-9:
            value = table[judge, other] - means[other if centred else target]
            found.append((r * len(x) / (len(x) + 5), abs(now - times[judge, other]) / 86400, value))
    if not found:
        return [means[target]]
    found = np.array(sorted(found, reverse=True))
    count = len(found[:most])
    margin = found[:, 0] - found[count - 1, 0]
    sure, tied = found[margin > 1e-7], found[np.abs(margin) <= 1e-7]
    answers = []
    for chosen in combinations(tied, count - len(sure)):
        similarity, age, value = np.vstack([sure, *chosen]).T
        weights = similarity * np.exp(-decay * (age - age.min()))
        answers.append(means[target] + np.average(value, weights=weights))
    return answers


@pytest.mark.parametrize(
    ("name", "decay", "centred", "most"),
    [("twcf", 0.01, True, None), ("twcf", 5, False, None), ("twcf", 0.01, True, 4), ("user-cf", 0, True, 4),
     ("time-cf", 0.02, True, None)],
)  # fmt: skip
def test_neighbours_match_a_dense_version(name, decay, centred, most):
    # Continuous ratings, so that few similarities tie. Those of two co-raters still do.
    value = (STREAM.value + np.random.default_rng(0).normal(0, 0.2, len(STREAM))).clip(0, 6)
    stream = Ratings(**vars(STREAM.queries), value=value, scale=STREAM.scale)
    train, plan = stream[:500], plan_of(STREAM, "to", train_percent=84)
    table, times = np.full((2, train.n_users, train.n_items), np.nan)
    table[train.user, train.item], times[train.user, train.item] = train.value, train.seconds
    test = stream[plan.scored]
    test = test[(test.user < train.n_users) & (test.item < train.n_items)]
    view = (
        (table, times, test.user, test.item) if name == "twcf" else (table.T, times.T, test.item, test.user)
    )
    expected = [
        neighbour_averages(*view[:2], *query, decay, centred, most)
        for query in zip(*view[2:], test.seconds, strict=True)
    ]
    params = {"shrinkage": 5, "centred": centred, "neighbours": most} | ({"decay": decay} if decay else {})
    predicted = fitted(name, train, **params).predict(test.queries).mean
    assert sum(len(answers) == 1 for answers in expected) > 30
    for prediction, answers in zip(predicted, expected, strict=True):
        assert np.abs(prediction - np.array(answers)).min() < 1e-5


def test_the_memory_budget_changes_no_prediction():
    a, b = (fitted("twcf", memory_mib=mib).predict(STREAM.queries).mean for mib in (0, 100))
    np.testing.assert_allclose(a, b, atol=1e-5)


def test_one_users_queries_get_the_same_answers_alone():
    model, own = fitted("twcf"), STREAM.user == 0
    together = model.predict(STREAM.queries).mean[own]
    np.testing.assert_allclose(fitted("twcf").predict(STREAM.queries[own]).mean, together, atol=1e-6)


def test_100_000_items_need_no_dense_matrix():
    rng = np.random.default_rng(0)
    columns = rng.integers(20_000, size=300_000), np.arange(300_000) % 100_000, rng.integers(1, 6, 300_000)
    ratings = ratings_of(np.c_[*columns, np.arange(300_000)])
    tracemalloc.start()
    fitted("twcf", ratings).predict(ratings.queries[:2000])
    fitted("twcf", ratings[:0]).stream(ratings[:110_000], np.arange(110_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 << 20


def test_ckf_matches_its_equations():
    d, sigma, drift = 3, 1.5, 0.01
    model = fitted("ckf", STREAM[:0], factors=d, sigma=sigma, drift=drift, iterations=2)
    rng, beliefs, expected = copy.deepcopy(model.rng), {}, []
    cuts = sigma * np.array([-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf])
    for user, item, value, day in zip(
        TRAIN.user, TRAIN.item, TRAIN.value, TRAIN.seconds / 86400, strict=True
    ):
        keys = ("user", user), ("item", item)
        last = [beliefs.get(key, (np.full(d, 1 / d), np.eye(d), day)) for key in keys]
        m0, s0 = [mean for mean, _, _ in last], [s + drift * (day - then) * np.eye(d) for _, s, then in last]
        variance = sigma**2 + np.trace(s0[0] @ s0[1]) + m0[0] @ s0[1] @ m0[0] + m0[1] @ s0[0] @ m0[1]
        expected.append(np.diff(norm.cdf(cuts, m0[0] @ m0[1], variance**0.5)) @ np.arange(1, 6))
        m0 = [mean if key in beliefs else rng.random(d) * 2 / d for key, mean in zip(keys, m0, strict=True)]
        m, s = list(m0), list(s0)
        for _ in range(2):
            low, high = (cuts[int(value) - 1 :][:2] - m[0] @ m[1]) / sigma
            latent = m[0] @ m[1] + sigma * (norm.pdf(low) - norm.pdf(high)) / (norm.cdf(high) - norm.cdf(low))
            for a, b in ((0, 1), (1, 0)):
                s[a] = np.linalg.inv(np.linalg.inv(s0[a]) + (np.outer(m[b], m[b]) + s[b]) / sigma**2)
                m[a] = s[a] @ (np.linalg.solve(s0[a], m0[a]) + latent * m[b] / sigma**2)
        beliefs |= {key: (m[k], s[k], day) for k, key in enumerate(keys)}
    np.testing.assert_allclose(model.stream(TRAIN, np.arange(500)).mean, expected, atol=2e-3)


@numba.njit
def probit_functions(low, high):
    return probit.normal_cdf_and_pdf(low), probit.truncated_moments(low, high)


@given(st.floats(-4, 4), st.floats(0.05, 20))
def test_probit_tables_match_scipy(low, width):
    normal, moments = probit_functions(low, low + width)
    assert normal == pytest.approx((norm.cdf(low), norm.pdf(low)), abs=1e-7)
    assert moments == pytest.approx(truncnorm.stats(low, low + width), abs=2e-3)
