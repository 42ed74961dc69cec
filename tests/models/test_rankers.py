"""The rankers against dense NumPy versions of their definitions."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tarsbench.core import threads
from tarsbench.core.errors import Diverged
from tarsbench.core.interactions import Entities, Interactions
from tarsbench.core.requests import Histories, binary_matrix
from tarsbench.core.units import DAY
from tarsbench.models import ials, rp3beta
from tarsbench.models.compiled.linalg import pad
from tarsbench.models.compiled.products import Panels
from tarsbench.models.ease import inverse
from tarsbench.models.registry import builtin

BATCH = ["item-knn", "rp3beta", "ease", "ials"]
MIB = 2**20
USERS, ITEMS = 60, 40
UNMET = 17  # an item below `ITEMS` with no event
# With a repeat, with items that the fit has not met, and with many items.
HISTORIES = [[3], [0, 5, 5, 9], [2, ITEMS + 1, 30, UNMET], list(range(0, ITEMS, 2))]


def entities(count):
    return Entities(np.arange(count).astype(str))


def events_of(user, item, days=None):
    user, item = np.asarray(user, int), np.asarray(item, int)
    time = None if days is None else (np.asarray(days) * DAY).astype(np.int64)
    users, items = entities(user.max(initial=-1) + 1), entities(item.max(initial=-1) + 1)
    return Interactions(user, item, time, users, items)


def requests_of(histories, n_items=ITEMS, days=None):
    """The users' numbers have nothing to do with those of the fit, so only the history can help."""
    user = np.repeat(np.arange(len(histories)), [len(history) for history in histories])
    events = events_of(user, np.concatenate(histories), days)
    return Histories(events).requests(np.arange(len(histories)), None, entities(n_items))


def fitted(name, events, **params):
    model = builtin(name)(0, **params)
    model.fit(events)
    return model


def dense(histories, n_items=ITEMS):
    return np.array([[item in history for item in range(n_items)] for history in histories], float)


def table_of(events):
    table = np.zeros((events.n_users, events.n_items))
    table[events.user, events.item] = 1
    return table


