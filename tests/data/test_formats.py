"""What is particular to JSON, Parquet, DataFrames and text with no header."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import frame_of, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.core import files

FRAME = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "rating": [1.0, 0.0, 3.0]})


@pytest.mark.parametrize("ids", [["7.0", "7"], ["7", "7.0"], ["1.10", "1.1"], ["1e3", "1000.0"]])
def test_json_ids_stay_as_written(ids):
    lines = [f'{{"user": "ann", "item": {item}, "rating": {k}.5}}' for k, item in enumerate(ids)]
    assert list(load_dataset(write("r.jsonl", "\n".join(lines))).ratings.items.ids) == ids


@pytest.mark.parametrize("order", ["{item},{user}", "{user},{item}"])
def test_amazon_ids_show_which_column_is_the_user(order):
    pairs = [("A2EXAMPLE0USER", "B0EXAMPLE1"), ("AEXAMPLE1USER", "012345678X")]
    text = "".join(order.format(user=u, item=i) + f",{k},1615714200\n" for k, (u, i) in enumerate(pairs))
    dataset = load_dataset(write("r.csv", text))
    assert list(zip(dataset.ratings.users.ids, dataset.ratings.items.ids, strict=True)) == pairs
    assert order.format(user="user", item="item").replace(",", ", ") in dataset.account


def test_a_stated_decimal_comma_makes_a_point_group_thousands():
    path = write("r.csv", "user;item;rating\na;x;1.250\na;y;2,5\n")
    assert list(load_dataset(path, decimal=",").ratings.value) == [1250, 2.5]


def test_sparse_columns_are_read():
    sparse = FRAME.astype({"user": "Sparse[int]", "rating": "Sparse[float]"})
    assert frame_of(load_dataset(sparse).ratings).equals(frame_of(load_dataset(FRAME).ratings))


def test_categories_may_be_of_mixed_types():
    frame = FRAME.assign(item=pd.Categorical([7, "x", None]))
    assert list(load_dataset(frame, incomplete="skip").ratings.items.ids) == ["7", "x"]


@pytest.mark.parametrize("values", [[1j, 2j, 3j], pd.interval_range(0, 3)])
def test_a_column_of_another_type_is_refused(values):
    with pytest.raises(TarsbenchError, match="the DataFrame: the rating column"):
        load_dataset(FRAME.assign(rating=values))


LONG = "x" * 10_000
PACKED = {
    "dictionary": (pa.array([LONG] * 1000), {}),
    "categories": (pa.array([LONG] * 1000).dictionary_encode(), {}),
    "fixed width": (pa.array([LONG.encode()] * 1000, pa.binary(len(LONG))), {}),
    "shared prefixes": (
        pa.array([LONG] * 1000),
        {"use_dictionary": False, "column_encoding": {"user": "DELTA_BYTE_ARRAY"}},
    ),
}


@pytest.mark.parametrize("kind", PACKED)
def test_parquet_may_not_unpack_past_the_limit(kind, monkeypatch):
    users, options = PACKED[kind]
    table = pa.table({"user": users, "item": np.arange(1000), "rating": np.arange(1000) % 5})
    pq.write_table(table, "r.parquet", **options)
    assert list(load_dataset("r.parquet").ratings.users.ids) == [LONG]
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(TarsbenchError, match="unpacks to more than the limit"):
        load_dataset("r.parquet")


def test_a_nested_parquet_column_is_refused():
    FRAME.assign(user=[["a"], ["b"], ["c"]]).to_parquet("r.parquet")
    with pytest.raises(TarsbenchError, match=r"r\.parquet: the column 'user' holds list"):
        load_dataset("r.parquet")
