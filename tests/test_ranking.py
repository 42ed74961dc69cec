"""The rules of ranking, against a plain version that makes each list by sorting."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import demo, plan_of, ratings_of

from tarsbench import Model, Predictions, Ranker
from tarsbench.core.errors import Diverged, ModelError
from tarsbench.core.threads import limited_threads
from tarsbench.evaluation import rank
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.evaluation.lists import RankRules, make_lists
from tarsbench.evaluation.ranks import ITEMS_AT_ONCE, fill_ranks, fill_tie_orders
from tarsbench.evaluation.scorer import Scorer
from tarsbench.metrics.registry import find_metric
from tarsbench.models.counts import Popular
from tarsbench.splits.registry import SPLITS

ROW = st.tuples(st.integers(0, 3), st.integers(0, 7), st.integers(1, 5), st.integers(0, 12))
ROWS = st.lists(ROW, min_size=8, max_size=40, unique=True).filter(lambda rows: rows[0][2] != rows[1][2])
SPLIT = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["cl", "to", "too", "loo"]),
        "cold": st.sampled_from(["skip", "score"]),
        "ties": st.sampled_from(["sequential", "together"]),
        "train_percent": st.just(60),
    }
)
RULES = st.builds(RankRules, liked=st.sampled_from([None, 3]), seen=st.sampled_from(["exclude", "include"]))


def formula(user, item, history, time):
    """A score with no ties, which depends on all that a request holds."""
    return np.sin(
        1 + user + np.sqrt(2) * item * (1 + time + sum((k + 1) * own for k, own in enumerate(history)))
    )


class Formula(Ranker):
    def fit(self, events):
        pass

    def score_items(self, requests):
        histories = np.split(requests.history.item, requests.starts[1:-1])
        items = np.arange(requests.n_items)
        asked = zip(requests.user, histories, requests.time / 1e9, strict=True)
        return np.array([formula(user, items, history.tolist(), time) for user, history, time in asked])


class OnlineFormula(Formula):
    def update(self, events):
        pass


def plain_lists(plan, name, rules):
    """For each ranked row: its list's key, its item, the sorted list, and the visible rows."""
    rows = pd.DataFrame({key: getattr(plan.events, key) for key in ("user", "item", "value", "seconds")})
    for row in rows.iloc[plan.scored].itertuples():
        visible = rows[: plan.visible[row.Index]]
        history = visible[visible.user == row.user].sort_values("seconds", kind="stable").item.tolist()
        if row.value < (rules.liked or 0) or (rules.seen == "exclude" and row.item in history):
            continue
        time = row.seconds if name in ("too", "loo") else visible.seconds.max()
        items = [item for item in set(visible.item) if rules.seen == "include" or item not in history]
        items.sort(key=lambda item: -formula(row.user, item, history, time))
        yield row.Index if name == "too" else row.user, row.item, items, visible


def plain_metrics(relevant, items, visible, k):
    hits = [place for place, item in enumerate(items[:k], 1) if item in relevant]
    best = min(k, len(relevant))
    counts = Counter(visible.item)
    return {
        "ndcg": sum(1 / np.log2(p + 1) for p in hits) / sum(1 / np.log2(p + 2) for p in range(best)),
        "recall": len(hits) / len(relevant),
        "precision": len(hits) / k,
        "hit": bool(hits),
        "mrr": 1 / hits[0] if hits else 0,
        "map": sum(n / p for n, p in enumerate(hits, 1)) / best,
        "novelty": np.mean([-np.log2(counts[item] / len(visible)) for item in items[:k]] or 0),
    }