def peak_mib(work):
    """NumPy reports its arrays to tracemalloc, and kernels allocate nothing."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / MIB
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def events():
    """In no order, with many repeats, and with users and items of very different activity."""
    rng = np.random.default_rng(0)
    user = (USERS * rng.random(900) ** 2).astype(int)
    item = (ITEMS * rng.random(900) ** 2).astype(int)
    item[item == UNMET] = ITEMS - 1
    return events_of(user, item, rng.uniform(0, 100, 900))


@pytest.mark.parametrize("pair", [(2, 0), (0, 3), (-1, 0), (0, -1)])
def test_a_table_refuses_a_pair_outside_its_shape(pair):
    with pytest.raises(ValueError, match="index"):
        binary_matrix(*np.array([(1, 1), pair]).T, (2, 3))


# Counts


def decayed_counts(item, days, half_life):
    return np.bincount(item, 0.5 ** ((100 - np.asarray(days)) / half_life), ITEMS)[:ITEMS]


def test_popular_counts_every_event(events):
    scores = fitted("popular", events).score_items(requests_of(HISTORIES))
    assert_allclose(2**scores, np.tile(np.bincount(events.item), (len(HISTORIES), 1)))


def test_trending_halves_weights_whether_fitted_or_updated(events):
    expected = decayed_counts(events.item, events.time / DAY, 5)
    ordered = events.in_time_order()
    updated = fitted("trending", ordered[:20], half_life=5)
    updated.update(ordered[20:])
    for model in (fitted("trending", events, half_life=5), updated):
        [counts] = 2 ** model.score_items(requests_of([[3]]))
        assert_allclose(counts / counts.sum(), expected / expected.sum())


@pytest.mark.parametrize(("own_half_life", "own_order"), [(2, [9, 30, 5]), (200, [5, 9, 30])])
def test_repeat_puts_own_items_before_the_trending_ones(events, own_half_life, own_order):
    requests = requests_of([[5, 5, 30, 9, ITEMS + 1], []], days=[10, 20, 80, 90, 95])
    scores = fitted("repeat", events, half_life=5, own_half_life=own_half_life).score_items(requests)
    trending = np.argsort(-decayed_counts(events.item, events.time / DAY, 5)).tolist()
    assert np.argsort(-scores[0]).tolist() == own_order + [item for item in trending if item not in own_order]
    assert np.argsort(-scores[1]).tolist() == trending


# Item neighbours


def cosines(table, shrinkage):
    norms = np.linalg.norm(table, axis=0)
    similarity = table.T @ table / np.maximum(np.outer(norms, norms) + shrinkage, 1e-9)
    np.fill_diagonal(similarity, 0)
    return similarity


@pytest.mark.parametrize("shrinkage", [0, 7])
def test_item_knn_sums_cosines(events, shrinkage):
    model = fitted("item-knn", events, neighbours=1000, shrinkage=shrinkage)
    expected = dense(HISTORIES) @ (cosines(table_of(events), shrinkage) + np.eye(ITEMS))
    expected[:, UNMET] = 0
    assert_allclose(model.score_items(requests_of(HISTORIES)), expected, atol=1e-5)


@pytest.mark.parametrize("neighbours", [1, 2, 6, 7])
@pytest.mark.parametrize("n_items", [30, 400], ids=["dense", "sparse"])
def test_item_knn_keeps_each_history_items_best_neighbours(neighbours, n_items):
    rng = np.random.default_rng(1)
    events = events_of(rng.integers(150, size=1200), rng.integers(n_items, size=1200))
    similarity = cosines(table_of(events), 3)
    model = fitted("item-knn", events, neighbours=neighbours, shrinkage=3)
    scores = model.score_items(requests_of([[item] for item in range(n_items)], n_items))
    np.fill_diagonal(scores, 0)
    is_kept = scores > 1e-9
    assert_allclose(scores[is_kept], similarity[is_kept], rtol=1e-5)
    # Which of two equal neighbours is kept is open, so the values are compared.
    best = np.sort(similarity)
    best[:, :-neighbours] = 0
    assert_allclose(np.sort(scores), best, atol=1e-6)


# The random walk


@pytest.fixture(params=[False, True], ids=["through the users", "by the matrix"])
def either_way_to_walk(request, monkeypatch):
    monkeypatch.setattr(rp3beta.RandomWalk, "_matrix_pays", lambda *_: request.param)


def walk_oracle(table, histories, alpha, beta):
    def step(links):
        return links * np.maximum(links.sum(1, keepdims=True), 1) ** -alpha

    popularity = table.sum(0)
    starts = dense(histories) * (popularity > 0)
    return step(starts) @ step(table.T) @ step(table) / np.maximum(popularity, 1) ** beta


@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (0.6, 0.3), (0, 1)])
@pytest.mark.parametrize("count", [1, rp3beta.WALKS_AT_ONCE + 3])
@pytest.mark.usefixtures("either_way_to_walk")
def test_rp3beta_is_three_steps_for_any_size_of_batch(events, alpha, beta, count):
    histories = (HISTORIES[1:] * count)[:count]
    requests = requests_of(histories)
    expected = walk_oracle(table_of(events), histories, alpha, beta)
    model = fitted("rp3beta", events, alpha=alpha, beta=beta)
    assert_allclose(model.score_items(requests), expected, rtol=1e-5, atol=1e-12)
    assert_allclose(rp3beta.RandomWalk(events, alpha, beta).scores(requests), expected, rtol=1e-5)


def test_the_walk_follows_popularity_from_no_known_item(events):
    popularity = np.r_[table_of(events).sum(0), 0, 0]
    scores = rp3beta.RandomWalk(events, 1, 0.5).scores(requests_of([[], [UNMET, ITEMS + 1]], ITEMS + 2))
    assert_allclose(scores, [popularity / popularity.sum()] * 2, rtol=1e-6)


def test_the_walk_does_without_numba():
    code = "import sys, tarsbench.models.rp3beta; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_walk_builds_its_matrix_only_for_many_requests():
    rng = np.random.default_rng(0)
    events = events_of(rng.integers(2000, size=100_000), rng.integers(2000, size=100_000))
    walk = rp3beta.RandomWalk(events, 1, 0.5)
    few, many = (requests_of([[3, 4]] * count, 2000) for count in (300, 2000))
    assert peak_mib(lambda: walk.scores(few)) < 10  # the matrix takes 15, and so do the many scores
    assert peak_mib(lambda: walk.scores(many)) > 30


@pytest.mark.usefixtures("either_way_to_walk")
def test_the_walks_memory_is_bounded_with_many_users(monkeypatch):
    monkeypatch.setattr(rp3beta, "NUMBERS_AT_ONCE", 2**20)
    user = np.arange(200_000)
    walk = rp3beta.RandomWalk(events_of(user, user % ITEMS), 1, 0.5)
    requests = requests_of([[3, 4]] * rp3beta.WALKS_AT_ONCE)
    assert peak_mib(lambda: walk.scores(requests)) < 16  # users by 64 requests would be 49


# EASE


def ridge_weights(table, penalty):
    """Each item regressed on the others, without the paper's shortcut through one inverse."""
    n_items = table.shape[1]
    weights = np.zeros((n_items, n_items))
    for item in range(n_items):
        is_other = np.arange(n_items) != item
        others = table[:, is_other]
        gram = others.T @ others + penalty * np.eye(n_items - 1)
        weights[is_other, item] = np.linalg.solve(gram, others.T @ table[:, item])
    return weights


