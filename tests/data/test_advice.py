"""The settings that an error message suggests read the file correctly."""

import json
import re
import shlex

import pandas as pd
import pytest
from support import cli, refusal, write

from tarsbench import load_dataset

ROW_COUNT = 24
EVENTS = pd.DataFrame(
    {
        "user": [1 + row % 4 for row in range(ROW_COUNT)],
        "item": [310000400 + row % 7 for row in range(ROW_COUNT)],
        "rating": [1 + row % 5 for row in range(ROW_COUNT)],
        "time": [1647300000 + 90061 * row for row in range(ROW_COUNT)],
        "plays": [7 + 131 * row % 900 for row in range(ROW_COUNT)],
        "index": range(ROW_COUNT),
    }
)
TIMES = pd.to_datetime(EVENTS.time, unit="s")
EVENTS = EVENTS.assign(
    iso=TIMES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    day=TIMES.dt.strftime("%Y-%m-%d"),
    hms=TIMES.dt.strftime("%H:%M:%S"),
)
NO_RATING = ["--set", "columns.rating=none"]
SUMMARY_KEYS = ("users", "items", "ratings", "mean", "first", "last")


def get_summary(*arguments):
    result = cli("data", "show", *arguments, "--json")
    assert result.returncode == 0, result.stderr
    return {key: json.loads(result.stdout)[key] for key in SUMMARY_KEYS}


def get_expected(roles, events=EVENTS):
    summary = load_dataset(events[roles.split()]).summary()
    return {key: summary[key] for key in SUMMARY_KEYS}


def extract_advice(message):
    """Return the arguments of each alternative: a run of --set flags."""
    runs = re.findall(r"(?:--set (?:'[^']+'|[^\s,;]+) ?)+|set incomplete=skip", message)
    return [shlex.split(re.sub("^set", "--set", run)) for run in runs]


def write_headerless(columns, events=EVENTS):
    return write("r.csv", events[columns.split()].to_csv(index=False, header=False))


@pytest.mark.parametrize(
    ("columns", "flags", "roles"),
    [
        ("user item plays", NO_RATING, "user item"),
        ("user item rating plays", NO_RATING, "user item"),
        ("user item rating plays", [], "user item rating"),
        ("user iso item rating", NO_RATING, "user item time"),
        ("user iso item rating", [], "user item rating time"),
        ("user time item", NO_RATING, "user item time"),
        ("iso user item", NO_RATING, "user item time"),
        ("user item time plays", NO_RATING, "user item time"),
        ("user item time rating", [], "user item rating time"),
        ("user item iso", [], "user item time"),
        ("user item day hms", NO_RATING, "user item time"),
        ("index user item rating", [], "user item rating"),
        ("index user item time", [], "user item time"),
        ("index user item", NO_RATING, "user item"),
    ],
)
def test_positions_advice_reads_headerless_file(columns, flags, roles):
    path = write_headerless(columns)
    message = refusal("data", "show", path, *flags)
    assert "columns.time" in message
    assert get_summary(path, *flags, *extract_advice(message)[0]) == get_expected(roles)


def test_positions_advice_reads_one_row_per_user():
    events = EVENTS.assign(user=EVENTS["index"])
    path = write_headerless("user item rating time", events)
    advice = extract_advice(refusal("data", "show", path))[-1]
    assert advice == ["--set", "columns.user=1"]
    assert get_summary(path, *advice) == get_expected("user item rating time", events)


def test_positions_advice_names_only_missing_roles():
    path = write_headerless("user iso plays index item")
    flags = ["--set", "columns.user=1", "--set", "columns.item=5", "--set", "columns.time=2"]
    advice = extract_advice(refusal("data", "show", path, *flags))
    assert advice == [["--set", "columns.rating=N"], NO_RATING]
    assert get_summary(path, *flags, *advice[1]) == get_expected("user item time")


@pytest.mark.parametrize("roles", ["user item rating", "user item rating time"])
@pytest.mark.parametrize("index_label", [None, "index", "Unnamed: 0"])
def test_layout_reads_pandas_index_and_default_labels(roles, index_label):
    pd.DataFrame(EVENTS[roles.split()].to_numpy()).to_csv("r.csv", index_label=index_label)
    assert get_summary("r.csv", "--set", "incomplete=skip") == get_expected(roles)


def test_header_advice_reads_subset_of_pandas_labels():
    EVENTS[["user", "item", "rating"]].set_axis([0, 1, 3], axis=1).to_csv("r.csv")
    assert "set header=true" in refusal("data", "show", "r.csv")
    assert get_summary("r.csv", "--set", "header=true") == get_expected("user item rating")


def test_empty_id_advice_names_complete_column():
    skus = EVENTS.item.where(EVENTS["index"] < 3).astype("Int64")
    columns = {"Email": EVENTS.user, "Lineitem name": EVENTS.item, "Lineitem sku": skus}
    pd.DataFrame(columns).to_csv("r.csv", index=False)
    message = refusal("data", "show", "r.csv")
    assert "21 of 24 in the column 'Lineitem sku'" in message
    use_names, skip_rows = extract_advice(message)
    assert get_summary("r.csv", *use_names) == get_expected("user item")
    assert get_summary("r.csv", *skip_rows) == get_expected("user item", EVENTS[:3])


