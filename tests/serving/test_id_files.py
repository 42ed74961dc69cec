"""Ids in `only`, `exclude` and later files: filters for each user, JSON arrays, "#" and leading zeros."""

import json
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter
from support import cli, refusal, write

import tarsbench
from tarsbench.serving import lists

ITEMS = ["1", "2", "3", "@4"]
USERS = ["ann", "=bob", "cem"]
PAIRS = [("ann", "1"), ("ann", "@4"), ("=bob", "2"), ("dan", "3")]
PAIR_TABLE = pd.DataFrame(PAIRS, columns=["user", "item"])
PAIR_FILTERS = {
    "csv": "user,item\nann,1\nann,@4\n=bob,2\ndan,3\n",
    "orders": "order;sku;Customer ID\n9;1;ann\n9;@4;ann \n8;2;=bob\n7;3;\n6;;cem\n",
    "json": PAIR_TABLE.to_json(orient="records"),
    "frame": PAIR_TABLE,
    "indexed frame": PAIR_TABLE.set_index("user"),
    "pairs": PAIRS,
    "dict": {"ann": ["1", "@4"], "=bob": [2], "cem": []},
    "series": PAIR_TABLE.groupby("user")["item"].agg(list),
}


def train_popular(items=ITEMS, users=USERS):
    """Save and return a model that may recommend any of `items` to any of `users`."""
    rows = pd.DataFrame([(user, item) for user in users for item in items], columns=["user", "item"])
    model = tarsbench.train(rows, "popular", seen="include")
    model.save("m.model")
    return model


def group_items(recommendations):
    return recommendations.groupby("user")["item"].agg(set).to_dict()


@pytest.mark.parametrize("kind", PAIR_FILTERS)
def test_recommend_applies_each_filter_row_to_its_user(kind, monkeypatch):
    monkeypatch.setattr(lists, "SCORES_AT_ONCE", len(ITEMS))
    model, pairs = train_popular(), PAIR_FILTERS[kind]
    if isinstance(pairs, str):
        pairs = write("pairs.txt", pairs)
    expected = {"ann": {"2", "3"}, "=bob": {"1", "3", "@4"}, "cem": set(ITEMS)}
    assert group_items(model.recommend(USERS, exclude=pairs)) == expected
    assert group_items(model.recommend(USERS, only=pairs)) == {"ann": {"1", "@4"}, "=bob": {"2"}}


def test_recommend_excludes_a_previous_list_file_by_user():
    model = train_popular()
    model_lists = ["recommend", "m.model", "--out", "lists.csv"]
    assert cli(*model_lists, "--all", "--only", write("p.csv", PAIR_FILTERS["csv"])).returncode == 0
    expected = {"ann": {"2", "3"}, "=bob": {"1", "3", "@4"}}
    assert group_items(model.recommend(Path("lists.csv"), exclude="lists.csv")) == expected
    assert len(model.recommend(history=["1"], exclude="lists.csv")) == len(ITEMS)


def test_recommend_excludes_a_previous_list_for_a_history():
    model = train_popular()
    assert cli("recommend", "m.model", "--history", 1, "-k", 3, "--out", "lists.csv").returncode == 0
    assert model.recommend(history=["1"], exclude="lists.csv")["item"].tolist() == ["@4"]


def test_recommend_applies_filter_rows_to_an_unknown_user():
    assert train_popular().recommend("dan", only=PAIR_TABLE)["item"].tolist() == ["3"]


def test_recommend_does_not_take_an_author_column_as_the_user():
    stock = write("stock.csv", "isbn,author_id\n1,ann\n2,cem\n")
    assert set(train_popular().recommend("ann", only=stock)["item"]) == {"1", "2"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ann,1\ncem,2\n", "'user,item'"),
        ("sku,email\n1,supplier@example.com\n", "'email' has no known user"),
        ("user_id,uid,item\nann,1,2\n", "could each be the user"),
        ('[["ann", "1"]]', "expected a JSON array of ids"),
        ('{"ann": ["1"], "cem": ["2"]}', "expected a JSON array of ids"),
        ('["1",\n"2"', "line 2: not valid JSON"),
        ("['1', '2']", "line 1: not valid JSON"),
    ],
)
def test_recommend_rejects_an_ambiguous_filter(content, message):
    train_popular()
    assert message in refusal("recommend", "m.model", "--all", "--exclude", write("ids.txt", content))


