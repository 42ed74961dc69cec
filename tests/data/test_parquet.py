"""Folders of Parquet files, lists in them, and UUIDs as ids."""

from datetime import datetime
from pathlib import Path
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import frame_of, write

import tarsbench
from tarsbench import TarsbenchError, load_dataset
from tarsbench.core import files

FRAME = pd.DataFrame(
    {
        "user": ["a", "b", "a"],
        "item": ["007", "7", "x/y z"],
        "rating": [1.0, 2.0, 3.0],
        "time": pd.to_datetime(["2021-03-14 09:30", "2021-03-14 10:00", "2021-03-15 11:00"]),
    }
)
UUIDS = ["00000000-0000-0000-0000-000000000007", "f81d4fae-7dec-41d0-a765-00a0c91e6bf6"]


def part(name, frame):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(name, index=False)


@pytest.mark.parametrize("keys", [["item"], ["user", "item"], ["date"]])
def test_a_partitioned_folder_holds_the_rows_that_were_written(keys):
    frame = FRAME.assign(date=FRAME.time.dt.strftime("%Y-%m-%d")) if keys == ["date"] else FRAME
    frame.to_parquet("orders", partition_cols=keys)
    write("orders/_SUCCESS", "")
    write("orders/.part-0.parquet.crc", "crc")
    found = frame_of(load_dataset("orders").ratings).sort_values("rating", ignore_index=True)
    assert found.equals(frame_of(load_dataset(FRAME).ratings))


def test_files_come_in_their_order_whatever_their_types():
    part("orders/part.2.parquet", FRAME[:1].astype({"rating": "int32"}))
    part("orders/part.3.parquet", FRAME[:0])
    part("orders/part.10.parquet", FRAME[1:])
    assert load_dataset("orders").checksum == load_dataset(FRAME).checksum


def test_a_fault_names_its_file_and_row():
    part("orders/user=a/0.parquet", FRAME[["item", "rating"]])
    part("orders/user=__HIVE_DEFAULT_PARTITION__/0.parquet", FRAME[["item", "rating"]])
    with pytest.raises(TarsbenchError, match=r"^orders, user=__HIVE.*/0\.parquet, row 1: the user is empty"):
        load_dataset("orders")
    part("orders/user=a/1.parquet", pd.DataFrame({"item": ["x", "y"], "rating": [1, 9]}))
    with pytest.raises(TarsbenchError, match=r"^orders, user=a/1\.parquet, row 2: the rating '9'"):
        load_dataset("orders", incomplete="skip", scale=[1, 5])


@pytest.mark.parametrize(
    ("name", "words"),
    [("_SUCCESS", "no Parquet files"), ("a.csv", r"a\.csv"), ("_delta_log/0.json", "is a Delta table")],
)
def test_another_folder_is_refused(name, words):
    write(f"orders/{name}", "user,item,rating\n")
    with pytest.raises(TarsbenchError, match=f"^orders: .*{words}"):
        load_dataset("orders")


def test_the_limit_holds_for_the_folder_as_a_whole(monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 4 << 20)
    frame = pd.DataFrame({"user": "x" * 10_000, "item": range(300)})
    part("orders/0.parquet", frame)
    assert len(load_dataset("orders").events) == 300
    part("orders/1.parquet", frame)
    with pytest.raises(TarsbenchError, match=r"^orders: unpacks to more than the limit"):
        load_dataset("orders")


def test_sparks_times_are_in_utc():
    table = pa.table(FRAME).replace_schema_metadata({"org.apache.spark.version": "3.5.0"})
    pq.write_table(table, "r.parquet", use_deprecated_int96_timestamps=True)
    assert load_dataset("r.parquet", time_zone="Asia/Tokyo").summary()["first"] == "2021-03-14T09:30:00Z"


def test_a_catalogue_may_hold_lists_and_structs():
    items = {"id": ["007", "7", "9"], "genres": [["a", "b"], None, ["c"]], "size": [{"cm": 1}] * 3}
    pq.write_table(pa.table(items), "items.parquet", row_group_size=2)
    dataset = load_dataset(FRAME, items="items.parquet")
    assert {name: list(texts) for name, texts in dataset.events.items.attributes.items()} == {
        "genres": ["a|b", "", ""]
    }
    assert "'size' ignored" in dataset.account


@pytest.mark.parametrize(
    "kind", [pa.binary(), pa.binary(16), getattr(pa, "uuid", pa.large_binary)()], ids=str
)
def test_uuids_come_out_as_their_canonical_text(kind):
    ids = pa.array([UUID(text).bytes for text in UUIDS]).cast(getattr(kind, "storage_type", kind)).cast(kind)
    table = pa.table({"user": ids, "item": ids, "rating": [1, 2]})
    pq.write_table(table, "r.parquet")
    pq.write_table(pa.table({"id": ids, "name": ["Pan", "Tent"]}), "items.parquet")
    for source in ("r.parquet", table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)):
        events = load_dataset(source, items="items.parquet").events
        assert (list(events.users.ids), list(events.items.attributes["title"])) == (UUIDS, ["Pan", "Tent"])


def test_uuid_objects_are_ids():
    frame = pd.DataFrame({"user": map(UUID, UUIDS), "item": ["x", "y"], "rating": [1, 2]})
    model = tarsbench.train(frame, "mean")
    assert list(model.predict(frame).user) == UUIDS
    assert list(model.recommend(UUID(UUIDS[0])).item) == ["y"]


def test_sixteen_bytes_of_text_stay_text():
    frame = FRAME.assign(user=b"customer-0000042")
    assert list(load_dataset(frame).events.users.ids) == ["customer-0000042"]


def test_floats_keep_their_digits():
    frame = FRAME.assign(item=[4006381333931, 7, None], rating=[1.125, 2, 3])
    ratings = load_dataset(frame, incomplete="skip", decimal=",").ratings
    assert (list(ratings.items.ids), list(ratings.value)) == (["4006381333931", "7"], [1.125, 2])


def write_int96(path, times):
    Path(path).parent.mkdir(exist_ok=True)
    table = pa.table({"user": ["a"] * len(times), "item": range(len(times)), "time": times})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True)


@pytest.mark.parametrize("time", [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2300, 1, 1)])
@pytest.mark.parametrize("source", ["orders", "orders/1.parquet"])
def test_int96_rejects_time_out_of_range(time, source):
    write_int96("orders/0.parquet", [datetime(2021, 3, 14)])
    write_int96("orders/1.parquet", [datetime(2021, 3, 15), time])
    with pytest.raises(TarsbenchError, match=f"row 2: the time '{time.date()}.* outside the years"):
        load_dataset(source)


def test_int96_keeps_nanoseconds():
    stamps = [1615714200_000000001, 1615714200_000000002]
    write_int96("r.parquet", pa.array(stamps, pa.timestamp("ns")))
    assert load_dataset("r.parquet").events.time.tolist() == stamps
