"""`drift`: the hand-over against exact Gaussian posteriors, and when the past is revisited."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from support import QUICK, demo, frame_of, ratings_of

import tarsbench
from tarsbench.core.errors import ConfigError
from tarsbench.core.scale import Scale
from tarsbench.models.compiled.probit import even_cuts
from tarsbench.models.drift import handover
from tarsbench.models.drift.gibbs import DriftGibbs
from tarsbench.models.drift.handover import Handover, OwnPrior, SideHandover, TagPrior, fit_and_hand_over
from tarsbench.models.drift.informed import FIXED_BY_THE_SAMPLER, NEW_ITEM_DOUBT, InformedFilter
from tarsbench.models.drift.posterior import DriftPosterior

STREAM = demo(2000).in_time_order().renumbered()
SAMPLER = QUICK["drift-gibbs"] | {"factors": 3, "co_rating": 4}
SMALL = SAMPLER | {"revisit_sweeps": 3, "least_gap": 100, "growth": 0.5}

# A made-up hand-over: 3 users rate 5 items, whose vectors are a bias and 2 factors.
NOISE, INTERCEPT = 0.4, 0.3
USER_DRIFTS = {100.0: 0.2, 1000.0: 0.1, 9000.0: 0.05}  # each time constant's variance
ITEM_DRIFTS = {5000.0: 0.15}
RNG = np.random.default_rng(0)
PAST = [(n % 3, n % 5, RNG.integers(1, 6), 40 * n) for n in range(14)]
NOW = 600


def made_up_side(count, drifts):
    means, last_draw, prior_means = RNG.normal(0, 0.5, (3, count, 3)).astype(np.float32)
    own, newcomers = (root @ root.T + 0.05 * np.eye(3) for root in RNG.normal(0, 0.3, (2, 3, 3)))
    points = 2 * count  # two for each owner, of which the later one counts
    paths = [
        DriftPosterior(
            seconds, np.arange(0, points + 1, 2), np.zeros(points), RNG.normal(0, 0.3, points),
            RNG.uniform(0, variance, points), np.array([variance]),
        )
        for seconds, variance in drifts.items()
    ]  # fmt: skip
    from_tags = TagPrior({}, RNG.normal(0, 0.1, (1, 3)), RNG.normal(0, 0.3, 3), newcomers)
    noise_factor = RNG.uniform(0.5, 2, count)
    return SideHandover(means, last_draw, noise_factor, OwnPrior(prior_means, own), from_tags, paths)


USERS, ITEMS = made_up_side(3, USER_DRIFTS), made_up_side(5, ITEM_DRIFTS)


def with_one(vectors):
    return np.c_[np.ones(len(vectors)), vectors[:, 1:]]


def exact_user(user):
    """The mean and covariance of (bias, factors, the drifts' sum at NOW), by Gaussian process regression."""
    drift_variance = sum(USER_DRIFTS.values())
    prior = np.diag([0, 0, 0, drift_variance])
    if user == 3:
        prior[:3, :3] = USERS.newcomers.covariance
        return np.r_[USERS.newcomers.shift + 3 * USERS.newcomers.tag_vectors[0], 0], prior

    def drifts(gaps):
        return sum(variance * np.exp(-np.abs(gaps) / seconds) for seconds, variance in USER_DRIFTS.items())

    _, item, value, seconds = np.array([row for row in PAST if row[0] == user]).T
    design = with_one(ITEMS.means[item])
    prior[:3, :3] = USERS.prior.covariance
    with_ratings = np.vstack([USERS.prior.covariance @ design.T, drifts(NOW - seconds)])
    total = design @ with_ratings[:3] + drifts(seconds - seconds[:, None]) + NOISE * np.eye(len(item))
    errors = value - 3 - INTERCEPT - ITEMS.means[item, 0] - design @ USERS.prior.means[user]
    mean = np.r_[USERS.prior.means[user], 0] + with_ratings @ np.linalg.solve(total, errors)
    mean[1:3] = USERS.means[user, 1:]
    return mean, prior - with_ratings @ np.linalg.solve(total, with_ratings.T)


def exact_item(item):
    """The same for an item."""
    [(time_constant, drift_variance)] = ITEM_DRIFTS.items()
    covariance = np.diag([0, 0, 0, drift_variance])
    if item == 5:
        covariance[:3, :3] = ITEMS.newcomers.covariance
        covariance[0, 0] *= NEW_ITEM_DOUBT
        return np.r_[ITEMS.newcomers.shift + 3 * ITEMS.newcomers.tag_vectors[0], 0], covariance
    user, _, _, seconds = np.array([row for row in PAST if row[1] == item]).T
    design = with_one(USERS.last_draw[user])
    noise = NOISE * USERS.noise_factor[user] * ITEMS.noise_factor[item]
    covariance[:3, :3] = np.linalg.inv(np.linalg.inv(ITEMS.prior.covariance) + design.T / noise @ design)
    decay = np.exp((seconds[-1] - NOW) / time_constant)
    covariance[3, 3] += decay**2 * (ITEMS.drifts[0].variance[2 * item + 1] - drift_variance)
    return np.r_[ITEMS.means[item], decay * ITEMS.drifts[0].mean[2 * item + 1]], covariance


@pytest.mark.parametrize(("user", "item"), [(0, 4), (2, 1), (3, 0), (1, 5), (3, 5)])
def test_the_filter_goes_on_from_the_exact_posterior(user, item, monkeypatch):
    """The first answer depends on the means, and the one after a rating on the covariances too."""
    monkeypatch.setattr("tarsbench.models.drift.filter.FITTED_AT_ONCE", 4)
    monkeypatch.setattr(handover, "INVERTED_AT_ONCE", 2)
    ratings = ratings_of([*PAST, (user, item, 5, NOW)], scale=(1, 5)).in_time_order().renumbered()
    off = dict.fromkeys(["follow_variance", "user_walk", "context_variance", "context_walk"], 0)
    steady = {"user_noise_weight": 1e12, "item_noise_weight": 1e12}
    model = InformedFilter(factors=2, likelihood="gaussian", **off, **steady, **FIXED_BY_THE_SAMPLER)
    given = Handover(USERS, ITEMS, INTERCEPT, NOISE, even_cuts(ratings.scale), ratings.scale)
    model.take_over(given, ratings[:-1][::-1])

    def predicted(x, y):
        return 3 + INTERCEPT + x[0] + x[3] + y[0] + y[3] + x[1:3] @ y[1:3]

    (x, p), (y, q) = exact_user(user), exact_item(item)
    assert model.predict(ratings[-1:].queries).mean == pytest.approx(predicted(x, y), abs=1e-3)
    by_x, by_y = np.r_[1, y[1:3], 1], np.r_[1, x[1:3], 1]
    variance = NOISE + by_x @ p @ by_x + by_y @ q @ by_y + np.trace(p[1:3, 1:3] @ q[1:3, 1:3])
    step = (5 - predicted(x, y)) / variance
    model.update(ratings[-1:])
    expected = predicted(x + step * p @ by_x, y + step * q @ by_y)
    assert model.predict(ratings[-1:].queries).mean == pytest.approx(expected, abs=1e-3)


def test_the_hand_over_explains_the_ratings_as_its_chain_does():
    """Chains differ in their intercepts and in how they turn the factors, so no other may be mixed in."""
    timeless = {"user_drifts": [], "item_drifts": [], "ages": False, "likelihood": "gaussian"}
    gibbs = DriftGibbs(0, **timeless, factors=2, co_rating=4, chains=3, blocks=2, block_sweeps=5)
    given = fit_and_hand_over(gibbs, STREAM)
    x, y = given.users.means[STREAM.user], given.items.means[STREAM.item]
    errors = STREAM.stars - (given.intercept + x[:, 0] + y[:, 0] + (x[:, 1:] * y[:, 1:]).sum(1))
    assert abs(errors.mean()) < 0.01
    assert 0.6 * given.noise < errors.var() < given.noise
    for side in (given.users, given.items):
        spread = np.cov((side.last_draw - side.prior.means).T).diagonal()
        np.testing.assert_allclose(spread, side.prior.covariance.diagonal(), rtol=0.6)


def fitted(ratings, **params):
    model = tarsbench.create_model("drift", **SMALL | params)
    model.fit(ratings)
    return model


def assert_same(first, second):
    np.testing.assert_array_equal(first.mean, second.mean)
    np.testing.assert_array_equal(first.probabilities, second.probabilities)


@pytest.mark.parametrize("count", [50, 1500])
def test_after_fit_it_is_the_sampler(count):
    gibbs = tarsbench.create_model("drift-gibbs", **SAMPLER)
    gibbs.fit(STREAM[:count])
    model = fitted(STREAM[:count])
    model.update(STREAM[:0])
    assert_same(model.predict(STREAM.queries), gibbs.predict(STREAM.queries))


@pytest.mark.parametrize(
    ("first", "expected"),
    [(0, [100, 200, 300, 450, 675]), (30, [30, 100, 200, 300, 450, 675]), (240, [240, 360, 540])],
)
def test_the_sampler_runs_only_when_the_ratings_have_grown_enough(first, expected, monkeypatch):
    seen, sample = [], DriftGibbs.sample
    monkeypatch.setattr(DriftGibbs, "sample", lambda self, rows: seen.append(rows) or sample(self, rows))
    fitted(STREAM[:first]).update(STREAM[first:700])
    assert [len(ratings) for ratings in seen] == expected
    assert frame_of(seen[-1]).equals(frame_of(STREAM[: expected[-1]]))


PLAYS = np.ceil(np.exp(0.6 * STREAM.value + RNG.normal(0, 1, len(STREAM))))
KINDS = {
    "stars": (STREAM, {}),
    "play counts": (replace(STREAM, value=PLAYS, scale=Scale.of(PLAYS)), {}),
    "no time": (replace(STREAM, time=None), {"user_drifts": [], "item_drifts": [], "ages": False}),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_a_stream_equals_its_groups_in_turn_with_saves_between(kind, seed):
    """One group ends at a revisit, others hold one, and the last holds two."""
    rng, (ratings, params) = np.random.default_rng(seed), KINDS[kind]
    first = [0, 40, 100][seed]
    starts = np.union1d([first, 200], rng.integers(first, 440, 12))
    whole, stepped, at_once = (fitted(ratings[:first], **params) for _ in range(3))
    streamed = whole.stream(ratings[first:700], starts - first)
    for start, stop in pairwise([*starts, 700]):
        expected = streamed[start - first : stop - first]
        np.testing.assert_allclose(stepped.predict(ratings[start:stop].queries).mean, expected.mean, 1e-5)
        stepped.update(ratings[start:stop])
        state, stepped = stepped.state(), tarsbench.create_model("drift", seed=9, **SMALL | params)
        stepped.restore(state)
    at_once.update(ratings[first:700])
    assert_same(stepped.predict(ratings.queries), whole.predict(ratings.queries))
    assert_same(at_once.predict(ratings.queries), whole.predict(ratings.queries))


def test_updates_of_a_saved_file_equal_one_update():
    frame = frame_of(STREAM[:500])
    once = tarsbench.train(frame[:150], "drift", **SMALL)
    once.save("m.model")
    once.update(frame[150:])
    for start, stop in pairwise([150, 151, 249, 250, 400, 500]):
        model = tarsbench.load("m.model")
        model.update(frame[start:stop])
        model.save("m.model")
    assert len(once.model.sampled) == 375
    assert tarsbench.load("m.model").predict(frame).equals(once.predict(frame))


def test_the_kept_ratings_are_a_copy():
    values = STREAM.value[:200].copy()
    ratings = replace(STREAM[:200], value=values)
    model = fitted(ratings[:150])
    model.update(ratings[150:])
    values[:] = 0
    assert (np.r_[model.sampled.value, model.recent.value] == STREAM.value[:200]).all()


def test_an_answer_mixes_the_two_filters():
    answers = []
    for share in (0, 0.25, 1):
        model = fitted(STREAM[:150], plain_share=share)
        model.update(STREAM[150:160])
        answers.append(model.predict(STREAM.queries))
    sampled, mixed, plain = answers
    assert_same(sampled, model.informed.predict(STREAM.queries))
    np.testing.assert_allclose(mixed.mean, 0.75 * sampled.mean + 0.25 * plain.mean)
    expected = 0.75 * sampled.probabilities + 0.25 * plain.probabilities
    np.testing.assert_allclose(mixed.probabilities, expected, atol=1e-6)


def test_more_drifts_than_the_filter_has_places_for_are_refused():
    with pytest.raises(ConfigError, match="at most 3 user_drifts"):
        tarsbench.create_model("drift", user_drifts=[1, 2, 3, 4])
