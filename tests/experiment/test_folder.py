"""Only a run's own files are replaced, and never results that the new run does not make again."""

import errno
import os
import shutil
from functools import partial
from pathlib import Path

import pytest
from support import ROOT, cli, refusal, table_of, write

FLAGS = ["run", "--dataset", "demo", "--set", "size=300", "--jobs", 0, "--out", "run"]
BOTH = ["--model", "mean", "--model", "biases", "--seed", 0, "--seed", 1]


def outputs(folder):
    files = [*Path(folder).glob("*.*"), *Path(folder).glob("figures/*")]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    "flags",
    [
        ["--model", "mean", "--seed", 0],
        [*BOTH, "--protocol", "cl"],
        [*BOTH, "--set", "biases.passes=1"],
        [*BOTH, "--set", "size=400"],
    ],
    ids=["fewer cells", "other cells", "other parameters", "other data"],
)
def test_results_that_a_run_does_not_make_again_are_set_aside(flags):
    cli(*FLAGS, *BOTH, "--predictions")
    before = outputs("run")
    done = cli(*FLAGS, *flags)
    assert done.returncode == 0 and "are now in run/earlier/1" in done.stderr
    assert outputs("run/earlier/1") == before
    cli(*FLAGS, *flags, "--out", "fresh", "--predictions")
    assert outputs("run").keys() == outputs("fresh").keys()


def test_the_same_or_more_cells_set_nothing_aside():
    for flags in (["--model", "mean"], BOTH, BOTH):
        assert cli(*FLAGS, *flags).returncode == 0
    assert len(table_of("run")) == 4 and not Path("run/earlier").exists()


def test_an_output_that_was_edited_is_set_aside():
    for number in (1, 2):
        cli(*FLAGS, *BOTH)
        write("run/tables.tex", f"my caption {number}")
    cli(*FLAGS, *BOTH)
    assert [Path(f"run/earlier/{k}/tables.tex").read_text() for k in (1, 2)] == [
        "my caption 1",
        "my caption 2",
    ]


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize("name", ["predictions.csv", "figures/seconds-demo-cl.pdf"])
def test_a_users_file_with_an_outputs_name_is_never_replaced(name, earlier_run):
    if earlier_run:
        cli(*FLAGS, *BOTH)
    mine = write(f"run/{name}", "mine")
    assert cli(*FLAGS, *BOTH).returncode == 0
    assert f"{name} was not written by a run" in refusal(*FLAGS, *BOTH, "--predictions", "--protocol", "cl")
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    "files",
    [
        {"results.csv": "mine", "cells/notes.txt": "mine"},
        {"run.json": '{"files": ["results.csv"]}', "results.csv": "mine"},
        {"run.json": "[]", "cells/notes.txt": "mine"},
    ],
)
def test_a_folder_that_only_looks_like_a_runs_is_refused(files):
    for name, text in files.items():
        write(f"run/{name}", text)
    assert "was not written by a run" in refusal(*FLAGS, *BOTH)
    assert {name: Path("run", name).read_text() for name in files} == files


@pytest.mark.parametrize("moves", [0, 3, 10])
def test_a_run_that_stops_among_its_outputs_can_be_repeated(monkeypatch, moves):
    def move(source, target):
        if len(moved) == moves:
            raise OSError(errno.EIO, "stopped")
        moved.append(Path(source).replace(target))

    moved = []
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", move)
        assert "stopped" in refusal(*FLAGS, *BOTH)
    assert cli(*FLAGS, *BOTH).returncode == 0
    assert len(table_of("run")) == 4 and not Path("run/earlier").exists()


def test_a_file_system_with_no_locks(monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    assert cli(*FLAGS, *BOTH).returncode == 0
    assert len(table_of("run")) == 4


def test_a_folder_of_format_1_is_checked_against_and_kept_whole():
    """The archive is a run of the first release. Never remake it."""
    shutil.unpack_archive(ROOT / "tests/stored/run-format-1.zip")
    before = outputs("run")
    assert cli(*FLAGS, *BOTH, "--protocol", "cl").returncode == 0
    assert outputs("run/earlier/1") == before
    assert outputs("run").keys() >= before.keys()
    assert cli("check", "run/results.csv", "run/earlier/1/results.csv", "--tolerance", 0).returncode == 0


def test_output_folder_reports_missing_checksums_and_no_edit_for_the_first_release():
    shutil.unpack_archive(ROOT / "tests/stored/run-format-1.zip")
    messages = cli(*FLAGS, *BOTH).stderr
    assert "0.1.0, which recorded no checksums" in messages and "edited" not in messages


def test_output_folder_is_unchanged_if_windows_has_an_output_open(monkeypatch):
    def call_unless_open(operation, path, *arguments, **options):
        if Path(path) == Path("run/tables.md"):
            raise PermissionError(errno.EACCES, "used by another process", str(path))
        operation(path, *arguments, **options)

    cli(*FLAGS, *BOTH, "--predictions")
    before = outputs("run")
    for name in ("rename", "unlink"):
        monkeypatch.setattr(os, name, partial(call_unless_open, getattr(os, name)))
    assert "tables.md: used by another process" in refusal(*FLAGS, *BOTH)
    assert outputs("run") == before