@pytest.mark.parametrize("scores_at_once", [10, 10_000])
@given(rows=ROWS, split=SPLIT, rules=RULES, k=st.integers(1, 4))
def test_ranks_and_metrics_are_those_of_sorted_lists(rows, split, rules, k, scores_at_once, monkeypatch):
    monkeypatch.setattr(rank, "SCORES_AT_ONCE", scores_at_once)
    plan = plan_of(ratings_of(rows), **split)
    assume(plan.online or plan.score_from)
    expected = list(plain_lists(plan, split["name"], rules))
    assume(expected)
    answers = answer(OnlineFormula, plan, 0, Questions(rank=rules, list_length=k))
    ranks = [items.index(item) + 1 if item in items else 0 for _, item, items, _ in expected]
    assert answers.rankings.ranks.tolist() == ranks

    lists = {key: ({i for own, i, *_ in expected if own == key}, *rest) for key, _, *rest in expected}
    figures = pd.DataFrame([plain_metrics(*one, k) for one in lists.values()]).astype(float).mean().to_dict()
    listed = {item for _, items, _ in lists.values() for item in items[:k]}
    if catalogue := expected[-1][3].item.nunique():
        figures["coverage"] = len(listed) / catalogue
    scorer = Scorer(plan, rules)
    assert {name: scorer.value(find_metric(f"{name}@{k}"), answers) for name in figures} == pytest.approx(
        figures
    )


@given(ROWS, st.sampled_from(["sequential", "together"]))
def test_loo_tests_each_users_last_event_and_validates_on_the_one_before(rows, ties):
    def last(stream):
        final = {row[0]: row for row in stream}
        return [
            row
            for row in stream
            if row is final[row[0]] or (ties == "together" and row[3] == final[row[0]][3])
        ]

    def tested(plan):
        events = plan.events[plan.score_from :]
        ids = events.users.ids[events.user].astype(int), events.items.ids[events.item].astype(int)
        return list(zip(*ids, events.value, events.seconds, strict=True))

    stream = sorted(rows, key=lambda row: row[3])
    split = SPLITS["loo"](ties=ties)
    plan = split.plan(ratings_of(rows))
    assert sorted(tested(plan)) == sorted(last(stream))
    training = [row for row in stream if row not in last(stream)]
    assert sorted(tested(split.validation(plan))) == sorted(last(training))