def test_empty_column_advice_does_not_skip_every_row():
    EVENTS[["user", "item"]].assign(rating="").to_csv("r.csv", index=False)
    [advice] = extract_advice(refusal("data", "show", "r.csv"))
    assert get_summary("r.csv", *advice) == get_expected("user item")


@pytest.mark.parametrize("text", ["NULL", "~", "#DIV/0!", "#WERT!", "no: opinion", "#5"])
def test_rating_advice_drops_row(text):
    path = write("r.csv", EVENTS[["user", "item", "rating"]].to_csv(index=False) + f"1,2,{text}\n")
    message = refusal("data", "show", path)
    assert f"'{text}'" in message
    [advice] = extract_advice(message)
    assert get_summary(path, *advice) == get_expected("user item rating")


@pytest.mark.parametrize(
    ("columns", "footer"),
    [
        ("user item rating time", "Total,,70,"),
        ("user item rating time", "TOTAL:,24,70,39560000000"),
        ("user item rating", "Grand Total,24,70\nAverage,1,2.9"),
        ("user item rating", ",Summe,70"),
        ("user item rating", "Sum of ratings,24,70"),
        ("user item rating", "4,Total,70"),
        ("user item", "Gesamtergebnis,24"),
        ("time user item rating", "Total général,4,7,70"),
        ("index user item rating", "Totals,60,7440009666,70"),
        ("user item rating time", "4 Total,6,18,\n1,310000400,1,1647300000"),
    ],
)
def test_totals_advice_drops_row(columns, footer):
    path = write("r.csv", EVENTS[columns.split()].to_csv(index=False) + footer)
    message = refusal("data", "show", path)
    assert re.search("line 26: .* row of totals", message)
    [advice] = extract_advice(message)
    assert get_summary(path, *advice) == get_expected(columns.removeprefix("index "))


def test_totals_short_row_is_named():
    path = write("r.csv", "user,item,rating\na,x,1\nb,y,2\nTotal,3\n")
    assert "line 4: 'Total' labels a row of totals" in refusal("data", "show", path)


@pytest.mark.parametrize("rows", ["Sum,x,1\nann,y,2\nSum,y,3", "ann,x,1\nbo,y,2\nbo,Total,3"])
def test_totals_label_can_be_an_id(rows):
    assert get_summary(write("r.csv", f"user,item,rating\n{rows}"))["ratings"] == 3


@pytest.mark.parametrize(
    ("column", "other_column", "table_column"),
    [("asin", "parent_asin", "parent_asin"), ("sku", "product_key", "id")],
)
@pytest.mark.parametrize("matching_row_count", [0, 3])
def test_join_advice_names_joining_column(column, other_column, table_column, matching_row_count):
    variants = EVENTS.item.where(EVENTS["index"] < matching_row_count, EVENTS["index"])
    pd.DataFrame({"user": EVENTS.user, column: variants, other_column: EVENTS.item}).to_csv(
        "r.csv", index=False
    )
    pd.DataFrame({table_column: EVENTS.item.unique(), "title": "Tent"}).to_csv("items.csv", index=False)
    flags = ["--set", "items=items.csv"]
    advice = extract_advice(refusal("data", "show", "r.csv", *flags))
    assert advice[0] == ["--set", f"columns.item={other_column}"]
    assert get_summary("r.csv", *flags, *advice[0]) == get_expected("user item")
    if matching_row_count:
        assert get_summary("r.csv", *flags, *advice[1])["items"] == ROW_COUNT


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"Gekauft": EVENTS.iso, "Geliefert": "2023-01-01"}, "'Gekauft', 'Geliefert' could each be"),
        ({"bought": EVENTS.iso, "return_date": 44269}, "could each be"),
        ({"t #1": EVENTS.time}, "'t #1' may hold the time"),
        ({"date": EVENTS.day, "start_time": EVENTS.hms, "end_time": "23:00"}, "may hold the time of day"),
    ],
)
def test_time_advice_selects_column(extra, cause):
    EVENTS[["user", "item"]].assign(**extra).to_csv("r.csv", index=False)
    message = refusal("data", "show", "r.csv")
    assert cause in message
    assert get_summary("r.csv", *extract_advice(message)[0]) == get_expected("user item time")


def test_time_advice_names_timestamp_on_same_dates():
    EVENTS[["user", "item"]].assign(order_date=EVENTS.day, placed_at=EVENTS.iso).to_csv("r.csv", index=False)
    advice = extract_advice(refusal("data", "show", "r.csv"))
    assert get_summary("r.csv", *advice[1]) == get_expected("user item time")


@pytest.mark.parametrize(
    "dates",
    [
        "1990-01-1" + EVENTS.user.astype(str),
        "1990-01-1" + (EVENTS.item % 10).astype(str),
        EVENTS.day.where(EVENTS.rating > 2),
    ],
    ids=["per user", "per item", "sparse"],
)
def test_time_advice_ignores_date_attribute(dates):
    EVENTS[["user", "item"]].assign(since=dates).to_csv("r.csv", index=False)
    advice = extract_advice(refusal("data", "show", "r.csv"))
    assert advice[0] == ["--set", "columns.time=since"]
    assert get_summary("r.csv", *advice[1]) == get_expected("user item")