@pytest.mark.parametrize("penalty", [2, 300])
def test_ease_is_a_ridge_regression_on_the_other_items(events, penalty):
    expected = dense(HISTORIES) @ ridge_weights(table_of(events), penalty)
    model = fitted("ease", events, penalty=penalty)
    assert_allclose(model.score_items(requests_of(HISTORIES)), expected, atol=1e-5)
    assert model.remarks(events) == []


def test_ease_scores_whole_bands_of_items_and_the_rest():
    rng = np.random.default_rng(5)
    n_items = 150
    events = events_of(rng.integers(80, size=2000), rng.integers(n_items, size=2000))
    expected = dense(HISTORIES, n_items) @ ridge_weights(table_of(events), 5)
    assert_allclose(
        fitted("ease", events, penalty=5).score_items(requests_of(HISTORIES, n_items)), expected, atol=1e-5
    )


def test_ease_adds_one_for_an_own_item_if_it_may_be_listed(events):
    model = builtin("ease")(0, penalty=20)
    model.seen = "include"
    model.fit(events)
    expected = dense(HISTORIES[:2]) @ (ridge_weights(table_of(events), 20) + np.eye(ITEMS))
    assert_allclose(model.score_items(requests_of(HISTORIES[:2])), expected, atol=1e-5)


def test_ease_keeps_the_most_frequent_items_within_its_budget():
    rng = np.random.default_rng(2)
    n_items, n_kept = 3000, 512
    kept = np.sort(rng.choice(n_items, n_kept, replace=False))
    frequent = np.repeat(kept, 10)
    rare = np.tile(np.arange(n_items), 12)  # more events than that, but all of one user
    events = events_of(np.r_[rng.integers(200, size=len(frequent)), rare % 200], np.r_[frequent, rare])
    model = fitted("ease", events, penalty=10, memory_mib=1)
    assert peak_mib(lambda: model.fit(events)) < 4  # all the items would take 34

    table = table_of(events)[:, kept]
    precision = np.linalg.inv(table.T @ table + 10 * np.eye(n_kept))
    histories = [list(range(0, n_items, 7))]
    expected = np.zeros((1, n_items))
    weights = np.eye(n_kept) - precision / precision.diagonal()
    expected[:, kept] = dense(histories, n_items)[:, kept] @ weights
    assert_allclose(model.score_items(requests_of(histories, n_items)), expected, atol=1e-5)
    [remark] = model.remarks(events)
    assert "512 most frequent of 3,000" in remark


