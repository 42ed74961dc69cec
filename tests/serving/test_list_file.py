"""`recommend --out` replaces only a file that has nothing but lists."""

import pandas as pd
import pytest
from support import cli, refusal, write

import tarsbench

HEADER = "user,rank,item,prediction,title,genres"
COMMAND = ["recommend", "m.model", "--all", "--out", "lists.csv"]


@pytest.fixture(autouse=True)
def _save_model(_in_own_folder):
    tarsbench.train(pd.DataFrame({"user": ["ann", "bob"], "item": [1, 2]}), "popular").save("m.model")


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER},note\nann,1,2,0.5,,,sent\n",
        f"{HEADER},\nann,1,2,0.5,,,sent\n",
        f"{HEADER}_checked\nann,1,2,0.5,,yes\n",
        f"{HEADER}\n" + "ann,1,2,0.5,,\n" * 100_000 + "bob,1,1,0.5,,,sent\n",
    ],
    ids=["named", "unnamed", "renamed", "in the last row"],
)
def test_out_rejects_a_list_file_with_another_column(content):
    path = write("lists.csv", content)
    assert "is not a file of lists with just the columns" in refusal(*COMMAND)
    assert path.read_text() == content


def test_out_replaces_a_list_file_that_a_spreadsheet_saved():
    write("lists.csv", f'\ufeff{HEADER}\r\nann,1,2,0.5,"Two\r\nlines, quoted",\r\n')
    assert cli(*COMMAND).returncode == 0
    assert pd.read_csv("lists.csv").user.tolist() == ["ann", "bob"]
