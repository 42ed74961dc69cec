"""Times in their many spellings, and in time zones."""

from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

from tarsbench import TarsbenchError, load_dataset

BERLIN, NEW_YORK = {"time_zone": "Europe/Berlin"}, {"time_zone": "America/New_York"}


def frame_with(times):
    return pd.DataFrame(
        {"user": "ann", "item": range(len(times)), "rating": range(len(times)), "date": times}
    )


def times_of(source, **settings):
    return list(pd.to_datetime(load_dataset(source, **settings).ratings.time))


@pytest.mark.parametrize(
    ("written", "settings", "utc"),
    [
        ("44269.5", {"time_unit": "excel", **BERLIN}, "2021-03-14 11:00"),
        ("1615719600", BERLIN, "2021-03-14 11:00"),
        ("2021-03-14T12:00+01:00", {"date_format": "ISO8601", **BERLIN}, "2021-03-14 11:00"),
        ("2021-03-14T12:00", {"date_format": "ISO8601", **BERLIN}, "2021-03-14 11:00"),
        ("2021-03-14T11:00Z", {"date_format": "%Y-%m-%dT%H:%MZ", **BERLIN}, "2021-03-14 11:00"),
        ("2021-03-14 12:00 +0100", {"date_format": "%Y-%m-%d %H:%M %z", **BERLIN}, "2021-03-14 11:00"),
        ("Sun, 14 Mar 2021 12:00:00 +0100 (CET)", BERLIN, "2021-03-14 11:00"),
        ("Sun Mar 14 2021 12:00:00 GMT+0100 (Central European Time)", BERLIN, "2021-03-14 11:00"),
        ("2021-03-14 12:00:00 +0100 CET", BERLIN, "2021-03-14 11:00"),
        ("2021-03-14 11:00:00 UTC", BERLIN, "2021-03-14 11:00"),
        ("2021-03-14 12:00 GMT+1", {}, "2021-03-14 11:00"),
        ("Sun Mar 14 07:30:00 -0330 2021", BERLIN, "2021-03-14 11:00"),
        ("20210314T110000Z", BERLIN, "2021-03-14 11:00"),
        ("March 14th, 2021 at 12:00\u202fp.m.", BERLIN, "2021-03-14 11:00"),
        ("12:05 AM 3/14/2021", {}, "2021-03-14 00:05"),
        ("03 14, 2021", {}, "2021-03-14"),
        ("01-MAR-70", {}, "1970-03-01"),
        ("2021-11-07 01:30 EDT", NEW_YORK, "2021-11-07 05:30"),
        ("2021-11-07 01:30 EST", NEW_YORK, "2021-11-07 06:30"),
        ("2015", {"date_format": "%Y"}, "2015-01-01"),
        ("2015", {"time_unit": "s"}, "1970-01-01 00:33:35"),
    ],
)
def test_a_time_is_read_with_its_zone_applied_once(written, settings, utc):
    assert times_of(frame_with([written]), **settings) == [pd.Timestamp(utc)]


@pytest.mark.parametrize(
    ("written", "settings", "words"),
    [
        (["2021-01-14 12:00 EST"], {}, "row 1: .*'EST'.*time_zone"),
        (["2021-01-14 12:00 CET", "2021-01-14 12:00 EST"], BERLIN, "row 2: .*'EST'.*time_zone"),
        ([2015, 2016], {}, "time '2015' .*date_format=%Y "),
        ([2015, 2016, 0], {}, "date_format=%Y "),
        ([201503, 201612], {}, "date_format=%Y%m "),
        ([210314, 210402], {}, "date_format=%y%m%d"),
        ([14032021, 2042021], {}, "date_format=%d%m%Y"),
        ([18700, 18719], {}, "days since 1970"),
        ([20210314, 20210315, 20211345], {}, "row 3: the time '20211345' is not a date"),
        (["21/03/14", "21/04/02"], {}, "cannot tell day from year"),
        (["14/03/2021", "March 15, 2021"], {}, "row 2: .*written like the first"),
        (["14/03/2021", "31/04/2021"], {}, "row 2: .*is not a date"),
        (["14/03/2021 25:00"], {}, "is not a date"),
        (["14 Mar 21:30"], {}, "is not a date"),
        (["14/03/0021"], {}, "is not a date"),
        (["2262-04-11 23:00"], NEW_YORK, "is not a date in the years"),
        (["March 2021"], {}, "is not a date"),
        (["2021", "now"], {"date_format": "%Y"}, "row 2: .*is not a date"),
        (pd.to_timedelta([1, 2], unit="D"), {}, "duration"),
        (pd.to_datetime(["2021-03-14", None]), {}, "row 2: the time is empty"),
    ],
)
def test_a_doubtful_time_is_refused(written, settings, words):
    with pytest.raises(TarsbenchError, match=words):
        load_dataset(frame_with(written), **settings)


FORMATS = [
    "%d.%m.%Y %H:%M:%S.%f",
    "%Y/%m/%d %H:%M:%S,%f",
    "%A, %B %d, %Y %I:%M:%S.%f %p",
    "%Y-%m-%dT%H:%M:%S.%f",
]


@given(
    st.lists(st.datetimes(datetime(1679, 1, 1), datetime(2261, 12, 31)), min_size=1), st.sampled_from(FORMATS)
)
def test_any_moment_reads_back(moments, form):
    assert times_of(frame_with([moment.strftime(form) for moment in moments]), day_first=True) == moments


@pytest.mark.parametrize("unit", ["D", "M", "Y"])
def test_a_period_is_its_start(unit):
    frame = frame_with(pd.period_range("2021-01-01", periods=2, freq=unit))
    frame.to_parquet("r.parquet")
    starts = list(frame.date.dt.start_time)
    assert times_of(frame) == times_of(frame.astype("category")) == times_of("r.parquet") == starts


def test_a_typed_date_is_joined_to_its_time_of_day():
    frame = frame_with(pd.to_datetime(["2021-03-14"])).assign(time="09:30")
    assert times_of(frame) == [pd.Timestamp("2021-03-14 09:30")]


def test_small_numbers_are_seconds():
    text = "".join(f"ann,{k},{k % 5},{k}\n" for k in range(3000))
    assert times_of(write("r.csv", text))[-1] == pd.Timestamp(2999, unit="s")


@pytest.mark.parametrize(
    ("zone", "day", "times"),
    [
        ("Europe/Berlin", "2021-03-28", ["01:59:59", "02:10:00", "02:50:00", "03:00:00", "03:05:00"]),
        ("Australia/Lord_Howe", "2021-10-03", ["01:59:00", "02:00:00", "02:29:59", "02:30:00", "02:40:00"]),
    ],
)
@pytest.mark.parametrize("convert", [list, pd.to_datetime])
def test_from_local_keeps_order_in_daylight_saving_gap(zone, day, times, convert):
    texts = [f"{day} {time}" for time in times]
    dataset = load_dataset(frame_with(convert(texts)), time_zone=zone)
    stamps = dataset.events.time.tolist()
    assert stamps == sorted(set(stamps))
    assert [stamps[row] for row in (0, 3, 4)] == [
        pd.Timestamp(texts[row], tz=zone).value for row in (0, 3, 4)
    ]
    assert f"2 times in a daylight-saving gap of {zone}" in dataset.account


def test_from_local_keeps_date_whose_midnight_is_nonexistent():
    dataset = load_dataset(frame_with(["2017-10-15"]), time_zone="America/Sao_Paulo", start="2017-10-15")
    assert dataset.summary()["first"] == "2017-10-15T03:00:00Z"
    assert "gap" not in dataset.account