def test_between_refits_histories_are_fresh_and_unmet_items_come_last():
    plan = plan_of(demo(600), "too", refits=3, cold="score")
    rules = RankRules(seen="include")
    ranks = answer(Formula, plan, 0, Questions(rank=rules)).rankings.ranks
    popular = answer(Popular, plan, 0, Questions(rank=rules)).rankings.ranks
    assert ranks[:150].tolist() == popular[:150].tolist()
    unmet = 0
    for row, item, items, _ in list(plain_lists(plan, "too", rules))[150:]:
        met = [own for own in items if own in plan.events.item[: row // 150 * 150]]
        if item in met:
            assert ranks[row] == met.index(item) + 1
        elif item in items:
            assert len(met) < ranks[row] <= len(items)
            unmet += 1
    assert unmet


@pytest.mark.parametrize("distinct_scores", [3, 5000])
def test_ranks_in_a_long_list_are_those_of_a_sort(distinct_scores):
    n_items = 2 * ITEMS_AT_ONCE + 5
    scores = np.random.default_rng(0).integers(distinct_scores, size=(1, n_items)).astype(np.float32)
    items, keys, ties = np.arange(n_items), np.full(n_items, 7, np.uint32), np.empty(n_items, np.uint32)
    fill_tie_orders(ties, keys, items)
    ranks = np.empty(n_items, np.int32)
    fill_ranks(ranks, scores, keys, 0 * items, items)
    assert ranks[np.lexsort((ties, -scores[0]))].tolist() == list(range(1, n_items + 1))


@pytest.mark.parametrize("name", ["cl", "too"])
def test_threads_change_no_rank_and_no_list(name, monkeypatch):
    """`Popular` has many ties."""
    monkeypatch.setattr(rank, "LEAST_COMPARISONS", 100)
    plan, questions = plan_of(demo(600), name), Questions(rank=RankRules(), list_length=5)
    found = []
    for count in (1, 2, 3):
        with limited_threads(count):
            found.append([part.tolist() for part in answer(Popular, plan, 0, questions).rankings])
    assert found[0] == found[1] == found[2]


class Constant(OnlineFormula):
    def score_items(self, requests):
        return np.zeros((len(requests), requests.n_items))


@pytest.mark.parametrize("name", ["cl", "too"])
def test_a_constant_scorer_gets_the_hit_rate_of_chance(name):
    plan, rules = plan_of(demo(20_000), name, **({"sample": 4000} if name == "too" else {})), RankRules()
    rows = make_lists(plan, rules).rows
    sizes = plan.items_before[plan.visible[rows]] - plan.history_lengths("user")[rows]
    chance = np.mean(np.minimum(50 / sizes, 1))
    for seed in range(3):
        ranks, top = answer(Constant, plan, seed, Questions(rank=rules, list_length=50)).rankings
        assert np.mean(ranks <= 50) == pytest.approx(chance, abs=3 * (chance / len(rows)) ** 0.5)
        in_top = ranks <= 50
        lists = make_lists(plan, rules).list_of[in_top]
        assert (top[lists, ranks[in_top] - 1] == plan.events.item[rows[in_top]]).all()


@pytest.mark.parametrize("model", [Constant, Popular])
def test_no_rank_depends_on_a_later_row_even_among_equal_scores(model):
    plan, questions = plan_of(demo(600), "too"), Questions(rank=RankRules())
    whole, start = (answer(model, own, 0, questions).rankings.ranks for own in (plan, plan.before(200)))
    assert whole[: len(start)].tolist() == start.tolist()
    assert answer(model, plan, 1, questions).rankings.ranks.tolist() != whole.tolist()


def test_a_rating_model_ranks_by_its_unclipped_predictions_from_the_same_fit():
    class ByIndex(Model):
        fits = 0

        def fit(self, ratings):
            ByIndex.fits += 1

        def predict(self, queries):
            return Predictions(100.0 + queries.item)

    plan = plan_of(demo(600), "cl")
    answers = answer(ByIndex, plan, 0, Questions(rate=True, rank=RankRules(seen="include")))
    assert ByIndex.fits == 1 and set(answers.predictions.mean) == {5}
    items = plan.events.item[plan.scored]
    assert answers.rankings.ranks.tolist() == (plan.items_before[plan.score_from] - items).tolist()


@pytest.mark.parametrize(
    ("scores", "error"),
    [(lambda shape: np.full(shape, np.nan), Diverged), (lambda shape: np.zeros(shape[1]), ModelError)],
)
def test_bad_scores_are_refused(scores, error):
    class Bad(Formula):
        def score_items(self, requests):
            return scores((len(requests), requests.n_items))

    with pytest.raises(error):
        answer(Bad, plan_of(demo(600), "cl"), 0, Questions(rank=RankRules()))


def test_score_from_learns_the_start_and_spreads_the_refits_over_the_rest():
    plan = plan_of(demo(1000), "too", score_from=90, refits=4, cold="score")
    assert (plan.scored.tolist(), plan.fit_points) == (list(range(900, 1000)), (900, 925, 950, 975))
    validation = SPLITS["too"](score_from=90).validation(plan)
    assert (validation.scored.tolist(), validation.fit_points) == (list(range(810, 900)), (810,))
    for zone, start in (("UTC", "2021-06-01T00:00Z"), ("Asia/Tokyo", "2021-05-31T15:00Z")):
        plan = SPLITS["too"](score_from="2021-06-01").in_zone(zone).plan(demo(20_000))
        assert plan.score_from == (plan.events.time < pd.Timestamp(start).value).sum()


def test_a_sample_is_of_the_scored_events():
    every = plan_of(demo(), "too").scored
    first, second = (plan_of(demo(), "too", seed, sample=300).scored for seed in (0, 1))
    assert len(first) == 300 and set(first) < set(every) and set(first) != set(second)
    assert plan_of(demo(), "too", sample=10**6).scored.tolist() == every.tolist()
