"""A saved model reads later files as it read its first, and learns no row twice."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import demo, frame_of, write

import tarsbench

FRAME = frame_of(demo(600)).sort_values("time", kind="stable", ignore_index=True)
FRAME["time"] = pd.to_datetime(FRAME.time).dt.floor("D")
FRAME["user"] = "ж" + FRAME.user
ROWS = st.lists(st.tuples(*[st.integers(1, 2)] * 3, st.integers(10**9, 10**9 + 1)), min_size=1, max_size=8)


def reloaded(source, name="drift-filter", **settings):
    tarsbench.train(tarsbench.load_dataset(source, **settings), name).save("m.model")
    return tarsbench.load("m.model")


def test_the_same_file_or_the_whole_export_again_changes_nothing(caplog):
    once, again = reloaded(FRAME[:400]), reloaded(FRAME[:400])
    once.update(FRAME[400:])
    assert [again.update(rows) for rows in (FRAME[400:500], FRAME[400:500], FRAME)] == [
        (100, 0),
        (0, 100),
        (100, 500),
    ]
    assert "500 repeated" in caplog.text
    assert again.predict(FRAME).equals(once.predict(FRAME))


@given(st.lists(ROWS, max_size=3), st.booleans(), st.booleans())
def test_just_the_rows_not_met_before_are_learned(files, trained_with_time, updated_with_time):
    def frame(rows, with_time):
        return pd.DataFrame(rows, columns=["user", "item", "rating", "time"]).iloc[:, : 3 + with_time]

    first = [(1, 1, 1, 10**9), (3, 3, 2, 10**9)]
    model = tarsbench.train(frame(first, trained_with_time), "mean")
    met = {row[: 3 + (trained_with_time and updated_with_time)] for row in first}
    for rows in files:
        new = {row[: 3 + updated_with_time] for row in rows if row[:3] not in met} - met
        met |= new | {row for row in first if trained_with_time}
        assert model.update(frame(rows, updated_with_time)) == (len(new), len(rows) - len(new))


@pytest.mark.parametrize("content", ["", "\n", "[]", "user,item,rating,time\n", None])
def test_an_empty_file_is_no_error(content):
    source = pd.DataFrame() if content is None else write("new.csv", content)
    assert reloaded(FRAME, "mean").update(source) == (0, 0)


def test_a_mistyped_year_is_refused_with_its_line():
    model = reloaded(FRAME)
    before = model.recommend("ж1")
    path = write("new.csv", "user,item,rating,time\na,1,5,2022-01-05\nb,2,4,2207-01-05\n")
    with pytest.raises(
        tarsbench.TarsbenchError, match=r"new\.csv, line 3: the time 2207-01-05.* is after tomorrow"
    ):
        model.update(path)
    assert model.recommend("ж1").equals(before) and not model.knows("a")
    assert model.update(FRAME[:1].assign(time=pd.Timestamp.now("UTC"))) == (1, 0)
    with pytest.raises(tarsbench.TarsbenchError, match=r"2207-01-05.* 'b' .* after tomorrow"):
        tarsbench.train(path, "mean")


DAYS = (FRAME.time - pd.Timestamp(0)).dt.days
FORMS = {
    "days": (FRAME.assign(time=DAYS), {}, {"time_unit": "days"}),
    "excel": (FRAME.assign(time=DAYS + 25569), {}, {"time_unit": "excel"}),
    "stated ms": (FRAME.assign(time=DAYS * 86_400_000), {}, {"time_unit": "ms"}),
    "day first": (FRAME, {"date_format": "%d/%m/%Y"}, {}),
    "a format": (FRAME, {"date_format": "%y%d%m"}, {"date_format": "%y%d%m"}),
    "positions": (
        FRAME[["item", "user", "rating", "time"]],
        {"header": False},
        {"columns": {"user": 2, "item": 1}},
    ),
    "names": (
        FRAME.rename(columns={"user": "who", "time": "at"}),
        {},
        {"columns": {"user": "who", "time": "at"}},
    ),
    "named positions": (
        FRAME,
        {"header": ["a", "b", "c", "d"]},
        {"columns": {"user": 1, "item": 2, "rating": 3, "time": 4}},
    ),
    "layout": (FRAME, {"sep": "~", "encoding": "cp1251"}, {"delimiter": "~", "encoding": "cp1251"}),
}


@pytest.mark.parametrize("kind", FORMS)
def test_it_reads_files_in_the_form_of_its_data_and_plain_ones_too(kind):
    frame, layout, settings = FORMS[kind]
    later = (FRAME.index >= 400) & (FRAME.time.dt.day <= 12)  # they do not show the order of day and month
    frame[:400].to_csv("first.csv", index=False, **layout)
    frame[later].to_csv("later.csv", index=False, **layout)
    FRAME[later].to_csv("plain.csv", index=False)
    expected, model = reloaded(FRAME[:400]), reloaded("first.csv", **settings)
    assert model.update("later.csv") == expected.update(FRAME[later])
    for file in ("later.csv", "plain.csv"):
        assert model.predict(file).equals(expected.predict(FRAME[later]))


def test_it_remembers_what_to_drop():
    model = reloaded(FRAME, "mean", unrated=[-1], incomplete="skip")
    assert model.update(write("new.csv", "user,item,rating\na,1,-1\n,1,3\nb,1,4\n")) == (1, 0)


def test_an_array_among_its_parameters_is_saved():
    class Weighted:
        def __init__(self, weights=None):
            self.weights = weights

        def fit(self, ratings):
            pass

        def predict(self, queries):
            return np.full(len(queries), self.weights.sum())

    tarsbench.train(FRAME, Weighted, weights=np.array([1.5, 2])).save("m.model")
    assert tarsbench.load("m.model", Weighted).predict(FRAME).prediction[0] == 3.5


def test_a_later_file_that_would_be_misread_is_refused():
    frame = frame_of(demo(600))
    frame[["item", "user", "rating", "time"]].to_csv("first.csv", index=False)
    frame[["item", "user", "rating", "time"]].to_csv("bare.csv", index=False, header=False)
    frame.astype({"user": float}).to_csv("floats.csv", index=False)
    model = reloaded("first.csv", "mean")
    for file, words in (("bare.csv", "has no header"), ("floats.csv", "write them alike")):
        with pytest.raises(tarsbench.TarsbenchError, match=words):
            model.update(file)
    assert model.update("bare.csv", columns={"user": 2, "item": 1}) == (0, 600)


@pytest.mark.parametrize("name", ["trail", "drift-filter"])
def test_users_and_items_that_come_later_get_their_attributes_from_the_training_tables(name):
    ratings = demo(600).in_time_order()
    for role, table in (("user", ratings.users), ("item", ratings.items)):
        pd.DataFrame({role: table.ids} | table.attributes).to_csv(f"{role}s.csv", index=False)
    frame = frame_of(ratings)
    settings = {"users": "users.csv", "items": "items.csv", "scale": (1, 5), "time_unit": "ns"}
    whole = tarsbench.train(tarsbench.load_dataset(frame, **settings), name)
    tarsbench.train(tarsbench.load_dataset(frame[:30], **settings), name).save("early.model")
    model = tarsbench.load("early.model")
    model.update(frame[30:])
    lists = model.recommend(list(frame.user[-5:]), k=50)
    assert lists.equals(whole.recommend(list(frame.user[-5:]), k=50)) and lists.title.all()
