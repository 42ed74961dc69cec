"""The selection of the time among several columns, or under an unusual name."""

import pandas as pd
import pytest

import tarsbench
from tarsbench import TarsbenchError, load_dataset

TIMES = pd.Series(pd.to_datetime(["2021-03-14 09:00", "2021-03-14 18:00", "2021-04-02 00:00"])).dt.as_unit(
    "ns"
)
DATES = TIMES.dt.normalize()
SECONDS = TIMES.astype("int64") // 10**9
DATE = TIMES.dt.strftime("%Y-%m-%d")
HOUR_MINUTE = TIMES.dt.strftime("%H:%M")
COLUMNS = {
    "same stem": {"order_date": DATE, "order_time": HOUR_MINUTE},
    "equally usual names": {"EventTime": HOUR_MINUTE, "EventDate": TIMES.dt.strftime("%d.%m.%Y")},
    "unusual stem": {"visit_date": DATE, "visit_time": TIMES.dt.strftime("%I:%M:%S %p")},
    "German": {"Datum": DATE, "Uhrzeit": HOUR_MINUTE},
    "unusual date name": {"Gekauft": DATE, "time": HOUR_MINUTE},
    "other pair": {"ship_date": "2021-05-01", "ship_time": "07:00", "order_date": DATE, "time": HOUR_MINUTE},
    "midnight suffix": {"InvoiceDate": DATE + " 00:00:00", "InvoiceTime": "1899-12-30 " + HOUR_MINUTE},
    "typed": {"order_date": DATES, "order_time": TIMES.dt.time},
    "duration": {"order_date": DATES, "order_time": TIMES - DATES},
    "compact": {"sale_date": [20210314, 20210314, 20210402], "sale_time": [90000, 180000, 0]},
    "day fraction": {"date": DATE, "time": [0.375, 0.75, 0]},
    "hour": {"date": DATE, "hour": TIMES.dt.hour},
    "microseconds": {"event_date": TIMES.dt.strftime("%Y%m%d"), "event_timestamp": SECONDS * 10**6},
    "equally usual timestamp": {"event_date": DATE, "event_time": TIMES},
    "created at": {"date": DATE, "created_at": TIMES},
    "unusual timestamp": {"date": DATE, "click_ts": SECONDS},
    "sole date": {"Gekauft": TIMES.dt.strftime("%d %b %Y %H:%M")},
    "sole timestamp": {"click_ts": SECONDS, "order_id": SECONDS + 5},
}


def build_events(columns):
    return pd.DataFrame({"user": "ann", "item": "tea", "rating": [1, 1, 2], **columns})


def load_times(source, **settings):
    return list(pd.to_datetime(load_dataset(source, **settings).events.time))


@pytest.mark.parametrize("case", COLUMNS)
def test_read_event_times_selects_finest_time(case):
    events = build_events(COLUMNS[case])
    events.drop(columns="rating").to_csv("r.csv", index=False)
    events.to_parquet("r.parquet")
    assert load_times(events) == load_times("r.csv") == load_times("r.parquet") == list(TIMES)


@pytest.mark.parametrize(
    "columns",
    [
        {"created_at": TIMES - pd.Timedelta(days=90)},
        {"ship_time": HOUR_MINUTE},
        {"ship_timestamp": SECONDS + 3 * 86400},
        {"time": [12, 340, 75]},
    ],
)
def test_read_event_times_ignores_unrelated_column(columns):
    assert load_times(build_events({"order_date": DATE, **columns})) == list(DATES[1:])


def test_read_event_times_applies_settings_to_dates():
    events = build_events({"order_date": [44269, 44269, 44288], "order_time": HOUR_MINUTE})
    assert load_times(events, time_unit="excel", time_zone="Asia/Tokyo") == list(
        TIMES - pd.Timedelta(hours=9)
    )
    events["order_date"] = TIMES.dt.strftime("%y|%m|%d")
    for date_format in ("%y|%m|%d", "%y|%m|%d %H:%M"):
        assert load_times(events, date_format=date_format) == list(TIMES)


def test_read_event_times_uses_configured_columns():
    events = build_events(COLUMNS["same stem"])
    assert (
        "times of day ignored in 'order_time'" in load_dataset(events, columns={"time": "order_date"}).account
    )
    assert load_times(events, columns={"time_of_day": "none"}) == list(DATES[1:])
    assert load_times(events, columns={"time": 4, "time_of_day": 5}) == list(TIMES)


@pytest.mark.parametrize("text", ["45:10", "NULL", ""])
def test_read_event_times_rejects_invalid_time_of_day(text):
    events = build_events({"order_date": DATE, "order_time": ["09:00", text, "10:00"]})
    with pytest.raises(TarsbenchError, match=rf"row 2: .*{text}.*columns\.time_of_day=none"):
        load_dataset(events)


@pytest.mark.parametrize("case", ["same stem", "German", "microseconds", "sole date"])
@pytest.mark.parametrize("is_configured", [False, True])
def test_update_reads_same_time_columns_as_training(case, is_configured):
    events = build_events(COLUMNS[case])
    columns = {"time": events.columns[3]} if is_configured else {}
    assert tarsbench.train(events, "popular", columns=columns).update(events).learned == 0


def test_update_does_not_add_time_of_day_that_training_lacked():
    events = build_events(COLUMNS["same stem"])
    assert tarsbench.train(events.drop(columns="order_time"), "popular").update(events).learned == 0


@pytest.mark.parametrize("name", ["date_key", "dkey", "OrderDateID"])
def test_date_key_is_used_or_rejected_by_name(name):
    frame = pd.DataFrame({"user": 1, "item": 2, name: [20210314, 20210315, 20210402]})
    try:
        dataset = load_dataset(frame)
    except TarsbenchError as error:
        assert f"columns.time={name}" in str(error)
        dataset = load_dataset(frame, columns={"time": name})
    assert len(dataset.events) == 3


def test_date_split_into_fields_is_rejected():
    frame = pd.DataFrame({"user": 1, "item": 2, "Year": 2021, "Month": 3, "Day": [14, 15]})
    with pytest.raises(TarsbenchError, match=r"year, month and day.*columns.time=none"):
        load_dataset(frame)
    assert load_dataset(frame, columns={"time": "none"}).events.time is None


def test_update_rejects_dates_without_the_training_time_of_day():
    frame = pd.DataFrame(
        {"user": [1, 2, 1], "item": [5, 5, 6], "order_date": DATE, "order_time": HOUR_MINUTE}
    )
    model = tarsbench.train(frame, "trending")
    with pytest.raises(TarsbenchError, match="lacks the column 'order_time'"):
        model.update(frame.drop(columns="order_time"))
    assert model.update(frame.drop(columns="order_time"), columns={"time_of_day": "none"}) == (2, 1)
