"""Models adapt to the ratings' real centre and spread, whatever scale comes with them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import QUICK, RATING_MODELS, demo, frame_of, plan_of, predict_plan

import tarsbench
from tarsbench.core.errors import DataError
from tarsbench.core.scale import Scale
from tarsbench.models import online
from tarsbench.models.registry import builtin

BASE = demo(2000).in_time_order().renumbered()
RNG = np.random.default_rng(0)
WHOLE = 80 + 3 * BASE.value + RNG.integers(3, size=len(BASE))
CONTINUOUS = 83 + 2.8 * (BASE.value - RNG.random(len(BASE)))
PLAYS = np.ceil(np.exp(0.6 * BASE.value + RNG.normal(0, 1.3, len(BASE))))
WIDE = {
    "whole": (WHOLE, (0, 100)),
    "continuous": (CONTINUOUS, (0, 100)),
    "stars of ten": (BASE.value, (0, 10)),
    "off centre": (BASE.value, (-15, 5)),
}
ONLINE = [name for name in RATING_MODELS if issubclass(builtin(name), online.OnlineModel)]
FORECASTERS = ["ckf", "nhm", "drift", "drift-filter", "drift-gibbs"]


def rated(values, bounds=None):
    return replace(BASE, value=values, scale=Scale.of(values, bounds))


def fitted(name, ratings):
    model = tarsbench.create_model(name, **QUICK.get(name, {}))
    model.fit(ratings)
    return model


def run(name, ratings, protocol):
    """The predictions and the true ratings."""
    plan = plan_of(ratings, protocol, refits=1)
    create = partial(builtin(name), **QUICK.get(name, {}))
    return predict_plan(create, plan, 0), plan.ratings.value[plan.scored]


def rmse(name, ratings, protocol):
    predictions, true = run(name, ratings, protocol)
    return np.mean((predictions.mean - true) ** 2) ** 0.5


def log_loss(name, ratings, protocol):
    predictions, true = run(name, ratings, protocol)
    return -np.log(predictions.probabilities[np.arange(len(true)), ratings.scale.level(true)]).mean()


def assert_same(first, second):
    np.testing.assert_allclose(first.mean, second.mean, rtol=1e-5)
    if first.probabilities is not None:
        np.testing.assert_allclose(first.probabilities, second.probabilities, atol=1e-4)


@pytest.mark.parametrize("name", RATING_MODELS)
@pytest.mark.parametrize("protocol", ["cl", "too"])
def test_a_wide_scale_costs_under_three_per_cent(name, protocol):
    for kind, (values, bounds) in WIDE.items():
        inferred = rmse(name, rated(values), protocol)
        assert rmse(name, rated(values, bounds), protocol) == pytest.approx(inferred, rel=0.03), kind


@pytest.mark.parametrize("name", RATING_MODELS)
@pytest.mark.parametrize("protocol", ["cl", "too"])
def test_no_model_loses_badly_on_play_counts(name, protocol):
    assert rmse(name, rated(PLAYS), protocol) < 1.1 * rmse("mean", rated(PLAYS), protocol)


@pytest.mark.parametrize("name", FORECASTERS)
def test_probabilities_are_of_the_given_levels(name):
    stars = log_loss(name, BASE, "cl")
    assert log_loss(name, rated(BASE.value, (0, 20)), "cl") == pytest.approx(stars, abs=0.01)
    wide = rated(CONTINUOUS, (0, 100))
    shares = np.unique(wide.scale.level(CONTINUOUS), return_counts=True)[1] / len(wide)
    assert log_loss(name, wide, "cl") < -shares @ np.log(shares)


@pytest.mark.parametrize("name", ["pmf", "ckf"])
def test_five_stars_are_kept_from_the_first_rating(name):
    stream = demo(10_000).in_time_order().renumbered()  # it has no rating of 1 among its first hundred
    assert all(fitted(name, stream[:count]).scale == stream.scale for count in (1, 2, 10, 40, 100, 1000))


@pytest.mark.parametrize("name", ONLINE)
@pytest.mark.parametrize("ratings", [rated(WHOLE, (0, 100)), rated(PLAYS)], ids=["wide", "plays"])
@pytest.mark.parametrize(("first", "group"), [(0, 1), (3, 7)])
def test_a_stream_equals_predicting_and_updating_in_turn(name, ratings, first, group):
    """The stepped model is never shown the future, and it is restored from its state at each step."""
    rest, whole = ratings[first:60], fitted(name, ratings[:first])
    starts, stepped = np.arange(0, len(rest), group), fitted(name, ratings[:first])
    streamed, scales = whole.stream(rest, starts), set()
    for rows in np.split(np.arange(len(rest)), starts[1:]):
        assert_same(stepped.predict(rest.queries[rows]), streamed[rows])
        stepped.update(rest[rows])
        state, stepped = stepped.state(), tarsbench.create_model(name, seed=1, **QUICK.get(name, {}))
        stepped.restore(state)
        scales.add(stepped.scale)
    assert len(scales) > 1
    assert_same(stepped.predict(ratings.queries), whole.predict(ratings.queries))


@pytest.mark.parametrize("name", ONLINE)
def test_a_saved_model_follows_ratings_that_spread_out(name):
    values = np.where(np.arange(len(BASE)) < 300, 4 + (BASE.value > 3), BASE.value)
    frame, models = frame_of(rated(values)), []
    for scale in ((0, 100), (-20, 5)):
        dataset = tarsbench.load_dataset(frame[:300], scale=scale, time_unit="ns")
        tarsbench.train(dataset, name, **QUICK.get(name, {})).save("m.model")
        models.append(tarsbench.load("m.model"))
        models[-1].update(frame[300:], time_unit="ns")
        assert models[-1].model.scale == Scale(1, 5, 5)
    predicted = [model.predict(frame, time_unit="ns").prediction for model in models]
    np.testing.assert_allclose(*predicted, atol=0.01)
    assert predicted[0].min() < 3


def test_ratings_are_kept_only_until_the_scale_is_final(monkeypatch):
    assert fitted("biases", BASE).replay is None
    monkeypatch.setattr(online, "MOST_KEPT", 1000)
    wide = rated(WHOLE, (0, 100))
    model = fitted("biases", wide[:500])
    assert len(model.replay.ratings) == 500
    model.update(wide[500:])
    assert model.replay is None


def test_kept_ratings_are_a_copy():
    values = WHOLE.copy()
    model = fitted("biases", rated(values, (0, 100)))
    values[:] = 0
    assert (model.replay.ratings.value == WHOLE).all()


def test_a_state_with_no_working_scale_stays_on_the_given_one(monkeypatch):
    """The first format of saved models has neither `replaced_scale` nor `replay`."""
    wide = rated(WHOLE, (0, 100))
    with monkeypatch.context() as patch:
        patch.setattr(builtin("ckf"), "_choose_scale", lambda *_: wide.scale)
        old, expected = fitted("ckf", wide[:100]), fitted("ckf", wide)
    del old.replaced_scale, old.replay
    model = tarsbench.create_model("ckf")
    model.restore(old.state())
    model.update(wide[100:])
    assert (model.predict(wide.queries).mean == expected.predict(wide.queries).mean).all()


def test_ratings_on_another_scale_are_refused():
    with pytest.raises(DataError, match="learned the scale 0 to 100"):
        fitted("biases", rated(WHOLE, (0, 100))).update(rated(WHOLE))


def test_nhms_p_is_a_share_of_the_given_scale():
    inferred, stated = fitted("nhm", rated(WHOLE)), fitted("nhm", rated(WHOLE, (0, 100)))
    np.testing.assert_allclose(100 * stated.p, 83 + 14 * inferred.p)
    np.testing.assert_array_equal(stated.types("user", 0)[1], inferred.types("user", 0)[1])