@pytest.mark.parametrize("size", [1, 2, 7, 8, 15, 30])
def test_the_tiled_inverse_reads_only_the_lower_triangle(size, monkeypatch):
    monkeypatch.setattr(inverse, "TILE", 7)
    factor = np.random.default_rng(size).normal(size=(size, size))
    whole = factor @ factor.T + np.eye(size)
    matrix = np.where(np.tri(size), whole, np.nan).astype(np.float32)
    inverse.invert_and_negate(matrix)
    assert_allclose(-matrix, np.linalg.inv(whole), atol=1e-5)


def test_ease_says_when_its_penalty_is_too_small():
    twins = events_of([0, 0], [0, 1])
    with pytest.raises(Diverged, match="penalty is too small"):
        fitted("ease", twins, penalty=1e-12)


# iALS


def exact_solves(table, fixed, alpha, penalty):
    """Equation 4 of Hu, Koren and Volinsky, for each row."""
    vectors = []
    for preference in table:
        weighted = fixed.T * (1 + alpha * preference)
        matrix = weighted @ fixed + penalty * np.eye(fixed.shape[1])
        vectors.append(np.linalg.solve(matrix, weighted @ preference))
    return np.array(vectors)


def als_oracle(table, factors, alpha, penalty, iterations):
    items = np.random.default_rng(0).normal(0, ials.INITIAL_SPREAD, (table.shape[1], factors))
    for _ in range(iterations):
        users = exact_solves(table, items, alpha, penalty)
        items = exact_solves(table.T, users, alpha, penalty)
    return exact_solves(dense(HISTORIES), items, alpha, penalty) @ items.T


@pytest.mark.parametrize("factors", [5, 20])
@pytest.mark.parametrize("block_cost", [ials.BLOCK_COST, 50], ids=["one block", "many"])
def test_ials_is_exact_als_when_its_solves_converge(events, factors, block_cost, monkeypatch):
    monkeypatch.setattr(ials, "BLOCK_COST", block_cost)
    monkeypatch.setattr(ials, "FIT_STEPS", 50)
    params = {"factors": factors, "alpha": 6, "penalty": 3, "iterations": 3}
    scores = fitted("ials", events, **params).score_items(requests_of(HISTORIES))
    assert_allclose(scores, als_oracle(table_of(events), **params), atol=2e-4)


def test_ials_reaches_the_same_optimum_with_its_few_steps(events):
    params = {"factors": 20, "alpha": 2, "penalty": 8, "iterations": 100}
    scores = fitted("ials", events, **params).score_items(requests_of(HISTORIES))
    assert_allclose(scores, als_oracle(table_of(events), **params), atol=1e-3)


def test_conjugate_gradients_need_no_more_steps_than_factors(events, monkeypatch):
    """Steepest descent would pass the tests above."""
    monkeypatch.setattr(ials, "FIT_STEPS", 3)
    monkeypatch.setattr(ials, "FOLD_IN_STEPS", 3)
    params = {"factors": 3, "alpha": 20, "penalty": 3, "iterations": 2}
    scores = fitted("ials", events, **params).score_items(requests_of(HISTORIES))
    assert_allclose(scores, als_oracle(table_of(events), **params), atol=2e-4)


@pytest.mark.parametrize("n_many", [0, 1, 15, 16, 17, 1100])
@pytest.mark.parametrize("n_few", [0, 1, 4, 7])
def test_panels_give_every_dot_product(n_few, n_many):
    rng = np.random.default_rng(0)
    few, many = pad(rng.normal(size=(n_few, 20))), pad(rng.normal(size=(n_many, 20)))
    assert_allclose(Panels(many).dot_products(few), few @ many.T, atol=1e-5)


# All four


@pytest.mark.parametrize("name", BATCH)
def test_no_known_history_gets_the_popular_items_and_new_items_come_last(name, events):
    popularity = table_of(events).sum(0)
    scores = fitted(name, events).score_items(requests_of([[], [UNMET, ITEMS + 1], [3]], ITEMS + 2))
    for row in scores[:2, :ITEMS]:
        assert_array_equal(row[:, None] > row, popularity[:, None] > popularity)
    assert (scores[:, ITEMS:] == -np.inf).all()


