"""A small fraction of the rows cannot move a model's clock far beyond the rest of the data."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, refusal

import tarsbench

NOW = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
PAST = pd.Timestamp("2015-03-01")
DAY = pd.Timedelta(days=1)
HISTORY_ENDS = pytest.mark.parametrize("end", [NOW - DAY, PAST], ids=["until yesterday", "years ago"])


def make_orders(end, row_count, step="1h"):
    index = np.arange(row_count)
    times = pd.date_range(end=end, periods=row_count, freq=step)
    return pd.DataFrame({"user": index % 40, "item": index % 23, "time": times})


def train_until(end):
    return tarsbench.train(make_orders(end, 2000), "trending")


@HISTORY_ENDS
@pytest.mark.parametrize("days_ahead", [30, 300])
@pytest.mark.parametrize(("valid_count", "outlier_count"), [(0, 1), (0, 5), (100, 1), (100, 30)])
def test_update_rejects_outliers_with_their_line(end, days_ahead, valid_count, outlier_count):
    train_until(end).save("m.model")
    original = Path("m.model").read_bytes()
    valid = make_orders(end + DAY / 2, valid_count, "1min")
    pd.concat([valid, make_orders(end + days_ahead * DAY, outlier_count)]).to_csv("new.csv", index=False)
    assert f"new.csv, line {valid_count + 2}: the time" in refusal("update", "m.model", "new.csv")
    assert Path("m.model").read_bytes() == original


@HISTORY_ENDS
@pytest.mark.parametrize("outlier_count", [1, 5, 30])
def test_train_rejects_outliers(end, outlier_count):
    outliers = make_orders(end + 300 * DAY, outlier_count).assign(item="typo")
    with pytest.raises(tarsbench.TarsbenchError, match=rf"item 'typo'.* {outlier_count} rows? would move"):
        tarsbench.train(pd.concat([outliers, make_orders(end, 2000)]), "trending")


def test_update_counts_a_mistyped_order_as_one_visit():
    order = pd.DataFrame({"user": 1, "item": range(50), "time": PAST + 300 * DAY})
    with pytest.raises(tarsbench.TarsbenchError, match="50 rows would move"):
        train_until(PAST).update(order)


def test_update_rejects_a_sparse_tail_into_the_future():
    with pytest.raises(tarsbench.TarsbenchError, match="after tomorrow"):
        train_until(NOW).update(make_orders(NOW + 19 * DAY, 38, "12h"))


def test_update_rejects_an_outlier_after_an_earlier_pause():
    model = train_until(PAST)
    model.update(make_orders(PAST + 300 * DAY, 20))
    with pytest.raises(tarsbench.TarsbenchError, match="1 row would move"):
        model.update(make_orders(PAST + 600 * DAY, 1))


@pytest.mark.parametrize(
    ("end", "row_count"),
    [(PAST + 300 * DAY, 20), (PAST + 10 * DAY, 1), (NOW - DAY, 1)],
    ids=["many visits", "short pause", "yesterday"],
)
@pytest.mark.parametrize("is_whole_export", [False, True])
def test_update_accepts_activity_after_a_pause(end, row_count, is_whole_export):
    rows = pd.concat([make_orders(PAST, 2000 * is_whole_export), make_orders(end, row_count)])
    assert train_until(PAST).update(rows).learned == row_count


def test_update_accepts_only_a_short_pause_in_a_sparse_log(caplog):
    model = tarsbench.train(make_orders(PAST, 200, "2D"), "trending")
    with pytest.raises(tarsbench.TarsbenchError, match="1 row would move"):
        model.update(make_orders(PAST + 500 * DAY, 1))
    assert model.update(make_orders(PAST + 60 * DAY, 1)).learned == 1
    assert "Accepted 1 row after a gap of 60 days" in caplog.text


@pytest.mark.parametrize(
    "parts",
    [
        [(PAST, 2000), (PAST + 300 * DAY, 100)],
        [(NOW - 30 * DAY, 2000), (NOW, 20)],
        [(PAST, 200, "30D")],
        [(PAST, 200, "1D"), (PAST + 30 * DAY, 1)],
        [(NOW + 40 * DAY, 2000)],
    ],
    ids=["resumed", "resumed this week", "monthly", "sparse", "simulated future"],
)
def test_train_accepts_data_without_outliers(parts):
    rows = pd.concat([make_orders(*part) for part in parts])
    assert tarsbench.train(rows, "trending").known.last == rows.time.max().value


@pytest.mark.parametrize(
    "command",
    [["update", "m.model", "all.csv"], ["train", "--dataset=all.csv", "--model=trending", "--out=m.model"]],
    ids=["update", "train"],
)
def test_outlier_advice_drops_or_accepts_the_rows(command):
    train_until(PAST - DAY).save("m.model")
    pd.concat([make_orders(PAST, 2000), make_orders(PAST + 300 * DAY, 1)]).to_csv("all.csv", index=False)
    [end_setting] = re.findall(r"end=\S+Z", refusal(*command))
    assert cli(*command, "--set", end_setting).returncode == 0
    assert tarsbench.load("m.model").known.last == PAST.value
    assert cli(*command, "--allow-time-gap").returncode == 0
    assert tarsbench.load("m.model").known.last == (PAST + 300 * DAY).value
