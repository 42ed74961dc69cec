"""Lists for many users, for visitors, and from what is in stock."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import QUICK, RANKERS, RATING_MODELS, cli, demo, frame_of, refusal, write

import tarsbench
from tarsbench.serving import lists

FRAME = frame_of(demo(1500)).sort_values("time", kind="stable", ignore_index=True)
ITEMS = sorted(set(FRAME.item))
RECOMMEND = ["recommend", "m.model"]


def saved(name, frame=FRAME, **keywords):
    model = tarsbench.train(frame, name, **QUICK.get(name, {}) | keywords)
    model.save("m.model")
    return model


def listed(*arguments):
    done = cli(*RECOMMEND, *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return pd.DataFrame(json.loads(done.stdout))


@pytest.mark.parametrize("name", ["biases", "ease"])
def test_everyones_lists_are_each_ones_own_in_batches_of_any_size(name, monkeypatch):
    model = saved(name)
    monkeypatch.setattr(lists, "SCORES_AT_ONCE", 7 * len(ITEMS))
    done = cli(*RECOMMEND, "--all", "-k", 3, "--out", "out/lists.csv")
    written = pd.read_csv("out/lists.csv", dtype={"user": str, "item": str})
    assert list(written) == ["user", "rank", "item", "prediction", "title", "genres"]
    users = FRAME.user.unique()
    assert f"{len(users)}/{len(users)}" in done.stderr and not done.stdout
    alone = pd.concat([model.recommend(user, k=3).assign(user=user) for user in users], ignore_index=True)
    pd.testing.assert_frame_equal(written.iloc[:, :4], alone[list(written)[:4]], check_dtype=False)
    among_strangers = model.recommend(["x", users[1], "y", users[0]], k=3)
    assert among_strangers["item"][9:].tolist() == alone["item"][:3].tolist()
    assert among_strangers["item"][:3].tolist() == model.recommend("z", k=3)["item"].tolist()


@pytest.mark.parametrize(
    "content",
    [
        "2\n1\n",
        "\ufeff2\r\n\r\n1 \r\n2",
        '"2"\n"1"\n',
        "user\n2\n1\n",
        "Customer ID\n2\n1\n",
        "# for Monday\nname;customer_id\nAnn Lee;2\nBob;1\n",
        "id,customer_id\n900,2\n901,\n902,1\n",
        '{"user": 2}\n{"user": 1}\n',
        "user\n2\n1\n".encode("utf-16"),
    ],
    ids=repr,
)
def test_a_file_of_users_as_people_save_it(content):
    saved("popular")
    assert listed("--users", write("users.csv", content), "-k", 1).user.tolist() == ["2", "1"]


def test_an_id_on_a_line_of_its_own_may_look_like_anything():
    names = ["item", "Toy Story", "Smith, John", "Item 1", "#1", "007"]
    model = saved("popular", pd.DataFrame({"user": "ann", "item": [*names, "other"]}))
    assert set(model.recommend("bob", only=write("ids.txt", "\n".join(names)))["item"]) == set(names)
    assert model.recommend("bob", only=write("one.txt", "007"))["item"].tolist() == ["007"]


def test_files_of_ids_that_would_be_misread_are_refused():
    saved("popular")
    for flag, content, cause in [
        ("--exclude", "1,12\n2,0\n", "several fields"),
        ("--exclude", "id,sku\n1,2\n2,3\n", "'id' and 'sku' could each be the item"),
        ("--exclude", "1.0\n2.0\n", "write them alike"),
        ("--only", "a\nb\n", "none of its items, such as 'a',"),
        ("--only", "", "none of its items"),
    ]:
        message = refusal(*RECOMMEND, "--all", flag, write("ids.csv", content))
        assert "ids.csv: " in message and cause in message
    assert "ids.csv is empty" in refusal(*RECOMMEND, "--users", "ids.csv")
    assert listed("--user", 1, "--exclude", "ids.csv").equals(listed("--user", 1))


BIASES = tarsbench.train(FRAME, "biases")


@given(st.sets(st.sampled_from(ITEMS), min_size=1), st.sets(st.sampled_from(ITEMS)), st.integers(1, 12))
def test_only_and_exclude_thin_the_whole_list_before_it_is_cut(only, exclude, k):
    whole = BIASES.recommend("2", k=len(ITEMS))["item"]
    found = BIASES.recommend("2", k=k, only=only, exclude=exclude)
    assert found["item"].tolist() == whole[whole.isin(only - exclude)].head(k).tolist()
    assert found["rank"].tolist() == list(range(1, len(found) + 1))


@pytest.mark.parametrize("name", ["item-knn", "rp3beta", "ease", "ials", "mean"])
def test_a_visitor_gets_the_list_of_a_user_with_that_history(name):
    saved(name)
    history = FRAME.item[FRAME.user == "2"].tolist()
    visitors = listed("--history", *history, "no such item", "-k", 5)
    if name == "mean":  # a visitor's stars are the items' means, which only shade the walk
        assert len(set(visitors["item"]) & set(listed("--user", 2, "-k", 5)["item"])) >= 4
    else:
        assert visitors.equals(listed("--user", 2, "-k", 5))


@pytest.mark.parametrize("name", ["trail", "sasrec", "repeat"])
def test_a_visitors_list_follows_the_order_of_the_history(name):
    steps = [(user, (user + step) % 12) for user in range(240) for step in range(6)]
    frame = pd.DataFrame(steps, columns=["user", "item"]).assign(time=lambda rows: 10**9 + 60 * rows.index)
    if name == "repeat":
        model = tarsbench.train(frame, name, seen="include")
        assert set(model.recommend(history=[3, 8], k=2)["item"]) == {"3", "8"}
        return
    model = tarsbench.train(frame, name)
    assert [model.recommend(history=items, k=1)["item"][0] for items in ([2, 3, 4], [7, 8])] == ["5", "9"]


def catalogue_with_new_items():
    """Everyone likes the comedies, and nobody has met the last two items."""
    rng = np.random.default_rng(0)
    pairs = [(user, item) for user in range(60) for item in rng.permutation(20)[:10]]
    frame = pd.DataFrame(pairs, columns=["user", "item"])
    frame = frame.assign(rating=5 - 4 * (frame["item"] % 2), time=10**9 + 60 * frame.index)
    rows = [f"{item},Film {item},{'Horror' if item % 2 else 'Comedy'}\n" for item in [*range(20), 21, 20]]
    return frame, write("items.csv", "id,title,genres\n" + "".join(rows))


@pytest.mark.parametrize("name", [*RATING_MODELS, *RANKERS])
def test_items_with_only_attributes_are_offered_on_request(name):
    frame, items = catalogue_with_new_items()
    more = {"epochs": 30} if name in ("cnn", "tcpr") else {}
    model = saved(name, frame, items=items, **more)
    assert len(model.recommend(1, k=30)) == 10
    offered = listed("--user", 1, "stranger", "--min-ratings", 0, "-k", 30)
    assert offered.user.value_counts().to_dict() == {"1": 12, "stranger": 22}
    new = offered[(offered.user == "1") & offered["item"].isin(["20", "21"])].set_index("item")
    assert new.title.to_dict() == {"20": "Film 20", "21": "Film 21"}
    if name in RATING_MODELS:
        asked = model.predict(pd.DataFrame({"user": 1, "item": new.index}))
        np.testing.assert_allclose(asked.prediction, new.prediction, atol=1e-4)
    if name.startswith("drift") or name in ("cnn", "tcpr"):
        assert new.prediction["20"] > new.prediction["21"] + 0.5
    if name in RANKERS:
        assert new.prediction.notna().tolist() == [name == "trail"] * 2


def test_out_replaces_only_lists_and_keeps_text_as_text():
    saved("popular", pd.DataFrame({"user": ["=1+1", "bob"], "item": ["a", "@b"]}))
    for _ in range(2):
        assert cli(*RECOMMEND, "--user", "=1+1", "--out", "lists.csv").returncode == 0
    assert Path("lists.csv").read_text().splitlines()[1].startswith("'=1+1,1,'@b,")
    cli(*RECOMMEND, "--history", "a", "@b", "--out", "lists.csv")
    assert Path("lists.csv").read_text() == "user,rank,item,prediction,title,genres\n"
    for precious in ("m.model", write("orders.csv", "user,item\n1,2\n")):
        assert "is not a file of lists" in refusal(*RECOMMEND, "--all", "--out", precious)


def test_whose_lists_is_said_in_just_one_way():
    saved("popular")
    assert "just one of" in refusal(*RECOMMEND) == refusal(*RECOMMEND, "--all", "--user", 1)
    assert listed("--user", 3, 1, "-k", 1, "--user", 2).user.tolist() == ["3", "1", "2"]
    assert cli("recommend", "--user", 1, "m.model").stdout == cli(*RECOMMEND, "--user", 1).stdout != ""


def test_a_catalogue_with_two_columns_of_rated_ids_needs_one_named():
    orders = pd.DataFrame({"user": "ann", "sku": [1, 2]})
    items = write("items.csv", "id,product_id,name\n2,1,Kettle\n1,2,Tent\n")
    with pytest.raises(tarsbench.TarsbenchError, match=r"could each be the id.*item_columns\.id"):
        tarsbench.train(orders, "popular", items=items)
    model = tarsbench.train(orders, "popular", items=items, item_columns={"id": "product_id"})
    assert model.recommend("bob", only=[1]).title.tolist() == ["Kettle"]
