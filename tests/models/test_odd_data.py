"""Every model, under every protocol, on any scale and on odd data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import QUICK, RANKERS, RATING_MODELS, demo, plan_of, predict_plan

from tarsbench.core.errors import ModelError
from tarsbench.core.scale import Scale
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules
from tarsbench.models.registry import builtin
from tarsbench.models.table_ranker import TableRanker
from tarsbench.plugins.reference import find_model

BASE = demo(1500)
RNG = np.random.default_rng(0)
JITTER = RNG.random(len(BASE))
# Generous users and good items, so plain that any model must find them. The mean is far from the middle.
EFFECTS = RNG.normal(0, 0.6, BASE.n_users)[BASE.user] + RNG.normal(0, 0.9, BASE.n_items)[BASE.item]
STARS = np.rint(3.9 + EFFECTS + RNG.normal(0, 0.3, len(BASE))).clip(1, 5)
SCALES = {
    "half stars": STARS - 0.5 * (JITTER < 0.5),
    "0 to 10": 2 * STARS - np.floor(3 * JITTER),
    "0 and 1": 1.0 * (STARS > 3),
    "signed": 4 * (STARS + JITTER) - 14,
    "huge": 1e6 * STARS,
}
# On so few ratings these models need more or larger steps than by default to get going.
EAGER = QUICK | {
    "pmf": {"learning_rate": 0.03},
    "sasrec": {"epochs": 3, "batch_size": 128, "width": 16, "learning_rate": 0.01},
    "cnn": {"epochs": 3, "batch_size": 200, "learning_rate": 0.005},
    "tcpr": {"epochs": 3, "batch_size": 200, "learning_rate": 0.005},
    "rrn": {"epochs": 6, "learning_rate": 0.02, "user_step_days": 200, "item_step_days": 200},
}


def rated(values, **columns):
    return replace(BASE, value=values, scale=Scale.of(values), **columns).renumbered()


ODD = {
    "one user": rated(STARS, user=0 * BASE.user),
    "one item": rated(STARS, user=BASE.item, users=BASE.items, item=0 * BASE.item),
    "one timestamp": rated(STARS, time=np.full(len(BASE), BASE.time[0])),
    "centuries": rated(STARS, time=(JITTER * 1.4e19 - 7e18).astype(np.int64)),
}


def create_plan(events, protocol):
    """With one timestamp, only the file order can split the rows."""
    ties = "together" if events.time.min() < events.time.max() else "sequential"
    return plan_of(events, protocol, cold="score", refits=2, ties=ties)


def predict(name, ratings, protocol, **params):
    """The predictions and the true ratings."""
    plan = create_plan(ratings, protocol)
    create = partial(builtin(name), **EAGER.get(name, {}) | params)
    return predict_plan(create, plan, 0).mean, plan.ratings.value[plan.scored]


def rmse(predicted, true):
    return np.mean((predicted - true) ** 2) ** 0.5


def assert_learns(name, ratings, protocol):
    """`mean` must find the mean. Any other model must beat every constant."""
    predicted, true = predict(name, ratings, protocol)
    if name == "mean":
        assert rmse(predicted, true) < 0.99 * rmse(ratings.scale.middle, true)
    else:
        assert rmse(predicted, true) < 0.97 * true.std()


@pytest.mark.parametrize("name", RATING_MODELS)
def test_any_scale(name):
    for values in SCALES.values():
        for protocol in ("cl", "to", "too"):
            assert_learns(name, rated(values), protocol)


@pytest.mark.parametrize("name", RATING_MODELS)
def test_the_unit_of_the_ratings_changes_nothing(name):
    plain, moved = (predict(name, rated(values), "to")[0] for values in (STARS, 20 * STARS - 70))
    np.testing.assert_allclose(20 * plain - 70, moved, atol=1e-6)


@pytest.mark.parametrize("name", RATING_MODELS)
def test_odd_data(name):
    for ratings in ODD.values():
        for protocol in ("cl", "to", "too"):
            assert_learns(name, ratings, protocol)


@pytest.mark.parametrize("name", RATING_MODELS)
def test_too_little_to_learn_from(name):
    for protocol in ("cl", "to", "too"):
        assert (predict(name, rated(np.full(len(BASE), 4.0)), protocol)[0] == 4).all()
        assert rmse(*predict(name, rated(STARS)[:5], protocol)) < 2


@pytest.mark.parametrize("name", RATING_MODELS)
def test_the_tables_of_users_and_items_are_only_read(name):
    ratings = rated(STARS)
    for table in (ratings.users, ratings.items):
        for column in (table.ids, *table.attributes.values()):
            column.flags.writeable = False
    model = builtin(name)(**QUICK.get(name, {}))
    model.fit(ratings[:30])
    assert np.isfinite(model.predict(ratings.queries).mean).all()


@pytest.mark.parametrize("name", RATING_MODELS)
def test_one_user_with_50_000_ratings(name):
    ratings = demo(50_000)
    ratings = replace(ratings, user=0 * ratings.user).renumbered()
    if name == "twcf":
        with pytest.raises(ModelError, match="too large"):
            predict(name, ratings, "cl", max_pairs=1e8)
    else:
        predicted, true = predict(name, ratings, "cl", **QUICK.get(name, {}))
        assert rmse(predicted, true) < 0.95 * rmse(ratings.scale.middle, true)


@pytest.mark.parametrize("name", RANKERS)
def test_a_ranker_beats_chance_on_odd_data_or_at_least_answers(name):
    def mean_rank(events, protocol):
        plan = create_plan(events, protocol)
        create = partial(find_model(name).create, params=EAGER.get(name, {}), seen="include")
        return answer(create, plan, 0, Questions(rank=RankRules(seen="include"))).rankings.ranks.mean()

    # Each event is of one of five items, but for the first ones, which bring in the others.
    rows = np.argsort(BASE.time_order())
    item = np.where(rows < 300, BASE.item, BASE.item % 5)
    learnable = [rated(STARS, item=item)]
    if not issubclass(builtin(name), TableRanker):  # to which one user's items are all alike
        learnable.append(rated(STARS, item=item, user=0 * item))
    for events in learnable:
        for protocol in ("to", "too", "loo"):
            assert mean_rank(events, protocol) < 0.3 * events.n_items
    for events in (*ODD.values(), rated(STARS)[:8]):
        for protocol in ("cl", "too"):
            assert mean_rank(events, protocol) <= events.n_items
