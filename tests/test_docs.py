"""The manual's examples run as written, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, write

import tarsbench

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNERS = {"bash": ["bash", "-ec"], "python": [sys.executable, "-c"]}


@pytest.mark.parametrize(
    "page",
    [
        "your-data",
        "your-model",
        "serving",
        "shop",
        "running",
        "nhm",
        "architecture",
        "ranking",
        "trail",
        "tables",
        "paper",
        "other-libraries",
    ],
)
def test_examples_run(page):
    """A block with a title is a file to save."""
    if page == "paper" and not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    blocks = re.findall(
        r'(?ms)^```(\w*)(?: title="(.*?)")?\n(.*?)^```', (ROOT / f"docs/{page}.md").read_text()
    )
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    outputs = []
    for language, title, text in blocks:
        if title:
            write(title, text)
        elif language in RUNNERS:
            done = subprocess.run([*RUNNERS[language], text], capture_output=True, text=True, env=environment)
            assert done.returncode == 0, done.stderr
            outputs.append(done.stdout)
    assert outputs and "NaN" not in "".join(outputs)
    if page == "paper":
        assert_the_guides_table_is_fair_and_fits()
    if page == "shop":
        assert_everyone_gets_ten_items_in_stock()


def assert_everyone_gets_ten_items_in_stock():
    lists, today = pd.read_csv("lists.csv", dtype=str), pd.read_csv("today.csv", dtype=str)
    customers = {*pd.read_csv("orders.csv", dtype=str).customer_id, *today.customer_id}
    assert lists.user.value_counts().to_dict() == dict.fromkeys(customers, 10)
    assert set(lists["item"]) <= set(Path("in-stock.txt").read_text().split())
    assert lists.title.notna().all() and tarsbench.update("shop.model", "today.csv") == (0, len(today))


def assert_the_guides_table_is_fair_and_fits():
    results = pd.read_csv("results/paper/results.csv").groupby("model").rmse.mean()
    assert results["Factors"] < results["mean"] - 0.05
    trials = pd.read_csv("results/paper/times.csv").groupby("model").trials.unique()
    assert trials.map(list).to_dict() == {"Factors": [6], "biases": [6], "pmf": [6], "mean": [0]}
    assert "table*" not in Path("results/paper/tables.tex").read_text()
    assert "Overfull" not in Path("article.log").read_text(errors="replace")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            assert re.search(f"(?im)^#+ {anchor.replace('-', '.')}$", target.read_text())