@pytest.mark.parametrize(
    "content",
    [
        '["1", "2", "3"]',
        "[1,2,null,3]\n",
        json.dumps([1, "2", 3], indent=2),
        '{"skus": [1, 2, 3]}',
        '["1", "2", "3"]'.encode("utf-16"),
    ],
    ids=repr,
)
def test_recommend_reads_a_json_array(content):
    model, path = train_popular(users=["1", "2", "3"]), write("ids.json", content)
    assert set(model.recommend("1", only=path)["item"]) == {"1", "2", "3"}
    assert model.recommend("1", exclude=path)["item"].tolist() == ["@4"]


def test_recommend_reads_a_json_array_of_users():
    users = write("users.json", '["cem", "ann"]')
    assert train_popular().recommend(users, k=1).user.tolist() == ["cem", "ann"]


def test_recommend_reads_an_id_in_brackets_as_an_id():
    model = train_popular(["[500] Days", "[REC]", "other"])
    assert model.recommend("ann", exclude=write("ids.txt", "[500] Days\n[REC]"))["item"].tolist() == ["other"]


@pytest.mark.parametrize("prefix", ["", "sku\n", "# sold out\n", "#export\nsku\n", "#999\n" * 300], ids=len)
def test_recommend_reads_ids_that_start_with_a_hash(prefix):
    names = ["#001", "#002", "#003"]
    model, path = train_popular(names, names), write("ids.txt", f"{prefix}#001\n# a note\n#002\n")
    assert model.recommend("#001", exclude=path)["item"].tolist() == ["#003"]
    assert set(model.recommend("#001", only=path)["item"]) == {"#001", "#002"}


def test_recommend_reads_ids_that_start_with_a_hash_from_a_workbook():
    with xlsxwriter.Workbook("ids.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["#1", "#2"])
    assert train_popular(users=["#1", "#2"]).recommend(Path("ids.xlsx"), k=1).user.tolist() == ["#1", "#2"]


def test_recommend_skips_comments_among_users():
    users = write("users.txt", "#Monday\nann\n# new\ncem\n")
    assert train_popular().recommend(users, k=1).user.tolist() == ["ann", "cem"]


SPELLINGS = pytest.mark.parametrize(
    ("known", "other"), [("007", "7"), ("7", "007"), ("007", "0007"), ("007", "7.0"), ("7.0", "7")]
)


def make_ratings(role, ids):
    return pd.DataFrame({"user": "a", "item": "b", "rating": [1, 5, 3][: len(ids)]} | {role: ids})


@SPELLINGS
@pytest.mark.parametrize("role", ["user", "item"])
@pytest.mark.parametrize("method", ["update", "predict"])
def test_later_file_is_rejected_for_a_respelled_id(known, other, role, method):
    model = tarsbench.train(make_ratings(role, [known, "100"]), "mean")
    with pytest.raises(tarsbench.TarsbenchError, match=f"the {role} '{other}' where .* has '{known}'"):
        getattr(model, method)(make_ratings(role, ["100", other]))


@SPELLINGS
def test_recommend_rejects_a_respelled_id(known, other):
    train_popular([known, "100"], [known, "100"])
    path = write("ids.txt", f"100\n{other}\n")
    pairs = write("pairs.csv", f"user,item\n{other},100\n")
    for arguments in (
        ["--user", other],
        ["--users", path],
        ["--history", "100", other],
        ["--all", "--only", path],
        ["--all", "--exclude", path],
        ["--all", "--exclude", pairs],
    ):
        assert f"'{other}' where the training data has '{known}'" in refusal(
            "recommend", "m.model", *arguments
        )


def test_update_rejects_a_catalogue_with_respelled_ids():
    ratings = make_ratings("item", ["007", "100"])
    model = tarsbench.train(ratings, "mean", items=write("items.csv", "id,title\n007,A\n100,B\n"))
    with pytest.raises(tarsbench.TarsbenchError, match="'7' where the training data has '007'"):
        model.update(ratings, items=write("items.csv", "id,title\n7,A\n100,B\n"))


def test_update_accepts_ids_that_are_shown_to_differ():
    model = tarsbench.train(make_ratings("item", ["007", "008"]), "mean")
    assert model.update(make_ratings("item", ["007", "7", "9"])) == (2, 1)
    assert model.update(make_ratings("item", ["8"]), trim_ids=False) == (1, 0)


def test_recommend_reports_that_a_table_without_a_user_column_applies_to_everyone():
    tarsbench.train("demo", "popular", size=100).save("m.model")
    write("items.csv", "konto,item\n1,2\n")
    done = cli("recommend", "m.model", "--user=1", "--exclude=items.csv")
    assert "applies to every user (ignored columns: 'konto')" in done.stderr
