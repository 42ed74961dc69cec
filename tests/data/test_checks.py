"""Rows that can each be read, but together would give a wrong result."""

import numpy as np
import pandas as pd
import pytest
from support import frame_of, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.data.io.reader import read_ratings
from tarsbench.data.spec import Reading

STARS = [1, 2, 3, 3, 4, 4, 4, 5, 5, 5] * 30
HALF_STARS = [k / 2 for k in range(1, 11)] * 30
HEADER = "user,item,rating,time\n"


def rated(values, first_item=0):
    rows = np.arange(len(values))
    return pd.DataFrame({"user": rows % 7, "item": rows + first_item, "rating": values})


def saved(name, frame):
    return write(name, frame.to_csv(index=False))


@pytest.mark.parametrize(
    ("usual", "outliers"),
    [
        (STARS, [99]),
        (STARS, [45]),
        (([1] * 10 + [2] * 5 + [3, 3, 4, 5]) * 30, [99]),
        ([1, 5] + [2, 3, 3, 3, 4] * 8 + [1, 5] * 4 + [2, 3, 3, 3, 4] * 50, [99]),
        (STARS, [10]),
        (STARS, [-1]),
        (STARS, [-99]),
        (STARS, [55, 99, 99, 44, -9]),
        (HALF_STARS, [45]),
        (list(range(1, 11)) * 30, [-1, -1]),
        (list(range(101)) * 3, [999]),
        ([0, 0, 0, 0, 0, 0, 0, 1] * 30, [11]),
        (list(range(82, 97)) * 20, [9]),
    ],
)
def test_outliers_are_refused_until_a_setting_settles_them(usual, outliers):
    frame = rated(usual[:100] + outliers + usual[100:])
    words = rf"the rating '{outliers[0]}' .*\({len(outliers)} such.*unrated.*scale"
    with pytest.raises(TarsbenchError, match=f"r.csv, line 102: {words}"):
        load_dataset(saved("r.csv", frame))
    with pytest.raises(TarsbenchError, match=f"DataFrame, row 101: {words}"):
        load_dataset(frame)
    assert load_dataset(frame, unrated=outliers).summary()["scale"] == [min(usual), max(usual)]
    assert len(load_dataset(frame, scale=[-100, 1000]).ratings) == len(frame)


def test_an_outlier_in_the_test_file_is_refused_with_its_own_line():
    test = saved("test.csv", rated([3, "?", 55], first_item=1000))
    with pytest.raises(TarsbenchError, match=r"^test\.csv, line 4: the rating '55'"):
        load_dataset(saved("r.csv", rated(STARS)), test_path=test, unrated="?")


HONEST = {
    "play counts": lambda rng, n: rng.zipf(2, n),
    "quantities": lambda rng, n: rng.geometric(0.6, n),
    "minutes watched": lambda rng, n: rng.lognormal(3, 1.5, n),
    "continuous": lambda rng, n: rng.normal(3, 1, n),
    "rare low marks": lambda rng, n: rng.choice([1, 7, 8, 9, 10], n, p=[0.01, 0.2, 0.3, 0.3, 0.19]),
    "rare top mark": lambda rng, n: rng.choice([1, 2, 3], n, p=[0.5, 0.49, 0.01]),
    "rare dislikes": lambda rng, n: rng.choice([-1, 0, 1], n, p=[0.01, 0.5, 0.49]),
}


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize("size", [60, 300, 5000])
def test_honest_ratings_keep_their_range(kind, size):
    for seed in range(5):
        values = HONEST[kind](np.random.default_rng(seed), size)
        assert load_dataset(rated(values)).summary()["scale"] == [values.min(), values.max()]


def test_no_value_is_rare_in_a_small_file():
    assert load_dataset(rated([1, 2, 2, 3, 10])).summary()["scale"] == [1, 10]


