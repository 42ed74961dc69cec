import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version
from support import ROOT, cli

import tarsbench
from tarsbench.experiment import tasks


def test_a_built_wheel_runs_and_writes_nothing_beside_itself():
    shutil.copytree(ROOT / "tarsbench", "source/tarsbench", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "source"]
    subprocess.run(build, check=True, capture_output=True)
    shutil.unpack_archive(next(Path("source/dist").glob("*.whl")), "site", "zip")
    [wheel] = Distribution.discover(path=["site"])
    assert Version(wheel.version) > Version("0.1.0")
    # Neither is in every environment: loky needs psutil where there is no pgrep, and a download needs pip.
    assert {"psutil", "pip"} <= {entry.name for entry in map(Requirement, wheel.requires) if not entry.marker}

    before = set(Path("site").rglob("*"))
    code = (
        "import tarsbench; print(tarsbench.__file__); tarsbench.run(datasets='demo', models='pmf', out='out')"
    )
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve()), "PYTHONDONTWRITEBYTECODE": "1"}
    environment["PATH"] = str(Path("empty").resolve())  # as in a slim container
    done = subprocess.run([sys.executable, "-c", code], env=environment, text=True, capture_output=True)
    assert done.returncode == 0 and "site/tarsbench" in done.stdout and "Traceback" not in done.stderr
    assert (
        "pmf" in Path("out/report.html").read_text() and "failed" not in Path("out/results.csv").read_text()
    )
    assert json.loads(Path("out/run.json").read_bytes())["versions"]["tarsbench"] == wheel.version
    assert set(Path("site").rglob("*")) == before


def run_git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    environment = {"PATH": os.environ["PATH"]}  # without the user's config and GIT_DIR
    subprocess.run(["git", *identity, *arguments], env=environment, check=True, capture_output=True)


def get_build_version(directory="."):
    command = [sys.executable, "-m", "setuptools_scm"]
    return Version(subprocess.check_output(command, cwd=directory, text=True))


def test_version_grows_with_each_commit_and_ignores_tags():
    shutil.copy(ROOT / "pyproject.toml", ".")
    run_git("init")
    run_git("add", "pyproject.toml")
    run_git("commit", "--message=First")
    first = get_build_version()
    run_git("commit", "--allow-empty", "--message=Second")
    run_git("tag", "--annotate", "--message=Stray", "v0.0.1")
    second = get_build_version()
    assert Version("0.1.0") < Version(first.public) < Version(second.public)
    run_git("clone", "--depth=1", Path.cwd().as_uri(), "shallow")
    assert get_build_version("shallow").release == second.release


def test_store_reuses_tasks_after_a_commit_that_changes_only_the_version(monkeypatch):
    arguments = ["run", "--dataset", "demo", "--set", "size=300", "--model", "mean", "--jobs", 0]
    assert cli(*arguments).returncode == 0
    monkeypatch.setitem(vars(tarsbench), "__version__", "99.0")
    tasks.versions.cache_clear()
    assert "1 of 1 runs are taken from" in cli(*arguments).stderr
    tasks.versions.cache_clear()
