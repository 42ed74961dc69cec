"""Saved rankers, and the order of a rating model's list."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import QUICK, RANKERS, cli, demo, frame_of, refusal

import tarsbench
from tarsbench.evaluation import rating_scores

FRAME = frame_of(demo(1500)).sort_values("time", kind="stable", ignore_index=True)
EVENTS = FRAME.drop(columns="rating")
USERS = [*FRAME.user.unique(), "a stranger"]


@pytest.mark.parametrize("name", RANKERS)
def test_a_saved_ranker_lists_as_before_from_any_thread(name):
    model = tarsbench.train(EVENTS, name, **QUICK.get(name, {}))
    model.save("m.model")
    lists, loaded = model.recommend(USERS, k=5), tarsbench.load("m.model")
    assert len(lists) == 5 * len(USERS) and lists.merge(EVENTS).empty
    assert loaded.recommend(USERS, k=5).equals(lists)
    with ThreadPoolExecutor(4) as pool:
        alone = pd.concat(pool.map(lambda user: loaded.recommend(user, k=5), USERS))
    np.testing.assert_allclose(alone.prediction, lists.prediction, rtol=1e-3, atol=1e-4)
    assert "only ranks" in refusal("predict", "m.model", "q.csv")
    assert "order of its own" in refusal("recommend", "m.model", "--user", 1, "--by", "rating")


@pytest.mark.parametrize("name", ["popular", "trending", "repeat"])
def test_updates_give_the_model_of_all_the_events(name):
    model = tarsbench.train(EVENTS[:500], name, seen="include")
    for stop in (900, 1500):
        model.update(FRAME[:stop])
        model.save("m.model")
        model = tarsbench.load("m.model")
    whole = tarsbench.train(EVENTS, name, seen="include").recommend(USERS)
    pd.testing.assert_frame_equal(model.recommend(USERS), whole)


def test_a_model_trained_with_seen_include_recommends_repeats():
    EVENTS.to_csv("r.csv", index=False)
    cli("train", "--dataset", "r.csv", "--model", "repeat", "--set", "seen=include", "--out", "m.model")
    [top] = json.loads(cli("recommend", "m.model", "--user", 1, "-k", 1, "--json").stdout)
    own = EVENTS[EVENTS.user == "1"]
    assert top["item"] in set(own.item[own.time == own.time.max()])


def test_interest_is_the_walk_plus_the_stars_and_is_the_default():
    model = tarsbench.train(FRAME, "biases")
    model.save("m.model")
    table = pd.crosstab(FRAME.user, FRAME.item).astype(float)
    to_items = table.div(table.sum(axis=1), axis=0) ** rating_scores.WALK_ALPHA
    to_users = (table / table.sum()).T ** rating_scores.WALK_ALPHA
    walk = to_items.loc["1"] @ to_users @ to_items / table.sum() ** rating_scores.WALK_BETA
    stars = model.predict(pd.DataFrame({"user": "1", "item": table.columns})).prediction.to_numpy() - 3
    interest = np.log(walk + rating_scores.SMALLEST_WALK) + rating_scores.STARS_WEIGHT * stars
    expected = interest[table.loc["1"] == 0].nlargest(10).index.tolist()

    done = cli("recommend", "m.model", "--user", 1, "--json")
    assert [row["item"] for row in json.loads(done.stdout)] == expected
    assert "ordered by interest" in done.stderr
    by_rating = json.loads(cli("recommend", "m.model", "--user", 1, "--json", "--by", "rating").stdout)
    assert [row["item"] for row in by_rating] == model.recommend(1, by="rating").item.tolist() != expected


@pytest.mark.parametrize(
    "model", [{"name": "biases", "by": "interest"}, {"name": "biases"}, {"name": "trending"}], ids=str
)
def test_an_experiment_measures_the_lists_that_are_served(model):
    tarsbench.run(
        datasets=FRAME, protocols="to", models=model, metrics="ndcg@10", jobs=0, out="out", predictions=True
    )
    ranks = pd.read_csv("out/ranks.csv", dtype={"user": str, "item": str})
    by = model.get("by", "rating") if model["name"] == "biases" else None
    served = tarsbench.train(FRAME[:1200], model["name"]).recommend(USERS, k=1000, by=by)
    both = ranks.merge(served, on=["user", "item"])
    assert len(both) == len(ranks) and both.rank_x.tolist() == both.rank_y.tolist()
