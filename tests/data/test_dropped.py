"""Rows are dropped only when asked, and the account of a dataset tells all that was dropped or assumed."""

import json
import pickle

import pandas as pd
import pytest
from support import cli, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.data.io.reader import read_ratings
from tarsbench.data.spec import Reading

HEADER = "user,item,rating,time\n"
ROWS = "ann,x,4,1615714200\nbo,y,2,1617386700\n"


@pytest.mark.parametrize(
    ("written", "setting"),
    [
        ("-1", "[-1]"),
        ("-1.0", "-1"),
        ('"0,0"', "0"),
        (" N/A", "N/A"),
        ("?", "?"),
        ("?", "[99, '?']"),
        ("", "''"),
    ],
)
def test_unrated_rows_are_dropped_before_the_scale_and_their_time_are_checked(written, setting):
    write("r.csv", f"{HEADER}cy,z,{written},\n{ROWS}")
    done = cli("data", "show", "r.csv", "--json", "--set", f"unrated={setting}", "--set", "scale=[1, 5]")
    shown = json.loads(done.stdout)
    assert (shown["users"], shown["mean"], shown["dropped_unrated"]) == (2, 3, 1)


def test_an_unrated_first_row_is_no_header():
    assert (
        load_dataset(write("r.csv", "a,x,N/A\nb,x,1\nb,y,2\n"), unrated="N/A").facts["dropped_unrated"] == 1
    )


@pytest.mark.parametrize("row", [",z,3,1615714200", "cy, ,3,1615714200", "cy,z,,1615714200"])
def test_incomplete_rows_are_refused_or_skipped(row):
    path = write("r.csv", f"{HEADER}{row}\n{ROWS}")
    for source in (path, pd.read_csv(path)):
        with pytest.raises(TarsbenchError, match="is empty; set incomplete=skip"):
            load_dataset(source)
        dataset = load_dataset(source, incomplete="skip")
        assert (list(dataset.ratings.value), dataset.facts["dropped_incomplete"]) == ([4, 2], 1)


def test_lines_stay_right_after_rows_are_dropped():
    text = f"{HEADER}cy,z,?,\n\n,z,3,\n{HEADER}{ROWS}"
    settings = {"unrated": "?", "incomplete": "skip"}
    rows = read_ratings(write("r.csv", text), Reading.parse(settings))
    assert str(rows.error(1, "is too late")) == "r.csv, line 7: is too late"
    with pytest.raises(TarsbenchError, match="line 8: the time 'soon'"):
        load_dataset(write("r.csv", f"{text}cy,z,3,soon\n"), **settings)


def test_dropping_every_row_is_refused():
    with pytest.raises(TarsbenchError, match=r"r\.csv: no ratings are left once the unrated"):
        load_dataset(write("r.csv", HEADER + ROWS), unrated=[2, 4])


def test_the_account_counts_every_dropped_row():
    pairs = [f"{user},{item},{k + 1},2021-03-14T09:00Z" for k, user in enumerate("ab") for item in "xy"]
    dropped = [pairs[0], "a,z,0,", ",z,1,", "a,x,1,2020-01-01T09:00Z", "c,x,1,2021-03-14T09:00Z"]
    write("r.csv", HEADER + "\n".join(pairs + dropped))
    write("test.csv", f"{HEADER}b,z,0,\nb,x,1,2021-03-15T09:00Z\n")
    settings = {"unrated": 0, "incomplete": "skip", "start": "2021-01-01", "k_core": 2, "scale": [1, 5]}
    assert load_dataset("r.csv", test_path="test.csv", **settings).account == (
        "5 ratings of 11 rows read "
        "(dropped: 2 unrated, 1 incomplete, 1 repeated, 1 outside the date range, 1 outside the k-core)"
    )


def test_the_account_and_the_facts_hold_what_was_inferred():
    text = "Export\nZoë;x;4,5;14.03.21\n# checked\nbo;y;2;15.03.21\n"
    write("items.csv", "id,title\nx,Kettle\nq,Tent\n")
    dataset = load_dataset(write("r.csv", text.encode("cp1252")), items="items.csv")
    assert dataset.account.split("; ") == [
        "2 ratings read",
        "not UTF-8, so read as Windows-1252",
        "1 title line skipped",
        "1 line of comments or repeated headers skipped",
        "no header, so the columns were taken as user, item, rating, time",
        "decimal commas",
        "dates taken as day first",
        "two-digit years taken as 1969 to 2068",
        "dates with no zone taken as UTC",
        "items file: 1 row matched no rated item, no row for 1 rated item",
        "scale 2 to 4.5 (6 levels) inferred from the ratings",
    ]
    inferred = {"header": False, "delimiter": ";", "decimal": ",", "day_first": True, "encoding": "cp1252"}
    assert dataset.facts | inferred == dataset.facts


def test_the_account_leaves_out_what_is_stated():
    write("r.csv", "user,item,stars,time\n" + ROWS)
    assert load_dataset("r.csv", scale=[1, 5]).account == (
        "2 ratings read; rating from 'stars'; times taken as seconds since 1970"
    )
    stated = load_dataset("r.csv", scale=[1, 5], time_unit="s", columns={"rating": "stars"})
    assert stated.account == "2 ratings read"


def test_the_account_tells_of_the_test_file():
    test = write("test.csv", f"{HEADER}ann,y,3,1617386700000\n")
    account = load_dataset(write("r.csv", HEADER + ROWS), test_path=test).account
    assert "test file: times taken as milliseconds" in account


def test_a_dataset_does_not_hold_its_file():
    dataset = load_dataset(write("r.csv", f"{HEADER}# a confidential remark\n{ROWS}"))
    assert b"confidential" not in pickle.dumps(dataset)
