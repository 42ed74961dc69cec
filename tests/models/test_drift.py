"""Drift's filter and sampler against exact Gaussian posteriors."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import kstest, truncnorm
from support import demo, ratings_of

import tarsbench
from tarsbench.core.threads import limited_threads
from tarsbench.models.compiled.linalg import pad, padded_zeros
from tarsbench.models.drift import ahead, features, steps
from tarsbench.models.drift.ahead import DrawnAhead
from tarsbench.models.drift.conditionals import GroupedRatings, draw_latent, draw_vectors, new_vector_buffers
from tarsbench.models.drift.paths import DriftSampler
from tarsbench.models.drift.posterior import TICKS_PER_TIME_CONSTANT, DriftPosterior, add_drift
from tarsbench.models.drift.prior import PriorRegression
from tarsbench.models.drift.side import SideSampler
from tarsbench.models.drift.steps import Steps

DAY = 86400
# A filter in which nothing is learned, for a test to switch parts on.
FROZEN = dict.fromkeys(
    ["factors", "user_variance", "user_walk", "mood_variance", "burst_variance", "streak_variance",
     "follow_variance", "item_variance", "item_walk", "hype_variance", "context_variance",
     "context_walk", "mean_rate"], 0,
)  # fmt: skip
FROZEN |= {"likelihood": "gaussian", "noise": 0.5, "user_noise_weight": 1e12, "item_noise_weight": 1e12}
RNG = np.random.default_rng(0)
SECONDS, VALUES = np.cumsum(RNG.exponential(1, 40) ** 3 * 300).round(), RNG.integers(1, 6, 40)
GAPS, SINCE = np.abs(SECONDS - SECONDS[:, None]), np.minimum(SECONDS, SECONDS[:, None]) - SECONDS[0]
PLACES = np.abs(np.arange(40) - np.arange(40)[:, None])


def assert_filter_is_exact(rows, covariance, **params):
    ratings, model = ratings_of(rows, scale=(1, 5)), tarsbench.create_model("drift-filter", **FROZEN | params)
    model.fit(ratings[:0])
    expected = [
        3 + covariance[n, :n] @ np.linalg.solve(covariance[:n, :n] + 0.5 * np.eye(n), VALUES[:n] - 3)
        for n in range(40)
    ]
    assert np.ptp(expected) > 0.5
    np.testing.assert_allclose(model.stream(ratings, np.arange(40)).mean, expected, atol=1e-3)


def test_the_filter_gives_a_users_exact_posterior():
    drifts = 0.2 * np.exp(-GAPS / 5000) + 0.1 * np.exp(-GAPS / 100) + 0.1 * np.exp(-PLACES / 9)
    assert_filter_is_exact(
        [("only", k, VALUES[k], SECONDS[k]) for k in range(40)],
        0.3 + 0.5 * SINCE / DAY + drifts,
        user_variance=0.3, user_walk=0.5, mood_variance=0.2, mood_seconds=5000, burst_variance=0.1,
        burst_seconds=100, streak_variance=0.1, streak_ratings=9,
    )  # fmt: skip


def test_the_filter_gives_an_items_exact_posterior():
    assert_filter_is_exact(
        [(k, "only", VALUES[k], SECONDS[k]) for k in range(40)],
        0.4 + 0.3 * SINCE / DAY + 0.2 * np.exp(-GAPS / 9000),
        item_variance=0.4, item_walk=0.3, hype_variance=0.2, hype_seconds=9000,
    )  # fmt: skip


def grouped(starts, residual, weight):
    return GroupedRatings(
        np.array(starts, np.uint32), np.array(residual, np.float32), np.array(weight, np.float32)
    )


def fill(randoms):
    for job in randoms.jobs:
        job()


def assert_drawn_from(draws, precision, pull):
    covariance = np.linalg.inv(precision)
    np.testing.assert_allclose(np.mean(draws, 0), covariance @ pull, atol=0.03)
    np.testing.assert_allclose(np.cov(np.array(draws).T), covariance, atol=0.03)


def test_vectors_come_from_the_exact_posterior():
    rng = np.random.default_rng(0)
    design, target, weight = rng.normal(size=(5, 3)), rng.normal(size=5), rng.uniform(0.5, 2, 5)
    prior, pull = np.eye(3) + 0.4, np.array([[1, -1, 0.5]])
    vectors, rows, draws = padded_zeros(1, 3), grouped([0, 5], target, weight), []
    fixed = np.arange(5, dtype=np.uint32), pad(design), np.float32(pull @ np.linalg.inv(prior)), pad(prior)
    buffers = new_vector_buffers(3)
    for normals in rng.standard_normal((10_000, 1, 3), np.float32):
        draw_vectors(vectors, rows, *fixed, normals, buffers)
        draws.append(vectors[0, :3].copy())
    assert_drawn_from(draws, prior + design.T * weight @ design, pull[0] + design.T * weight @ target)
    np.testing.assert_allclose(rows.residual, target - design @ draws[-1], atol=1e-3)


def test_drifts_come_from_the_exact_posterior():
    """The size has a standard normal prior, so the exact posterior is a mixture over a grid of sizes."""
    rng, times = np.random.default_rng(0), np.array([0, 0.3, 0.4, 2, 2.5, 4, 6, 6.1])
    target, kernel = np.array([1, 1.5, 0.8, -1, -0.5, 0.2, 1.2, 0.9]), np.exp(-np.abs(times - times[:, None]))
    evidence, means, squares = [], [], []
    for size in np.linspace(0.005, 8, 800):
        prior, total = size**2 * kernel, size**2 * kernel + np.eye(8) / 4
        evidence.append(
            np.exp(-(size**2 + target @ np.linalg.solve(total, target)) / 2) / np.linalg.det(total) ** 0.5
        )
        means.append(prior @ np.linalg.solve(total, target))
        squares.append((prior - prior @ np.linalg.solve(total, prior)).diagonal() + means[-1] ** 2)
    rows, randoms, draws = grouped([0, 8], target, [4] * 8), DrawnAhead(rng), []
    drift = DriftSampler(np.zeros(8, int), (times * 30).round(), 30, randoms)
    own_steps = Steps(rows.starts)
    drift.start_chain()
    for _ in range(20_000):
        own_steps.beside(*randoms.jobs)
        drift.draw(rows, own_steps, is_kept=True)
        draws.append(drift.points.value.copy())
    own_steps.finish()
    np.testing.assert_allclose(rows.residual, target - drift.points.value, atol=1e-3)
    np.testing.assert_allclose(drift.posterior(len(draws)).mean, np.mean(draws, 0), atol=1e-3)
    np.testing.assert_allclose(np.mean(draws, 0), np.average(means, 0, evidence), atol=0.015)
    np.testing.assert_allclose(np.square(draws).mean(0), np.average(squares, 0, evidence), atol=0.025)


def test_latent_ratings_have_their_distribution():
    rng, count = np.random.default_rng(0), 20_000
    latent, rows = np.full(count, 1, np.float32), grouped([0, count], [0.7] * count, [4] * count)
    randoms = DrawnAhead(rng)
    pairs = randoms.exponentials_and_uniforms(count)
    for _ in range(20):
        fill(randoms)
        draw_latent(latent, rows, np.ones(count, np.uint8), np.array([-9, 0.5, 2, 9], np.float32), pairs)
    assert (latent.mean(), latent.var()) == pytest.approx(truncnorm.stats(0.4, 3.4, 0.3, 0.5), abs=0.005)


def test_noise_factors_have_their_distribution():
    """Each owner has the residuals 1 and 2, since a tight prior holds its bias to 0."""
    count, randoms = 20_000, DrawnAhead(np.random.default_rng(0))
    owner, prior = np.arange(count).repeat(2), PriorRegression([np.ones((count, 1))], d=1)
    side = SideSampler(owner, owner, owner, prior, (), noise_weight=6, blocks=1, ahead=randoms)
    side.start_chain()
    other = SimpleNamespace(design=side.design.copy(), precision_factors=np.ones(count, np.float32))
    prior.precision[:] = 1e12
    side.ratings.residual[:] = [1, 2] * count
    for _ in range(2):
        fill(randoms)
        side.weigh(other, 1)
        side.draw(other, None)
    factors = side.precision_factors
    assert (factors.mean(), factors.var()) == pytest.approx((4 / 5.5, 4 / 5.5**2), abs=0.008)


def test_the_pieces_of_a_long_array_get_numbers_of_their_own_each_time(monkeypatch):
    monkeypatch.setattr(ahead, "LONGEST_RUN", 300)
    randoms, drawn = DrawnAhead(np.random.default_rng(0)), []
    normals = randoms.normals(500, 2)
    for _ in range(2):
        fill(randoms)
        drawn.extend(normals.flat)
    assert len(set(drawn)) == 2000
    assert kstest(drawn, "norm").pvalue > 0.01


@pytest.mark.parametrize("longest_run", [ahead.LONGEST_RUN, 1000])
def test_threads_change_no_bit_of_the_model(longest_run, monkeypatch):
    monkeypatch.setattr(ahead, "LONGEST_RUN", longest_run)
    monkeypatch.setattr(steps, "BATCH_RATINGS", 100)
    monkeypatch.setattr(steps, "LEAST_COST", 100)
    monkeypatch.setattr(features, "LEAST_PRODUCT_RATINGS", 100)
    monkeypatch.setattr("tarsbench.models.drift.model.LEAST_FOR_THREADS", 100)
    ratings, answers = demo(4000).in_time_order().renumbered(), []
    for count in (1, 2, 3):
        model = tarsbench.create_model("drift", chains=2, burn_in=2, blocks=2, block_sweeps=2, co_rating=8)
        with limited_threads(count):
            model.fit(ratings[:3500])
            sampled = model.predict(ratings.queries)
            filtered = model.stream(ratings[3500:], np.arange(500))
        answers.append(np.r_[sampled.probabilities, filtered.probabilities].tobytes())
    assert len(set(answers)) == 1


@pytest.mark.parametrize("now", [-20.0, 0.0, 11.0, 40.0, 75.0])
def test_a_query_takes_the_bridge_between_its_neighbours(now):
    times, values = np.array([0.0, 25, 40]), np.array([0.5, -0.2, 0.9], np.float32)
    kernel = np.exp(-np.abs(times - times[:, None]) / TICKS_PER_TIME_CONSTANT)
    near = np.exp(-np.abs(times - now) / TICKS_PER_TIME_CONSTANT)
    drift = DriftPosterior(1.0, np.array([0, 3]), times, values, 0 * values, np.array([2.0]))
    mean, variance = np.zeros((2, 1))
    add_drift(mean, variance, drift, np.zeros(1, np.int64), np.array([now]))
    assert mean[0] == pytest.approx(near @ np.linalg.solve(kernel, values))
    assert variance[0] == pytest.approx(2 * (1 - near @ np.linalg.solve(kernel, near)), abs=1e-9)


@pytest.mark.parametrize(("name", "protocol"), [("drift-gibbs", "cl"), ("drift-filter", "too")])
def test_drift_beats_biases_and_is_calibrated(name, protocol):
    results = tarsbench.run(datasets="demo", protocols=protocol, models=[name, "biases"], jobs=0)
    assert results.rmse[0] < results.rmse[1] - 0.03
    assert results.calibration[0] < 0.035
