import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import demo, frame_of, plan_of, ratings_of, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.splits.holdout import RandomSplit


@given(
    st.lists(st.tuples(*[st.integers(0, 5)] * 2, st.integers(1, 2), st.just(0)), max_size=60),
    st.integers(1, 4),
)
def test_k_core_follows_the_dropping_of_repeats_until_stable(rows, k):
    rows += [(9, 9, 1 + time % 2, time) for time in range(4)]
    kept = list(dict.fromkeys(rows))
    for _ in rows:
        kept = [row for row in kept if all(sum(row[s] == other[s] for other in kept) >= k for s in (0, 1))]
    found = frame_of(ratings_of(rows, k_core=k))
    assert list(zip(found.user.map(int), found.item.map(int), found.rating, strict=True)) == [
        row[:3] for row in kept
    ]


def test_the_date_range_includes_both_ends():
    rows = [("a", k, k, 86400 * 10 + second) for k, second in enumerate([-1, 0, 86399, 86400])]
    assert list(ratings_of(rows, start="1970-01-11", end="1970-01-11").items.ids) == ["1", "2"]
    with pytest.raises(TarsbenchError, match="no ratings are left"):
        ratings_of(rows, start="1999-01-01")


def test_a_fixed_split_is_used_by_cl():
    write("train.tsv", "a\tx\t1\nb\ty\t2\nb\tx\t3\n")
    data = load_dataset("train.tsv", test_path=write("test.tsv", "c\tx\t4\na\ty\t5\n"))
    for seed in range(3):
        plan = RandomSplit().plan(data.ratings, seed, data.fixed_test)
        assert (plan.score_from, list(plan.ratings.value[plan.scored])) == (3, [5])


def test_attribute_tables_are_matched_by_id():
    write("r.csv", "user,movie,rating\na,1,1\nb,01,2\nb,2,3\n")
    write("m.csv", 'movieId,Title,genres\n01,"Up, Up (1999)",Drama|War\n1,Down,\n9,Unrated,Drama\n')
    items = load_dataset("r.csv", items="m.csv").ratings.items
    assert {name: list(column) for name, column in items.attributes.items()} == {
        "title": ["Down", "Up, Up (1999)", ""],
        "genres": ["", "Drama|War", ""],
    }
    with pytest.raises(TarsbenchError, match=r"u\.csv, line 3: the user 'a' appears again"):
        load_dataset("r.csv", users=write("u.csv", "id,age\na,20\na,30\n"))


@pytest.mark.parametrize("size", [10, 3000])
def test_demo_has_its_size_and_never_changes(size):
    first, second = (load_dataset("demo", size=size) for _ in range(2))
    assert (len(first.ratings), first.checksum) == (size, second.checksum)


def test_demo_comes_in_bursts():
    ratings = plan_of(demo(), "to").ratings
    assert np.median(np.diff(ratings.seconds[ratings.user == 0])) < 600
