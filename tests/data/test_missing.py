"""Null markers and spreadsheet errors."""

import pandas as pd
import pytest
from support import write

import tarsbench
from tarsbench import TarsbenchError, load_dataset


def write_ids(role, ids, path="r.csv"):
    pd.DataFrame({"user": "x", "item": "y"} | {role: ids}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("role", ["user", "item"])
@pytest.mark.parametrize(
    ("ids", "marker"),
    [
        (["7", "12"], "NA"),
        (["7", "012"], "\\N"),
        (["7.0", "12.0"], "nan"),
        (["c007", "c12"], "NULL"),
        (["ann@example.com", "bo@example.org"], "None"),
        (["B00004CXX9", "0439023483"], "n/a"),
        (["f81d4fae-7dec-41d0-a765-00a0c91e6bf6", "00000000-0000-0000-0000-000000000007"], "(not set)"),
        (["ann", "7"], "#REF!"),
    ],
)
def test_missing_id_is_rejected_or_skipped(role, ids, marker):
    path = write_ids(role, [ids[0], marker, ids[1]])
    with pytest.raises(TarsbenchError, match=f"line 3: the {role} is empty .*incomplete=skip") as error:
        load_dataset(path)
    assert f"'{marker}'" in str(error.value)
    dataset = load_dataset(path, incomplete="skip")
    assert (list(getattr(dataset.events, f"{role}s").ids), dataset.facts["dropped_incomplete"]) == (ids, 1)


@pytest.mark.parametrize("ids", [["7", "7.0", "NA", "null"], ["ann", "bob", "Nan"]])
def test_null_marker_is_an_id_among_mixed_forms(ids):
    assert list(load_dataset(write_ids("user", ids), incomplete="skip").events.users.ids) == ids


def test_null_marker_is_judged_with_training_ids():
    later = write_ids("user", ["NA", "8"], "later.csv")
    assert load_dataset(write_ids("user", ["ann", "7"]), test_path=later).fixed_test.sum() == 2
    assert tarsbench.train("r.csv", "popular").update(later).learned == 2
    with pytest.raises(TarsbenchError, match="null marker 'NA'"):
        tarsbench.train(write_ids("user", ["6", "7"]), "popular").update(later)


def test_missing_values_are_not_attributes():
    table = write("items.csv", "id,title\n7,#N/A\nNULL,Pen\n8,Tent\n")
    dataset = load_dataset(write_ids("item", ["7", "8"]), items=table, incomplete="skip")
    assert (list(dataset.events.items.attributes["title"]), len(dataset.unmet_items)) == (["", "Tent"], 0)


@pytest.mark.parametrize(("text", "kind"), [("#VALUE!", "spreadsheet error"), ("NULL", "null marker")])
def test_missing_time_is_named(text, kind):
    path = write("r.csv", f"user,item,date\na,x,2021-03-14\nb,x,{text}\n")
    with pytest.raises(TarsbenchError, match=rf"line 3: the time is empty \({kind} '{text}'\)"):
        load_dataset(path)
