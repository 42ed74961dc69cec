"""Files as people really save them: the right values, or a message with the file, the line and the cause."""

import csv
import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest
from support import cli, demo, frame_of, refusal, write

from tarsbench import TarsbenchError, load_dataset
from tarsbench.core import files

HEADER = "user,item,rating,time\n"
CLEAN = [("ann", "007", 4.5, "2021-03-14T09:30"), ("Zoë", "7", 2.0, "2021-04-02T18:05")]
ROWS = "ann,007,4.5,1615714200\nZoë,7,2,1617386700\n"
SAME = {
    "title and gaps": f"Ratings export\n\n{HEADER}\n{ROWS},,,\n\n",
    "comments": f"# from the shop\n#user,item,rating,time\n{ROWS}# the end\n",
    "header again": HEADER + ROWS.replace("\n", f"\n{HEADER}", 1),
    "windows-1252": (HEADER + ROWS).encode("cp1252"),
    "old mac": (HEADER + ROWS).replace("\n", "\r"),
    "padded": (HEADER + ROWS).replace(",", " , "),
    "trailing delimiter": HEADER + ROWS.replace("\n", ",\n"),
    "index column": ",user,item,rating,time\n0,ann,007,4.5,1615714200\n1,Zoë,7,2,1617386700\n",
    "european": "sep=;\nUser;Item;Rating;Date\nann;007;4,5;14.03.2021 09:30\nZoë;7;2;02.04.2021 18:05\n",
    "american": f"{HEADER}ann,007,4.5,3/14/21 9:30 AM\nZoë,7,2,4/2/21 6:05 PM\n",
    "date and time": "user,item,rating,date,time\nann,007,4.5,2021-03-14,09:30\nZoë,7,2,2021-04-02,18:05\n",
    "compact dates": f"{HEADER}ann,007,4.5,202103140930\nZoë,7,2,202104021805\n",
    "offsets": f"{HEADER}ann,007,4.5,2021-03-14T10:30+01:00\nZoë,7,2,2021-04-02 13:05:00 -0500\n",
    "repeated row": HEADER + ROWS + ROWS,
    "mixed json": '{"user":"ann","item":"007","rating":4.5,"time":1615714200}\n'
    '{"item":7,"user":"Zoë","rating":"2","time":1617386700,"tags":[1]}\n',
}
WRONG = {
    "word": (f"{HEADER}{ROWS}bo,7,four,1617386700\n", "line 4: the rating 'four' is not a number"),
    "nan": (f"{HEADER}{ROWS}bo,7,NaN,1617386700\n", "line 4: the rating 'NaN'"),
    "no user": (f"{HEADER}\n\n,7,3,1617386700\n", "line 4: the user is empty"),
    "no time": (f"{HEADER}{ROWS}bo,7,3,\n", "line 4: the time is empty"),
    "short row": (f"{HEADER}{ROWS}bo,7,3\n", "line 4: expected 4 fields, found 3"),
    "long row": (f"{HEADER}{ROWS}bo,7,3,5,1617386700\n", "line 4: expected 4 fields, found 5"),
    "open quote": (f'{HEADER}bo,"7,3,1617386700\n{ROWS}', "line 2: a quote is not closed"),
    "after two lines": (f'{HEADER}"b\no",7,3,1617386700\nbo,7,x,1617386700\n', "line 4: the rating 'x'"),
    "day or month": (f"{HEADER}ann,7,3,01/02/2021\n", "line 2: cannot tell day from month"),
    "both orders": (f"{HEADER}ann,7,3,13/02/2021\nbo,7,3,02/13/2021\n", "line 3: .* disagree"),
    "no such day": (f"{HEADER}ann,7,3,2021-02-01\nbo,7,3,2021-02-30\n", "line 3: the time '2021-02-30'"),
    "mixed units": (f"{HEADER}{ROWS}bo,7,3,1617386700000\n", "line 4: .* differ in unit"),
    "spreadsheet dates": (f"{HEADER}ann,7,3,44269.4\n", "line 2: .* time_unit=excel"),
    "stray space": (f"{HEADER}{ROWS}ann ,7,3,1617386700\n", "line 4: .* differ only in spaces"),
    "loose accent": (f"{HEADER}{ROWS}Zoe\u0308,7,3,1617386700\n", "line 4: .* hidden spelling"),
    "two ratings": ("user,item,rating,Rating\na,b,1,2\n", "line 1: .* could each be the rating"),
    "unknown names": ("who,what,how\na,b,1\n", "line 1: no user column"),
    "bad json": ('{"user":"a","item":"b","rating":1}\n{"user":\n', "line 2: not valid JSON"),
    "json gap": ('{"user":"a","item":"b","rating":1}\n\n{"user":"a","item":"c"}\n', "line 3: .* is empty"),
    "header only": (HEADER, "no ratings"),
    "empty": ("", "no ratings"),
    "workbook": (b"PK\x03\x04....", "workbook"),
    "cut parquet": (b"PAR1....", "Parquet"),
}


def rows_of(source, **settings):
    frame = frame_of(load_dataset(source, **settings).ratings)
    frame["time"] = pd.to_datetime(frame.time).dt.strftime("%Y-%m-%dT%H:%M")
    return list(frame.itertuples(index=False, name=None))


@pytest.mark.parametrize("kind", SAME)
def test_reads_like_a_clean_file(kind):
    assert rows_of(write("ratings.csv", SAME[kind])) == CLEAN


