import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import demo, plan_of, predict_plan, ratings_of

from tarsbench import Model, Predictions
from tarsbench.core.errors import Diverged, ModelError
from tarsbench.core.scale import Scale
from tarsbench.splits.registry import SPLITS

ROW = st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 5), st.integers(0, 9))
ROWS = st.lists(ROW, min_size=2, max_size=40, unique=True).filter(lambda rows: rows[0][2] != rows[1][2])
TIES = st.sampled_from(["sequential", "together"])


def as_rows(ratings):
    ids = ratings.users.ids[ratings.user].astype(int), ratings.items.ids[ratings.item].astype(int)
    return list(zip(*ids, ratings.value, ratings.seconds, strict=True))


def is_known(row, earlier):
    return row[0] in {other[0] for other in earlier} and row[1] in {other[1] for other in earlier}


def earlier_than(k, stream, ties):
    return [row for row in stream[:k] if ties == "sequential" or row[3] < stream[k][3]]


def get_checked_stream(plan, rows, ties):
    """Return the plan's rows, after asserting that they are `rows` in time order."""
    stream, expected = as_rows(plan.ratings), sorted(rows, key=lambda row: row[3])
    assert sorted(stream) == sorted(rows)
    assert [row[3] for row in stream] == [row[3] for row in expected]
    assert ties == "together" or stream == expected
    return stream


class Counter(Model):
    """Predicts how many ratings it has learned."""

    def fit(self, ratings):
        assert ratings.n_users == len(set(ratings.user)), "it must not hear of later users"
        self.count = len(ratings)

    def predict(self, queries):
        assert not hasattr(queries, "value")
        return Predictions(np.full(len(queries), self.count))


class OnlineCounter(Counter):
    def update(self, ratings):
        self.count += len(ratings)


@given(ROWS, st.integers(0, 5))
def test_cl_is_the_seeded_permutation(rows, seed):
    plan, cut = plan_of(ratings_of(rows), "cl", seed), len(rows) * 80 // 100
    shuffled = [rows[k] for k in np.random.default_rng(seed).permutation(len(rows))]
    assert (as_rows(plan.ratings), plan.score_from) == (shuffled, cut)
    assert list(plan.scored) == [k for k in range(cut, len(rows)) if is_known(shuffled[k], shuffled[:cut])]


@given(ROWS, TIES)
def test_to_trains_on_the_earliest(rows, ties):
    plan = plan_of(ratings_of(rows), "to", ties=ties)
    stream = get_checked_stream(plan, rows, ties)
    train = earlier_than(len(rows) * 80 // 100, stream, ties)
    assert plan.score_from == len(train)
    assert list(plan.scored) == [k for k in range(len(train), len(rows)) if is_known(stream[k], train)]


@given(ROWS, TIES)
def test_too_scores_what_appeared_earlier(rows, ties):
    plan = plan_of(ratings_of(rows), "too", ties=ties)
    stream = get_checked_stream(plan, rows, ties)
    pasts = [earlier_than(k, stream, ties) for k in range(len(rows))]
    assert list(plan.scored) == [k for k, past in enumerate(pasts) if is_known(stream[k], past)]
    counts = [sum(other[0] == row[0] for other in past) for row, past in zip(stream, pasts, strict=True)]
    assert list(plan.history_lengths("user")) == counts


@given(ROWS, TIES)
def test_an_online_model_has_learned_just_the_earlier_ratings(rows, ties):
    plan = plan_of(ratings_of(rows, scale=(0, 100)), "too", ties=ties)
    assume(len(plan.scored))
    stream = as_rows(plan.ratings)
    expected = [len(earlier_than(k, stream, ties)) for k in plan.scored]
    assert list(predict_plan(OnlineCounter, plan, 0).mean) == expected


def test_a_batch_model_is_refitted_at_each_hundredth():
    ratings = ratings_of([(k % 7, k % 5, k % 3 + 1, k) for k in range(350)], scale=(0, 1000))
    points = [350 * k // 100 for k in range(1, 100)]
    running_mean = [500, 1, 1.5]
    expected = running_mean + [max(point for point in points if point <= row) for row in range(3, 350)]
    assert list(predict_plan(Counter, plan_of(ratings, "too", cold="score"), 0).mean) == expected


@pytest.mark.parametrize(("name", "count"), [("cl", 400), ("to", 400), ("too", 2000)])
def test_cold_score_scores_all(name, count):
    assert len(plan_of(demo(), name, cold="score").scored) == count


@pytest.mark.parametrize(("name", "rows", "cut"), [("cl", 1600, 1440), ("to", 1600, 1440), ("too", 400, 0)])
def test_validation_holds_no_test_rating(name, rows, cut):
    whole = plan_of(demo(), name)
    plan = SPLITS[name]().validation(whole)
    assert (as_rows(plan.ratings), plan.score_from) == (as_rows(whole.ratings)[:rows], cut)
    assert plan.fit_points == (whole.fit_points if name == "too" else (cut,))


def test_predictions_are_clipped_but_nan_is_not():
    class Broken(Counter):
        def predict(self, queries):
            return Predictions(np.full(len(queries), np.nan))

    assert set(predict_plan(Counter, plan_of(demo(), "cl"), 0).mean) == {5}
    with pytest.raises(Diverged):
        predict_plan(Broken, plan_of(demo(), "cl"), 0)


def test_nothing_to_score_says_why():
    strangers = ratings_of([(k, k, k % 5, k) for k in range(20)])
    with pytest.raises(ModelError, match=r"nothing to score.*cold: score"):
        predict_plan(Counter, plan_of(strangers, "to"), 0)


@pytest.mark.parametrize(
    ("values", "count", "continuous"),
    [([1, 2, 5], 5, False), ([0.5, 3, 5], 10, False), ([0, 1], 2, False), ([0, 7, 10], 11, False),
     ([3], 1, False), ([-9.87, 0.123, 9.5], 11, True)],
)  # fmt: skip
def test_levels(values, count, continuous):
    scale = Scale.of(np.array(values, float))
    assert (scale.count, scale.continuous) == (count, continuous)