@pytest.mark.parametrize("name", BATCH)
def test_a_second_fit_forgets_the_first(name, events):
    model = fitted(name, events[:50])
    model.score_items(requests_of(HISTORIES))
    model.rng = np.random.default_rng(0)
    model.fit(events)
    requests = requests_of(HISTORIES)
    assert_array_equal(model.score_items(requests), fitted(name, events).score_items(requests))


@pytest.mark.parametrize("name", BATCH)
def test_threads_can_share_a_restored_model(name, events):
    model = fitted(name, events)
    batches = [requests_of([history] * 300) for history in HISTORIES * 3]
    restored = builtin(name)(1)
    restored.restore(model.state())
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(restored.score_items, batches))
    assert_array_equal(answers, [model.score_items(batch) for batch in batches])


@pytest.fixture(scope="module")
def many_events():
    rng = np.random.default_rng(4)
    return events_of(rng.integers(1500, size=150_000), 1000 * rng.random(150_000) ** 2).renumbered()


def assert_threads_change_nothing(many_events, name, monkeypatch, **params):
    requests = Histories(many_events).requests(np.arange(many_events.n_users), None, many_events.items)
    calls, helpers = [], threads._helpers
    monkeypatch.setattr(threads, "_helpers", lambda process: calls.append(process) or helpers(process))
    scores = []
    for count in (1, 2, 3):
        with threads.limited_threads(count):
            calls.clear()
            model = fitted(name, many_events, **params)
            assert bool(calls) == (count > 1 and name != "rp3beta")  # whose fit only keeps the table
            calls.clear()
            scores.append(model.score_items(requests))
            assert bool(calls) == (count > 1)
    assert_array_equal(scores[1], scores[0])
    assert_array_equal(scores[2], scores[0])


@pytest.mark.parametrize(
    ("name", "params"), [("item-knn", {"neighbours": 20}), ("ease", {}), ("ials", {"iterations": 2})]
)
def test_the_number_of_threads_changes_no_bit(many_events, name, params, monkeypatch):
    assert_threads_change_nothing(many_events, name, monkeypatch, **params)


@pytest.mark.usefixtures("either_way_to_walk")
def test_the_number_of_threads_changes_no_bit_of_a_walk(many_events, monkeypatch):
    assert_threads_change_nothing(many_events, "rp3beta", monkeypatch)


@pytest.mark.parametrize("name", BATCH)
def test_small_data_needs_no_thread(name, events, monkeypatch):
    monkeypatch.delattr(threads, "_helpers")
    with threads.limited_threads(2):
        assert np.isfinite(fitted(name, events).score_items(requests_of(HISTORIES))).all()


ODD = {
    "no events": ([], []),
    "five events": ([0, 0, 1, 2, 2], [0, 1, 1, 2, 0]),
    "one item": (range(50), [0] * 50),
    "one user": ([0] * 50_000, np.arange(50_000) % 500),
}


@pytest.mark.parametrize("name", BATCH)
@pytest.mark.parametrize("case", ODD)
def test_odd_data_gets_finite_scores(name, case):
    events = events_of(*ODD[case])
    scores = fitted(name, events).score_items(requests_of([[], [0], events.item], events.n_items))
    assert scores.shape == (3, events.n_items)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize(
    ("name", "params"),
    [("item-knn", {}), ("rp3beta", {}), ("ease", {"memory_mib": 4}), ("ials", {"iterations": 1})],
)
def test_a_hundred_thousand_sparse_items_fit_in_memory(name, params):
    n_items = 100_000
    user = np.random.default_rng(3).integers(20_000, size=3 * n_items)
    events = events_of(user, np.arange(3 * n_items) % n_items)
    requests = requests_of([[item] for item in range(256)], n_items)
    # The scores take 98 MiB, and users by items would take 7,600.
    assert peak_mib(lambda: fitted(name, events, **params).score_items(requests)) < 300