@pytest.mark.parametrize("kind", WRONG)
def test_names_the_file_the_line_and_the_cause(kind):
    with pytest.raises(TarsbenchError, match=rf"^mine\.csv.*{WRONG[kind][1]}"):
        load_dataset(write("mine.csv", WRONG[kind][0]))


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (
            "who,what,how,at\n" + ROWS,
            {"columns": {"user": "who", "item": "what", "rating": "how", "time": "at"}},
        ),
        (
            "x,1615714200,ann,007,4.5\nx,1617386700,Zoë,7,2\n",
            {"columns": {"user": 3, "item": 4, "rating": 5, "time": 2}},
        ),
        (f"{HEADER}ann,007,4.5,44269.395833\nZoë,7,2,44288.753473\n", {"time_unit": "excel"}),
        (f"{HEADER}ann,007,4.5,2021-03-14 10:30\nZoë,7,2,2021-04-02 20:05\n", {"time_zone": "Europe/Paris"}),
        (f"{HEADER}ann,007,4.5,09h30 14-03-21\nZoë,7,2,18h05 02-04-21\n", {"date_format": "%Hh%M %d-%m-%y"}),
        ((HEADER + ROWS).encode("mac_roman"), {"encoding": "mac_roman"}),
        ((HEADER + ROWS).encode("utf-8-sig"), {"encoding": "utf-8-sig"}),
        ((HEADER + ROWS).replace(",", "~"), {"delimiter": "~"}),
    ],
)
def test_what_cannot_be_told_can_be_stated(text, settings):
    assert rows_of(write("ratings.csv", text), **settings) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unusual_letters_are_not_taken_for_another_encoding(encoding):
    path = write("r.jsonl", '{"user": "007", "item": "ĜĴ", "rating": 1}'.encode(encoding))
    assert list(load_dataset(path).ratings.items.ids) == ["ĜĴ"]


def test_show_prints_what_was_understood():
    write("r.csv", SAME["european"] + "ann;007;4,5;14.03.2021 09:30\nann;007;1;02.04.2021 18:05\n")
    shown = json.loads(cli("data", "show", "r.csv", "--json").stdout)
    expected = {"ratings": 3, "dropped_repeats": 1, "scale": [1, 4.5], "tied_share": 0.6667, "delimiter": ";"}
    assert shown | expected == shown
    assert (shown["columns"]["time"], shown["first"]) == ("Date", "2021-03-14T09:30:00Z")
    assert "dates, day first" in cli("data", "show", "r.csv").stdout


def test_a_rating_outside_the_stated_scale_is_refused_with_its_line():
    message = refusal("data", "show", write("r.csv", HEADER + ROWS), "--set", "scale=[3, 5]")
    assert message == "error: r.csv, line 3: the rating '2' is outside the scale 3 to 5\n"


def test_an_archive_may_not_unpack_past_the_limit(monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 1 << 20)
    assert "limit of 1 MiB" in refusal("data", "show", write("r.csv.gz", gzip.compress(b"0" * (2 << 20))))


def test_a_cut_archive_is_refused():
    assert "cannot be unpacked" in refusal(
        "data", "show", write("r.csv.gz", gzip.compress(ROWS.encode())[:-9])
    )


def test_a_gap_in_a_data_frame_is_refused():
    with pytest.raises(TarsbenchError, match="row 2: the user is empty"):
        load_dataset(pd.DataFrame({"user": [1, None], "item": [1, 2], "rating": [3, 4]}))


def test_importing_leaves_the_callers_csv_alone():
    code = "import csv; csv.field_size_limit(99); import tarsbench.data.dataset"
    code += "; print(csv.field_size_limit())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "99\n"


def test_long_fields_are_read_and_leave_the_callers_csv_alone():
    limit = csv.field_size_limit()
    long = "x" * (limit + 1)
    text = f'user,item,rating,review\nann,7,4,"{long}"\n#{long}\nbo,7,2,short\n'
    assert list(load_dataset(write("r.csv", text)).ratings.value) == [4, 2]
    with pytest.raises(TarsbenchError, match="line 5: the rating 'four'"):
        load_dataset(write("r.csv", f"{text}cem,7,four,\n"))
    with pytest.raises(TarsbenchError, match="line 5: a quote is not closed"):
        load_dataset(write("r.csv", f'{text}cem,7,4,"\n'))
    assert csv.field_size_limit() == limit


def test_an_error_names_a_file_whose_name_begins_its_cause():
    with pytest.raises(TarsbenchError, match=r"^line, line 1: no user column"):
        load_dataset(write("line", "who,what,how\na,b,1\n"))


@pytest.mark.parametrize("width", [3, 4])
def test_pandas_numbers_for_the_columns_are_no_rating(width):
    frame = pd.DataFrame([[5, 7, 4, 1615714200], [6, 7, 2, 1617386700]]).iloc[:, :width]
    frame.to_csv("r.csv", index=False)
    assert "line 1: may be pandas' numbers" in refusal("data", "show", "r.csv")
    for dataset in (load_dataset("r.csv", header=True), load_dataset(frame)):
        assert dataset.ratings.value.tolist() == [4, 2]


def test_a_common_code_does_not_stretch_the_scale():
    frame = frame_of(demo())
    frame.loc[::10, "rating"] = 99
    with pytest.raises(TarsbenchError, match=r"set unrated=\[99\]"):
        load_dataset(frame)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rating": 0}, "outside the training ratings' 1 to 5"),
        ({"user": lambda frame: frame.user + ".0"}, "write them alike"),
    ],
)
def test_a_test_file_must_be_like_its_training_file(change, words):
    frame = frame_of(demo())
    frame[:1500].to_csv("train.csv", index=False)
    frame[1500:].assign(**change).to_csv("test.csv", index=False)
    assert words in refusal("data", "show", "train.csv", "--set", "test_path=test.csv")
