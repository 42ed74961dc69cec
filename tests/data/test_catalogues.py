"""Attribute tables: their id, title and genres, their repeated ids, and the field's known layouts."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cli, need, refusal, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.data.builtin.catalogue import CATALOGUE
from tarsbench.data.builtin.download import locate

RATINGS = "user,product_id,rating\n5,1,4\n5,2,2\n6,1,5\n"
KETTLE_AND_TENT = {
    "1": {"title": "Kettle, red", "genres": "Home|Steel"},
    "2": {"title": "Tént: 2", "genres": "Camp"},
}
SAME = {
    "a shop's names": 'SKU;Product Name;Category\n1;"Kettle, red";Home|Steel\n2;Tént: 2;Camp\n',
    "description": 'Items,,\nStockCode,Description,genre\n1,"Kettle, red",Home|Steel\n2,Tént: 2,Camp\n',
    "movies.dat": "1::Kettle, red::Home|Steel\r\n\r\n2::Tént: 2::Camp".encode("latin-1"),
    "recbole": "item_id:token\tname:token_seq\tclass:token_seq\n1\tKettle, red\tHome Steel\n2\tTént: 2\tCamp",
    "a row a value": "id\ttitle\tgenres\n1\tKettle, red\tHome\n2\tTént: 2\tCamp\n1\t\tSteel\n1\t\tHome\n",
    "json": json.dumps(
        {
            "errors": [],
            "data": {
                "products": [
                    {"id": 1, "name": "Kettle, red", "categories": ["Home", "Steel"]},
                    {"id": 2, "name": "Tént: 2", "categories": ["Camp"]},
                ]
            },
        },
        indent=1,
    ),
}


def by_id(entities):
    return pd.DataFrame(entities.attributes, entities.ids).to_dict("index")


def loaded(table, role="items", **settings):
    return load_dataset(write("r.csv", RATINGS), **{role: write("table", table)}, **settings)


@pytest.mark.parametrize("kind", SAME)
def test_reads_like_a_clean_table(kind):
    assert by_id(loaded(SAME[kind]).events.items) == KETTLE_AND_TENT


def test_u_item_has_a_flag_for_each_genre():
    rows = '1|"Up" (1990)|01-Jan-1990||url|0|1' + "|0" * 16 + "|1\n2|Down||||1" + "|0" * 18
    assert by_id(loaded(rows).events.items) == {
        "1": {"title": '"Up" (1990)', "genres": "Action|Western"},
        "2": {"title": "Down", "genres": "unknown"},
    }


@pytest.mark.parametrize(
    "table", ["5|17|F|pilot|111\n6|35|M|baker|2", "5::F::1::pilot::111\n6::M::35::baker::2"]
)
def test_movielens_users(table):
    assert by_id(loaded(table, "users").events.users) == {
        "5": {"gender": "F", "age": "1", "occupation": "pilot"},
        "6": {"gender": "M", "age": "35", "occupation": "baker"},
    }


@pytest.mark.parametrize(
    "table",
    [
        "1,2003,Up, Up, and Away\n2,NULL,Down\n",
        "Films,,,,\n1,2003,Up, Up, and Away\n,,,,\n2,NULL,Down,,\n",
        '1,2003,"Up, Up, and Away"\n2,NULL,Down\n',
        '"1";"2003";"Up, Up, and Away"\n"2";"NULL";"Down"\n',
    ],
)
def test_netflix_titles_have_bare_commas(table):
    assert by_id(loaded(table).events.items) == {
        "1": {"year": "2003", "title": "Up, Up, and Away"},
        "2": {"year": "", "title": "Down"},
    }


@given(
    st.dictionaries(st.integers(1, 99), st.sets(st.integers(1, 9), min_size=1), min_size=1),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_netflix_blocks_give_their_item_to_each_row(blocks, newline):
    lines, expected = [], []
    for item, users in blocks.items():
        lines += [f"{item}:", *(f"{user},{user % 5 + 1},2005-03-14" for user in users)]
        expected += [(str(user), str(item), user % 5 + 1) for user in users]
    lines += ["100:", "1,1,2005-03-15", "2,2,2005-03-15"]
    events = load_dataset(write("combined.txt", newline.join(lines))).ratings[:-2]
    assert (
        list(zip(events.users.ids[events.user], events.items.ids[events.item], events.value, strict=True))
        == expected
    )


def test_a_fault_in_a_known_layout_names_its_line():
    with pytest.raises(TarsbenchError, match="line 6: the rating 'x'"):
        load_dataset(write("b.txt", "\n1:\n5,3,2005-03-14\n2:\n3:\n6,x,2005-03-14\n"))
    with pytest.raises(TarsbenchError, match=r"table, line 3: expected 3 fields, .* movies\.dat"):
        loaded("1::Up::War\n\n2::Down\n")


@pytest.mark.parametrize(
    "table",
    [
        "id,product_id,title\n2,1,a\n1,2,b\n",  # named as in the ratings
        "id,product_id,title\n1,901,a\n2,902,b\n",  # but here that one holds no rated id
        "sku,isbn,title\n1,901,a\n2,902,b\n",
    ],
)
def test_the_id_is_the_column_that_holds_the_rated_ids(table):
    assert list(loaded(table).events.items.attributes["title"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("ref,label\n1,a\n", "no id column.* item_columns.id=NAME"),
        ("sku,isbn,title\n1,2,a\n2,1,b\n", "'sku' and 'isbn' could each be the id.* item_columns.id=NAME"),
        ("id,Item Name,Product Name\n1,a,b\n", "could each be the title.* item_columns.title=NAME"),
        ("id,category,categories\n1,a,b\n", "could each be the genres.* item_columns.genres=NAME"),
        ("1,a,b\n2,c,d\n", "has no header.* item_columns.id=1"),
        ("id,title\n001,a\n", "'001', is a rated item, such as '1'.* item_columns.id=NAME"),
        ("id,title\n1,a\n1,b\n", "line 3: the item '1' appears again with another title"),
        ("id,paid\n1,5\n1,6\n", "line 3: the item '1' appears again with another paid"),
        ("user,product_id,tag\n5,1,dull\n6,1,fine\n", "has a row for each event"),
    ],
)
def test_a_table_that_cannot_be_told_is_refused(table, words):
    with pytest.raises(TarsbenchError, match=rf"^table.*{words}"):
        loaded(table)


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (
            "Export\nshelf,ref,label\nCamp,A,Tent\nHome,B,Pan\n",
            {"id": "ref", "title": "label", "genres": "shelf"},
        ),
        ("Camp,A,Tent\nHome,B,Pan\n", {"id": 2, "title": 3, "genres": 1}),
    ],
)
def test_settings_name_the_columns(table, columns):
    ratings = write("r.csv", "user,item,rating\nann,A,1\nann,B,2\n")
    assert by_id(load_dataset(ratings, items=write("i.csv", table), item_columns=columns).events.items) == {
        "A": {"title": "Tent", "genres": "Camp"},
        "B": {"title": "Pan", "genres": "Home"},
    }


def test_the_columns_are_named_by_flags_too():
    write("r.csv", RATINGS)
    write("i.csv", "ref,title,label\n1,Dr,Kettle\n")
    flags = ["--set", "item_columns.id=ref", "--set", "item_columns.title=label"]
    assert "set items=FILE" in refusal("data", "show", "r.csv", *flags)
    cli("train", "--dataset", "r.csv", "--model", "mean", *flags, "--set", "items=i.csv", "--out", "m")
    assert "Kettle" in cli("recommend", "m", "--user", "new").stdout


def test_orders_as_the_catalogue_give_away_no_event():
    orders = "customer_id,sku,Product Name,colour,stars\na,1,Pan,red,1\nb,1,Pan (old),red,5\nb,2,Tent,,3\n"
    dataset = load_dataset(write("orders.csv", orders), items="orders.csv")
    assert by_id(dataset.events.items) == {
        "1": {"title": "Pan", "colour": "red"},
        "2": {"title": "Tent", "colour": ""},
    }
    assert "'customer_id', 'stars' ignored" in dataset.account


@pytest.mark.parametrize("step", [1, -1])
def test_attributes_from_orders_are_invariant_to_row_order(step):
    rows = ["a,1,Pot,Kitchen", "b,1,Pan,Camping"][::step]
    path = write("orders.csv", "\n".join(["user,item,title,genres", *rows]))
    attributes = by_id(load_dataset(path, items=path).events.items)
    assert attributes == {"1": {"title": "Pan", "genres": "Camping|Kitchen"}}


def test_a_user_gets_no_genres_from_orders():
    path = write("orders.csv", "user,item,genres,town\na,1,Home,Rome\na,2,Camp,Rome\n")
    assert by_id(load_dataset(path, users=path).events.users) == {"a": {"town": "Rome"}}


def test_rows_with_no_id_may_be_skipped():
    table = "sku,name\n1,Pan\n,Gift card\n"
    with pytest.raises(TarsbenchError, match="line 3: the item is empty; set incomplete=skip"):
        loaded(table)
    assert "1 row with no id dropped" in loaded(table, incomplete="skip").account


def test_those_with_no_event_are_unmet():
    dataset = loaded("1::Up::War\n3::Over::Drama\n", users=write("u.csv", "id,town\n5,Rome\n7,Oslo\n"))
    assert by_id(dataset.unmet_items) == {"3": {"title": "Over", "genres": "Drama"}}
    assert by_id(dataset.unmet_users) == {"7": {"town": "Oslo"}}


def test_a_named_dataset_keeps_the_films_that_nobody_rated():
    need("ml-1m")
    unmet = by_id(load_dataset("ml-1m").unmet_items)
    assert len(unmet) == 3883 - 3706 and all(film["title"] for film in unmet.values())


def test_movielens_by_path_is_the_named_dataset():
    need("ml-100k")
    paths = locate(CATALOGUE["ml-100k"])
    by_path = load_dataset(paths["u.data"], users=paths["u.user"], items=paths["u.item"])
    assert by_path.checksum == load_dataset("ml-100k").checksum


def test_one_json_object_may_hold_several_tables():
    events = [{"user": "a", "item": 1, "rating": 2}, {"user": "b", "item": 1, "rating": 4}]
    write("all.json", json.dumps({"items": [{"id": 1, "title": "Pan"}], "new": events, "old": events[::-1]}))
    with pytest.raises(TarsbenchError, match=r"several tables \('new', 'old'\).*sheet=new"):
        load_dataset("all.json")
    ratings = load_dataset("all.json", sheet="old", items="all.json").ratings
    assert (list(ratings.value), by_id(ratings.items)) == ([4, 2], {"1": {"title": "Pan"}})
