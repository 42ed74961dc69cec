"""Any ratings table, written in any supported form, reads back the same."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from support import frame_of, write

from tarsbench import load_dataset
from tarsbench.data.io.missing import NULL_MARKERS, SPREADSHEET_ERRORS
from tarsbench.data.io.totals import is_total_label

TRICKY = ["007", "7", "7.0", "1e3", "NA", "nan", "null", "True", "#1", "a,b", 'say "hi"', "a;b", "x|y",
          "=1+1", "two words", "Zoë", "日本", "two\nlines", "9007199254740993", "-0"]  # fmt: skip
TEXT = st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
IDS = st.sampled_from(TRICKY) | TEXT
PLAIN_IDS = st.from_regex(r"[A-Za-z0-9_.-]{1,6}", fullmatch=True)
VALUES = st.integers(-20, 20).map(lambda k: k / 2) | st.floats(-10, 10).map(lambda x: round(x, 2) + 0.0)
NAMES = st.sampled_from(
    [
        ["user", "item", "rating", "time"],
        ["userId", "movieId", "Rating", "timestamp"],
        ["reviewerID", "asin", "overall", "unixReviewTime"],
        ["Customer ID", "Product ID", "Stars", "Date"],
        ["user_id:token", "item_id:token", "rating:float", "timestamp:float"],
    ]
)
TIMES = {
    "s": lambda s: s,
    "float": lambda s: float(s),
    "ms": lambda s: s * 10**3,
    "us": lambda s: s * 10**6,
    "ns": lambda s: s * 10**9,
    "iso": lambda s: datetime.fromtimestamp(s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    "plain": lambda s: datetime.fromtimestamp(s, UTC).strftime("%Y-%m-%d %H:%M:%S"),
    "offset": lambda s: datetime.fromtimestamp(s, timezone(timedelta(hours=s % 9 - 4))).isoformat(),
    "words": lambda s: datetime.fromtimestamp(s, UTC).strftime("%d %b %Y %I:%M:%S %p"),
}


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/anything.csv", content)
    return buffer.getvalue()


PACKERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zip": zipped,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


def add_mixed_ids(rows):
    """A null marker is an id only among ids of mixed forms."""
    if any(text.lower() in NULL_MARKERS for row in rows for text in row[:2]):
        return [*rows, ("word", "word", 11.0, 2 * 10**8)]
    return rows


def tables(ids):
    ids = ids.filter(lambda text: text not in SPREADSHEET_ERRORS and not is_total_label(text))
    row = st.tuples(ids, ids, VALUES, st.integers(2 * 10**8, 4 * 10**9))
    rows = st.lists(row, min_size=1, max_size=12, unique=True).map(add_mixed_ids)
    return rows.filter(lambda rows: len(rows) == 1 or len({row[2] for row in rows}) > 1)


@st.composite
def records(draw, rows):
    """The rows as dicts, with any usual names, order and form of time, and a column to ignore."""
    names, order, time = (
        draw(NAMES),
        draw(st.permutations(range(5))),
        TIMES[draw(st.sampled_from(list(TIMES)))],
    )
    full = [
        list(zip([*names, "comment"], [*row[:3], time(row[3]), "fine, really"], strict=True)) for row in rows
    ]
    return [dict(pairs[k] for k in order) for pairs in full]


def assert_reads_as(source, rows):
    found = frame_of(load_dataset(source).ratings).itertuples(index=False, name=None)
    assert list(found) == [(*row[:3], row[3] * 10**9) for row in rows]


@given(
    tables(IDS),
    st.data(),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(list(PACKERS)),
)
def test_delimited_text(rows, data, delimiter, ending, quoting, encoding, suffix):
    table, text = data.draw(records(rows)), io.StringIO()
    writer = csv.DictWriter(text, table[0], delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writeheader()
    writer.writerows(table)
    assert_reads_as(write(f"ratings.csv{suffix}", PACKERS[suffix](text.getvalue().encode(encoding))), rows)


@given(tables(PLAIN_IDS), st.sampled_from([",", ";", "\t", "|", "::", " ", "   ", ", "]), st.booleans())
def test_text_with_no_header(rows, delimiter, last_newline):
    text = "\n".join(delimiter.join(map(str, row)) for row in rows) + "\n" * last_newline
    assert_reads_as(write("ratings.dat", text), rows)


@given(tables(IDS), st.data(), st.booleans(), st.booleans())
def test_json(rows, data, lines, ascii_only):
    table = data.draw(records(rows))
    parts = [json.dumps(part, ensure_ascii=ascii_only) for part in (table if lines else [table])]
    assert_reads_as(write("ratings.jsonl", "\n".join(parts)), rows)


@given(tables(IDS), st.data(), st.sampled_from([None, "naive", "UTC", "Asia/Kolkata"]), st.booleans())
def test_parquet_and_data_frames(rows, data, zone, categorical):
    frame = pd.DataFrame(data.draw(records(rows)))
    if zone:
        frame = pd.DataFrame(rows, columns=["user", "item", "rating", "time"])
        stamps = pd.to_datetime(frame.time, unit="s", utc=zone != "naive")
        frame["time"] = stamps if zone == "naive" else stamps.dt.tz_convert(zone)
    if categorical:
        frame = frame.astype("category")
    frame.to_parquet("ratings.parquet")
    assert_reads_as(frame, rows)
    assert_reads_as("ratings.parquet", rows)
