"""Users' text stays text."""

import base64
import csv
import html
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from support import cli, demo, frame_of, refusal, write

import tarsbench

TEXTS = ["<b>", "=1+1", "a_b & 50%", "x|y", r"$\input{x}$ #~^", "@é 日本 [a](b) *c*", "-- `q`"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    frame, folder = frame_of(demo(600)), tmp_path_factory.mktemp("out")
    frame["user"] = [TEXTS[int(user) % len(TEXTS)] for user in frame.user]
    models = [{"name": "biases", "label": text, "grid": {"passes": [k + 1]}} for k, text in enumerate(TEXTS)]
    published = {"<b>": {"x|y": {"=1+1": {"rmse": 1, "note": " ".join(TEXTS)}}}}
    settings = {"datasets": {"name": "<b>", "frame": frame}, "protocols": {"name": "too", "label": "x|y"}}
    tarsbench.run(**settings, models=models, published=published, out=folder, predictions=True, jobs=0)
    return folder


def test_in_the_report(out):
    page = (out / "report.html").read_text()
    assert [html.unescape(label) for label in re.findall(r'<th scope="row">(.*?)</th>', page)][1:8] == TEXTS
    assert "<b><b>" not in page and "<td><b>" not in page
    sources = re.findall(r'(?:src|href)="(.*?)"', page)
    assert len(sources) > 4 and all(source.startswith("data:") for source in sources)
    drawn = set(ElementTree.fromstring(base64.b64decode(sources[2].partition(",")[2])).itertext())
    assert drawn >= set(TEXTS)


def test_in_csv_files(out):
    guarded = {f"'{text}" if text[0] in "=@-" else text for text in TEXTS}
    for name, column in [
        ("predictions", "user"),
        ("results", "model"),
        ("summary", "model"),
        ("tuning", "model"),
    ]:
        assert set(pd.read_csv(out / f"{name}.csv")[column]) == guarded


def test_in_markdown(out):
    page = MarkdownIt("commonmark").enable("table").render((out / "tables.md").read_text())
    assert re.findall(r"<tr>\n<td>(.*?)</td>", page)[:7] == [html.escape(text, quote=False) for text in TEXTS]


def test_in_latex_which_compiles(out):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    table = Path(shutil.copy(out / "tables.tex", ".")).read_text()
    write("paper.tex", r"\documentclass{article}\begin{document}\input{tables}\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper"], stdin=subprocess.DEVNULL, capture_output=True
    )
    assert done.returncode == 0, done.stdout
    assert r"a\_b \& 50\%" in table and r"\input" not in table


def test_a_carriage_return_splits_no_row():
    frame = frame_of(demo(300))
    frame["user"] = "a\r=1+" + frame.user
    tarsbench.run(datasets=frame, models="mean", out="out", predictions=True, jobs=0)
    with Path("out/predictions.csv").open(newline="") as file:
        users = {row["user"] for row in csv.DictReader(file)}
    assert users and users <= set(frame.user)


def test_no_message_hands_the_terminal_a_control_character():
    path = write("r.csv", "user,item,rating\na,b,\x1b[2Jfour\n")
    assert r"'\x1b[2Jfour'" in refusal("data", "show", path)
    with pytest.raises(tarsbench.TarsbenchError, match=r"\\x1b"):
        tarsbench.load_dataset(path)
    tarsbench.train("demo", "mean").save("m.model")
    assert r"'\x1b[2J' is unknown" in cli("recommend", "m.model", "--user", "\x1b[2J").stderr
