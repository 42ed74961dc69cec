"""Under TOO the history rows that are copied grow linearly with the events, and no rank depends on that."""

import numpy as np
import pytest
from support import plan_of, ratings_of

import tarsbench
from tarsbench.core.requests import HistoryFilter, Requests
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.filtered_histories import FilteredHistories
from tarsbench.evaluation.lists import RankRules
from tarsbench.evaluation.rank import Rank
from tarsbench.models.ease.model import EASE
from tarsbench.models.registry import builtin

ITEM_COUNT, EVENT_COUNT = 12, 300


def create_plan(ties):
    """One user has 90% of the events, and new items keep arriving."""
    rng = np.random.default_rng(0)
    user = np.where(rng.random(EVENT_COUNT) < 0.9, 0, rng.integers(1, 5, EVENT_COUNT))
    item = rng.integers(np.linspace(3, ITEM_COUNT, EVENT_COUNT).astype(int))
    time = np.arange(EVENT_COUNT) // 3 * 100_000
    rows = sorted(set(zip(user, item, 1 + item % 5, time, strict=True)), key=lambda row: row[3])
    return plan_of(ratings_of(rows), "too", ties=ties, refits=2, cold="score")


@pytest.fixture
def history_lengths(monkeypatch):
    """Receives the history length of each request that is created."""
    lengths, initialize = [], Requests.__init__

    def record(requests, *arguments, **keywords):
        initialize(requests, *arguments, **keywords)
        lengths.extend(np.diff(requests.starts))

    monkeypatch.setattr(Requests, "__init__", record)
    return lengths


@pytest.mark.parametrize(
    ("name", "params", "options", "ties"),
    [
        ("repeat", {"own_half_life": 5}, {}, "sequential"),
        ("repeat", {}, {}, "together"),
        ("repeat", {}, {"in_blocks": True}, "together"),
        ("ease", {}, {}, "sequential"),
        ("item-knn", {}, {}, "together"),
        ("rp3beta", {}, {}, "together"),
        ("ials", {"factors": 4}, {}, "together"),
        ("sasrec", {"epochs": 1, "length": 8}, {}, "sequential"),
        ("mean", {}, {"by": "rating"}, "together"),
        ("mean", {}, {"by": "interest"}, "together"),
    ],
)
def test_rank_bounds_history_length_without_changing_ranks(
    name, params, options, ties, history_lengths, monkeypatch
):
    plan, questions = create_plan(ties), Questions(rank=RankRules(seen="include"), **options)

    def compute_ranks():
        return answer(lambda rng: builtin(name)(rng, **params), plan, 0, questions).rankings.ranks.tolist()

    ranks = compute_ranks()
    assert max(history_lengths) <= ITEM_COUNT

    unfiltered = Rank(plan, 0, questions.rank)
    histories = FilteredHistories(unfiltered.histories, unfiltered.users, unfiltered.lengths, HistoryFilter())
    monkeypatch.setattr(Rank, "_filter_histories", lambda *_: histories)
    assert compute_ranks() == ranks and max(history_lengths) > 10 * ITEM_COUNT


class UnchangedEASE(EASE):
    pass


class RescoredEASE(EASE):
    def score_items(self, requests):
        return super().score_items(requests)


class LimitedEASE(EASE):
    history_limit = 20


@pytest.mark.parametrize("cls", [UnchangedEASE, RescoredEASE, LimitedEASE])
def test_subclass_inherits_history_filter_only_with_scoring(cls, history_lengths):
    plan = create_plan("together")
    answer(lambda _: tarsbench.create_model(cls), plan, 0, Questions(rank=RankRules(seen="include")))
    expected = {
        UnchangedEASE: plan.events.n_items,
        RescoredEASE: plan.history_lengths("user").max(),
        LimitedEASE: LimitedEASE.history_limit,
    }
    assert max(history_lengths) == expected[cls]
