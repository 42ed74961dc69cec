"""`tarsbench report`: a merge of runs is one run of all their cells."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, refusal, table_of, write

from tarsbench.core.files import write_archive
from tarsbench.metrics.base import MeanMetric
from tarsbench.metrics.registry import METRICS
from tarsbench.report import html

BOTH = "--model mean --model biases"


@pytest.fixture(autouse=True)
def _few_figures(request, monkeypatch):
    """Drawing takes most of the time."""
    if "figures" not in request.node.name:
        monkeypatch.setattr(html, "KINDS", [])


def run(out, flags, status=0):
    protocol = [] if "--protocol" in flags else ["--protocol", "cl"]
    done = cli(
        "run", "--dataset", "demo", "--set", "size=300", "--jobs", 0, "--out", out, *protocol, *flags.split()
    )
    assert done.returncode == status, done.stderr
    shutil.rmtree(f"{out}/cells")


def report(*arguments):
    done = cli("report", *arguments)
    assert done.returncode == 0, done.stderr
    return done


def assert_same(
    one, other, names=("tables.md", "tables.tex", "comparisons.csv", "histories.csv", "over_time.csv")
):
    pd.testing.assert_frame_equal(table_of(one), table_of(other), check_exact=True)
    for name in names:
        assert Path(one, name).read_text() == Path(other, name).read_text(), name


def test_a_report_of_a_report_in_place_has_the_runs_files_and_figures():
    write("m.py", "from tarsbench.models.biases import Biases")
    write("c.yaml", "models: [mean, {name: 'm.py:Biases', label: '=b', grid: {passes: [1, 2]}}]")
    run("a", "c.yaml --protocol too --metric mae --predictions --set tables.gain==b")
    Path("m.py").unlink()
    report("a", "--out", "b")
    report("b", "--out", "b")
    files = [file.relative_to("a") for file in Path("a").rglob("*.*")]
    assert Path("figures/time-demo-too.pdf") in files and not Path("b/earlier").exists()
    for file in files:
        if file.name not in ("run.json", "results.npz"):
            assert Path("a", file).read_bytes() == Path("b", file).read_bytes(), file


@pytest.mark.parametrize(
    ("one", "other", "whole"),
    [
        ("--model mean", "--model biases", BOTH),
        ("--model mean", BOTH, BOTH),
        (f"{BOTH} --seed 0", f"{BOTH} --seed 1", f"{BOTH} --seed 0 --seed 1"),
        (
            f"{BOTH} --metric mae",
            f"{BOTH} --metric hit@5 --set liked=4",
            f"{BOTH} --metric mae --metric hit@5 --set liked=4",
        ),
    ],
    ids=["models", "a shared cell", "seeds", "metrics"],
)
def test_a_merge_is_one_run_of_all(one, other, whole):
    for out, flags in {"one": one, "other": other, "whole": whole}.items():
        run(out, f"{flags} --protocol cl --protocol too --predictions")
    report("one", "other", "--out", "one")
    assert_same("one", "whole")
    merged, direct = (Path(folder, "predictions.csv").read_text().splitlines() for folder in ("one", "whole"))
    assert sorted(merged) == sorted(direct)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model pmf --set size=400", "different data for demo"),
        ("--model pmf --set train_percent=70", "(train_percent: 80 and 70)"),
        ("--model pmf --set cold=score", "different splits for demo, cl"),
        ("--model pmf --seed 1", "pmf has the seeds [1]"),
        ("--model biases --seed 1 --set biases.passes=1", "different models for demo, cl, biases"),
        ("--model pmf --metric hit@5 --set liked=4", "(liked: None and 4.0)"),
        ("--model pmf --metric hit@5 --set seen=include", "(seen: exclude and include)"),
    ],
)
def test_cells_that_differ_in_meaning_are_refused_also_through_a_report(flags, message):
    run("a", "--model biases --metric rmse --metric hit@5")
    run("b", flags)
    report("a", "--out", "c")
    for first in ("a", "c"):
        assert message in refusal("report", first, "b", "--out", "out")
    assert not Path("out").exists()


def test_two_results_for_one_cell_are_refused_and_a_finished_one_replaces_a_failed_one():
    code = "from tarsbench.models.{0} import {1} as M"
    for out, home in {"a": ("biases", "Biases"), "b": ("mean", "Mean")}.items():
        write("m.py", code.format(*home))
        run(out, "--model m.py:M")
    assert "different results for m.py:M" in refusal("report", "a", "b", "--out", "out")
    write("m.py", "from tarsbench.models.mean import Mean\nclass M(Mean):\n    def fit(self, ratings): 1 / 0")
    run("failed", "--model m.py:M", status=1)
    assert cli("report", "failed", "--out", "out").returncode == 1
    for folders in (["failed", "a"], ["a", "failed"]):
        report(*folders, "--out", "out")
        assert_same("out", "a")


def test_seeds_may_differ_where_they_do_not_choose_the_split():
    run("a", "--protocol to --model mean")
    run("b", "--protocol to --model pmf --seed 1 --seed 2")
    report("a", "b", "--out", "out")
    assert pd.read_csv("out/summary.csv", index_col="model").seeds.to_dict() == {"mean": 1, "pmf": 2}
    assert len(pd.read_csv("out/comparisons.csv")) == 1


@pytest.mark.parametrize("last_step", [np.positive, np.sqrt, np.log1p])
def test_a_metric_of_ones_own_needs_no_code(monkeypatch, last_step):
    class Close(MeanMetric):
        title = "Close & near"
        lower_is_better = False

        def numerators(self, truth, predictions):
            return np.abs(predictions.mean - truth.value) <= 0.5

        def finish(self, ratio):
            return last_step(ratio)

    with monkeypatch.context() as patch:
        patch.setitem(METRICS, "close", Close)
        for out, seeds in {"a": "--seed 0", "b": "--seed 1", "whole": "--seed 0 --seed 1"}.items():
            run(out, f"{BOTH} --metric close {seeds}")
    report("whole", "--out", "again")
    said = report("again", "--out", "again").stderr
    assert_same("again", "whole", ["tables.md", "comparisons.csv", "summary.csv"])
    assert ("not a mean or its root" in said) == (last_step is np.log1p)
    report("a", "b", "--out", "merged")
    if last_step is np.log1p:
        assert (
            not len(pd.read_csv("merged/comparisons.csv")) and "[" not in Path("merged/tables.md").read_text()
        )
    else:
        assert_same("merged", "whole")


def test_a_folder_of_format_1_opens_whole_with_its_figures():
    """The archive is a run of the first release. Never remake it."""
    shutil.unpack_archive(ROOT / "tests/stored/run-format-1.zip")
    assert "The first release kept no sums" in report("run", "--out", "once").stderr
    report("once", "--out", "twice")
    for file in Path("run").glob("*.csv"):
        old = pd.read_csv(file)
        new = pd.read_csv(Path("twice", file.name))[old.columns]
        pd.testing.assert_frame_equal(new, old, rtol=1e-12, atol=1e-4 if file.stem == "summary" else 0)
    assert "| biases | **0.9563** [0.809, 1.100] |" in Path("twice/tables.md").read_text()
    assert sorted(file.name for file in Path("run/figures").iterdir()) == sorted(
        file.name for file in Path("twice/figures").iterdir()
    )


def test_a_folder_of_format_1_merges_with_a_new_one_and_loses_only_its_tests():
    shutil.unpack_archive(ROOT / "tests/stored/run-format-1.zip")
    before = Path("run/tables.tex").read_text()
    run("new", "--model pmf --seed 0 --seed 1")
    shown = report("run", "new", "--out", "run", "--set", "tables.gain=pmf").stdout
    assert "0.9563* [0.809, 1.100]" in shown and "Differences in RMSE were not tested" in shown
    assert "†" not in shown and len(table_of("run")) == 6
    assert Path("run/earlier/1/tables.tex").read_text() == before


@pytest.mark.parametrize(
    ("old", "new"), [("demo,", "DEMO,"), ("mean", "avg"), (",", ";"), ("1.0500128283288603", "inf")]
)
def test_an_edited_folder_of_format_1_is_refused(old, new):
    shutil.unpack_archive(ROOT / "tests/stored/run-format-1.zip")
    write("run/results.csv", Path("run/results.csv").read_text().replace(old, new, 1))
    assert "not as a run wrote them" in refusal("report", "run", "--out", "out")


def test_predictions_that_a_report_lacks_are_set_aside():
    run("a", f"{BOTH} --predictions")
    run("b", BOTH)
    report("b", "--out", "a")
    assert Path("a/earlier/1/predictions.csv").exists()


def test_bad_input_is_refused():
    run("a", "--model mean")
    assert "not the folder of a run" in refusal("report", "nowhere", "--out", "out")
    assert "did you mean 'tables.digits'" in refusal("report", "a", "--out", "out", "--set", "digits=3")
    assert "unknown model 'x'" in refusal("report", "a", "--out", "out", "--set", "tables.gain=x")
    write_archive(Path("a/results.npz"), {"format": 1}, {})
    assert "does not hold a run's results" in refusal("report", "a", "--out", "out")
    write("a/results.npz", "damaged")
    assert "damaged" in refusal("report", "a", "--out", "out")
    Path("a/results.npz").unlink()
    assert "has no results.npz" in refusal("report", "a", "--out", "out")
    assert not Path("out").exists()


def test_report_warns_when_runs_were_made_with_different_code():
    shutil.unpack_archive(ROOT / "tests/stored/run-format-1.zip")
    run("a", "--model pmf --seed 0 --seed 1")
    run("b", "--model ckf --seed 0 --seed 1")
    assert "different code" in report("run", "a", "--out", "mixed").stderr
    assert "different code" not in report("a", "b", "--out", "same").stderr


def test_report_keeps_the_rule_for_ties_of_a_stored_run():
    shutil.unpack_archive(ROOT / "tests/stored/results-format-1.zip")
    captions = report("run", "--out", "out").stdout
    assert "ties: sequential" in captions
    assert "ties: together" not in captions


def test_report_rejects_runs_whose_default_ties_differ_from_the_configured():
    run("a", "--model mean --protocol loo")
    run("b", "--model biases --protocol loo --set ties=together")
    assert "(ties: sequential and together)" in refusal("report", "a", "b", "--out", "out")


def test_stored_results_of_format_1_give_the_files_that_they_gave():
    shutil.unpack_archive(ROOT / "tests/stored/results-format-1.zip")
    assert cli("report", "run", "--out", "out").returncode == 0
    for name in ("results", "summary", "windows", "tuning", "over_time"):
        stored = pd.read_csv(f"run/{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(f"out/{name}.csv")[stored.columns], stored)
