import numpy as np
import pytest
from support import QUICK

from tarsbench import Model, Predictions, Ranker
from tarsbench.models.counts import Popular
from tarsbench.models.mean import Mean
from tarsbench.models.registry import MODELS
from tarsbench.testing import assert_contract, check_model

VARIANTS = [
    ("nhm", {"cell": "gru", "order": 1, "pi": "learned", "lag": 4}),
    ("nhm", {"head": "literal", "target": "gamma", "lag": "all", "user_types": 20, "item_types": 3}),
    ("pmf", {"biases": True, "factors": 20}),
    ("twcf", {"memory_mib": 0, "centred": False, "neighbours": None}),
    ("ckf", {"factors": 17}),
    ("tcpr", {"context": "part-of-day", "time_zone": "Asia/Tokyo", "stride": 2, "windows": [3]}),
    ("drift", {"likelihood": "gaussian", "factors": 0, "co_rating": 0, "user_drifts": [], "item_drifts": []}),
    ("drift-filter", {"likelihood": "gaussian", "factors": 20}),
    ("drift-gibbs", {"likelihood": "gaussian", "factors": 0, "co_rating": 0, "user_drifts": []}),
]


@pytest.mark.parametrize(("name", "params"), [*((name, {}) for name in MODELS), *VARIANTS], ids=str)
def test_model_keeps_the_contract(name, params):
    verdicts = check_model(name, **QUICK.get(name, {}) | params)
    assert [v for v in verdicts if v.status != "ok" and "no `stream`" not in v.detail] == []


class Peeks(Mean):
    def stream(self, ratings, starts):
        self.update(ratings)
        return Predictions(ratings.value)


class DigsUpTests(Model):
    """Reaches the whole column through the training slice, if that is a view."""

    def fit(self, ratings):
        self.mean = float(ratings.value.base.mean())

    def predict(self, queries):
        return Predictions(np.full(len(queries), self.mean))


class DigsUpItems(DigsUpTests):
    def fit(self, ratings):
        self.mean = 3 + float(ratings.item.base.mean()) / 100


class DigsUpLength(DigsUpTests):
    def fit(self, ratings):
        self.mean = 3 + len(ratings.time.base) / 1000


class ReadsTheLastUser(Mean):
    def stream(self, ratings, starts):
        return Predictions(super().stream(ratings, starts).mean + ratings.user[-1] / 100)


class Unseeded(Mean):
    def predict(self, queries):
        return Predictions(np.random.default_rng().uniform(1, 5, len(queries)))


class Restless(Mean):
    def predict(self, queries):
        self.count += 1
        return super().predict(queries)


class CountsItsBatch(Mean):
    def predict(self, queries):
        return Predictions(super().predict(queries).mean + len(queries) / 1000)


class Forgets(Mean):
    def restore(self, state):
        super().restore(state)
        self.count += 1


class FearsStrangers(Model):
    def fit(self, ratings):
        self.users = ratings.n_users

    def predict(self, queries):
        return Predictions(np.where(queries.user < self.users, 3, np.nan))


@pytest.mark.parametrize(
    ("model", "rule"),
    [
        (Peeks, "later rows in TOO"),
        (Peeks, "compiled stream"),
        (ReadsTheLastUser, "later rows in TOO"),
        (Unseeded, "same seed"),
        (Restless, "predict changes nothing"),
        (CountsItsBatch, "other queries"),
        (Forgets, "restores exactly"),
        (FearsStrangers, "Unknown users"),
    ],
)
def test_each_rule_can_fail(model, rule):
    with pytest.raises(AssertionError, match=rule):
        assert_contract(model)


@pytest.mark.parametrize(
    ("model", "rule"),
    [(DigsUpTests, "a test rating"), (DigsUpItems, "user and item"), (DigsUpLength, "deleting later rows")],
)
def test_a_users_model_has_nothing_to_dig_up_and_one_of_ours_is_caught(model, rule, monkeypatch):
    assert_contract(model)
    monkeypatch.setattr("tarsbench.plugins.reference.builtin", lambda name: model)
    with pytest.raises(AssertionError, match=rule):
        assert_contract("mean")


class PeeksAtPairs(Popular):
    """Lifts the item of the next event that it has been handed to learn."""

    def score_stream(self, events, requests, visible):
        scores = super().score_stream(events, requests, visible)
        ahead = np.flatnonzero(visible < len(events))
        scores[ahead, events.item[visible[ahead]]] = 99
        return scores


class PeeksAtLaterRequests(Ranker):
    """Finds a request's answer in the history of the same user's next one."""

    def fit(self, events):
        pass

    def score_items(self, requests):
        scores = np.zeros((len(requests), requests.n_items))
        for row, user in enumerate(requests.user):
            items = requests.history.item[requests.history.user == user]
            scores[row, items[items < requests.n_items]] = 1
        return scores


class DigsUpPairs(Ranker):
    def fit(self, events):
        self.counts = np.bincount(events.item.base)

    def score_items(self, requests):
        return np.tile(self.counts[: requests.n_items], (len(requests), 1))


@pytest.mark.parametrize(
    ("model", "rule"),
    [
        (PeeksAtPairs, "later rows"),
        (PeeksAtLaterRequests, "later rows"),
        (DigsUpPairs, "another test row's user"),
    ],
)
def test_a_ranker_that_peeks_at_test_pairs_is_caught(model, rule, monkeypatch):
    if model is not DigsUpPairs:  # as a user's, it gets copies and finds nothing
        with pytest.raises(AssertionError):
            assert_contract(model)
    monkeypatch.setattr("tarsbench.plugins.reference.builtin", lambda name: model)
    with pytest.raises(AssertionError, match=rule):
        assert_contract("popular")