@pytest.mark.parametrize("settings", [{}, {"scale": [0, 1]}])
def test_equal_ratings_are_refused(settings):
    with pytest.raises(TarsbenchError, match=r"r\.csv: every rating is 1.*clicks or purchases"):
        load_dataset(saved("r.csv", rated([1] * 30)), **settings)


def test_further_rows_for_a_model_need_not_be_a_dataset():
    assert list(read_ratings(rated([5, 5]), Reading()).value) == [5, 5]
    assert read_ratings(rated([*STARS, 99]), Reading()).value.max() == 99


def test_test_rows_that_are_training_rows_are_refused():
    training = "a,x,1,10\na,y,2,20\nb,x,3,30\n"
    test = "b,y,4,40\na,x,1,10\nb,x,5,30\na,y,2,50\n"  # new, a copy, the same event, a later event
    words = r"line 3: this test row .*\.csv .*\(2 of 4 test rows"
    with pytest.raises(TarsbenchError, match=rf"^test\.csv, {words}"):
        load_dataset(write("r.csv", HEADER + training), test_path=write("test.csv", HEADER + test))
    with pytest.raises(TarsbenchError, match=rf"^both\.csv, {words}"):
        load_dataset(write("both.csv", HEADER + test + training), test_rows=4)
    with pytest.raises(TarsbenchError, match=r"user and item .*\(3 of 4 test rows"):
        load_dataset("r.csv", test_path="test.csv", columns={"time": "none"})


def test_test_rows_counts_the_rows_of_the_file():
    dataset = load_dataset(rated([1, 0, 2, 3, 4]), test_rows=3, unrated=0)
    assert list(dataset.ratings.value[dataset.fixed_test]) == [1, 2]
    with pytest.raises(TarsbenchError, match="leaves no training ratings"):
        load_dataset(rated([1, 2]), test_rows=2)


@pytest.mark.parametrize("numbers", [range(8), range(1, 9), range(90, 0, -3)])
def test_a_column_of_row_numbers_is_not_taken_for_users(numbers):
    path = write("r.csv", "".join(f"{k},{k % 4},{100 + k},{1 + k % 5}\n" for k in numbers))
    with pytest.raises(TarsbenchError, match=r"r\.csv, line 1: .*number the rows.*columns\.user=2"):
        load_dataset(path)
    assert load_dataset(path, columns={"user": 2, "item": 3, "rating": 4}).ratings.n_users == 4


def test_a_test_file_may_hold_one_row_for_each_user():
    training = write("r.csv", "".join(f"{k % 9},{k},{k % 5}\n" for k in range(30)))
    test = write("test.csv", "".join(f"{k},99,3\n" for k in range(9)))
    assert load_dataset(training, test_path=test).fixed_test.sum() == 9


@pytest.mark.parametrize("other", ["test_path", "users"])
def test_files_that_differ_in_encoding_are_refused(other):
    write("r.csv", "user,item,rating\nZoë,x,1\n".encode() + b"bo,\xa3,2\n")
    write("other.csv", "user,item,rating\nZoë,y,3\n")
    with pytest.raises(TarsbenchError, match=r"r\.csv.*Windows-1252.*other\.csv.*UTF-8.*`encoding`"):
        load_dataset("r.csv", **{other: "other.csv"})
    with pytest.raises(TarsbenchError, match=r"r\.csv, line 3: is not utf-8"):
        load_dataset("r.csv", encoding="utf-8", **{other: "other.csv"})
    assert load_dataset("r.csv", encoding="cp1252", **{other: "other.csv"}).ratings.n_users == 2


def test_ascii_suits_any_encoding():
    write("r.csv", "user,item,rating\nZoë,x,1\nbo,y,2\n".encode("cp1252"))
    ratings = load_dataset("r.csv", test_path=write("test.csv", "user,item,rating\nbo,x,3\n")).ratings
    assert list(frame_of(ratings).user) == ["Zoë", "bo", "bo"]
