"""The named datasets, where they are present."""

from itertools import permutations

import pandas as pd
import pytest
from support import cli, need, plan_of, refusal, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.data.builtin.catalogue import CATALOGUE
from tarsbench.data.builtin.download import find
from tarsbench.data.builtin.reviews import reviews_frame

COUNTS = {
    "ml-100k": (943, 1682, 100_000, 19_966, 2863, 97_392),
    "ml-1m": (6040, 3706, 1_000_209, 200_017, 104_449, 990_503),
    "epinions": (2874, 2624, 122_361, 24_473, 8594, 116_962),
    "epinions-slices": (2785, 2546, 117_746, 23_550, 8957, 112_497),
    "movietweetings": (16_554, 10_506, 100_000, 17_145, 12_735, 74_941),
    "ciao": (2551, 3038, 72_597, 14_520, 2729, 67_154),
}
EPINIONS_MATLAB_FILES = {
    "epinions": "rating_with_timestamp.mat",
    "epinions-slices": "rating_with_timestamp_11slices.mat",
}


@pytest.mark.parametrize("name", COUNTS)
def test_users_items_ratings_and_scored_ratings(name):
    need(name)
    ratings = load_dataset(name).ratings
    scored = [len(plan_of(ratings, protocol, ties="sequential").scored) for protocol in ("cl", "to", "too")]
    assert (ratings.n_users, ratings.n_items, len(ratings), *scored) == COUNTS[name]


@pytest.mark.parametrize("name", ["ml-100k", "ml-1m"])
def test_movielens_has_attributes(name):
    need(name)
    ratings = load_dataset(name).ratings
    first = ratings.items[ratings.items.ids == "1"].attributes
    assert (first["title"][0], first["genres"][0]) == ("Toy Story (1995)", "Animation|Children's|Comedy")
    assert set(ratings.users.attributes["age"]) == {"1", "18", "25", "35", "45", "50", "56"}


def test_epinions_is_read_from_its_own_spelling_and_cut_to_its_core(monkeypatch):
    rows = [
        (u, i, 3, 1 + (u + i) % 5, 2, 973234800 + 100 * u)
        for u in range(1, 22)
        for i in range(1, 21 - u // 21)
    ]
    text = "".join("".join(f"  {number:.7e}".replace("e+", "e+0") for number in row) + "\r\n" for row in rows)
    write("epinions/rating_with_timestamp.txt", text)
    monkeypatch.setenv("TARSBENCH_DATA", ".")
    shown = load_dataset("epinions").summary()
    assert (shown["users"], shown["ratings"], shown["first"]) == (20, 400, "2000-11-03T07:01:40Z")


def test_ciao_counts_its_ratings_of_0():
    need("ciao")
    dataset = load_dataset("ciao")
    assert dataset.facts["dropped_unrated"] > 0
    assert f"{dataset.facts['dropped_unrated']:,} unrated" in dataset.account


def test_unrated_applies_to_a_named_dataset():
    need("ml-100k")
    assert len(load_dataset("ml-100k", unrated=1).ratings) == 100_000 - 6110


@pytest.mark.parametrize("name", ["demo", "ml-100k"])
@pytest.mark.parametrize(
    "setting",
    [{"delimiter": ";"}, {"columns": {"time": "none"}}, {"time_unit": "ms"}, {"incomplete": "skip"}],
)
def test_a_setting_with_no_effect_is_refused(name, setting):
    with pytest.raises(TarsbenchError, match=f"{next(iter(setting))} has no effect"):
        load_dataset(name, **setting)


def test_a_setting_may_be_for_a_file_beside_a_built_in_dataset():
    users = write("u.csv", "id,town\n1,Köln\n".encode("mac_roman"))
    assert "Köln" in load_dataset("demo", users=users, encoding="mac_roman").ratings.users.attributes["town"]


def require_epinions_file(file_name):
    return find(CATALOGUE["epinions"], file_name) or pytest.skip(f"epinions/{file_name} is missing")


def test_reviews_frame_reads_the_text_and_matlab_editions_identically():
    text_rows = reviews_frame(require_epinions_file("rating_with_timestamp_first942users.txt"))
    matlab_rows = reviews_frame(require_epinions_file("rating_with_timestamp.mat"))
    assert (len(text_rows), len(matlab_rows)) == (36_349, 922_267)
    pd.testing.assert_frame_equal(text_rows, matlab_rows.head(len(text_rows)))
    # The text edition has eight significant digits, which is exact for the remaining rows too.
    assert all(float(f"{time:.7e}") == time for time in matlab_rows.time.unique())


@pytest.mark.parametrize(("requested", "actual"), list(permutations(EPINIONS_MATLAB_FILES)))
def test_locate_rejects_the_other_epinions_edition(monkeypatch, requested, actual):
    source = require_epinions_file(EPINIONS_MATLAB_FILES[actual])
    misnamed = write(f"epinions/{EPINIONS_MATLAB_FILES[requested]}", source.read_bytes())
    monkeypatch.setenv("TARSBENCH_DATA", ".")
    destination = misnamed.with_name(source.name)
    assert f"the dataset {actual}; move it to {destination}" in refusal("data", "show", requested)
    misnamed.rename(destination)
    assert str(destination) in cli("data", "fetch", actual).stdout


def test_read_reviews_rejects_slice_numbers_in_the_text_edition(monkeypatch):
    write("epinions/rating_with_timestamp.txt", "1 1 3 4 2 1\n2 1 3 5 2 11\n")
    monkeypatch.setenv("TARSBENCH_DATA", ".")
    assert "slice numbers" in refusal("data", "show", "epinions")
