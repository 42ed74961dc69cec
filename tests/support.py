"""What many tests need."""

import contextlib
import io
import logging
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import tarsbench
from tarsbench.cli import main
from tarsbench.data.builtin.catalogue import CATALOGUE
from tarsbench.data.builtin.download import find
from tarsbench.evaluation.asking import Questions, answer
from tarsbench.models.registry import MODELS, builtin
from tarsbench.splits.registry import SPLITS

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "tarsbench"]
RANKERS = [name for name in MODELS if hasattr(builtin(name), "score_items")]
RATING_MODELS = [name for name in MODELS if name not in RANKERS]
# Parameters with which the slow models take a moment.
QUICK = {
    "rrn": {"epochs": 2},
    "cnn": {"epochs": 2},
    "tcpr": {"epochs": 2},
    "drift-gibbs": {"chains": 2, "burn_in": 3, "blocks": 2, "block_sweeps": 2},
    "drift": {
        "chains": 2,
        "burn_in": 3,
        "blocks": 2,
        "block_sweeps": 2,
        "revisit_sweeps": 4,
        "least_gap": 250,
    },
    "nhm": {"iterations": 3},
    "sasrec": {"epochs": 2},
}


def cli(*arguments):
    """Run the command line in this process, and return it as if it had been another."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["tarsbench", *map(str, arguments)]),
        mock.patch.object(logging.root, "handlers", []),
        mock.patch("signal.signal"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    logging.getLogger("tarsbench").setLevel(logging.NOTSET)
    return subprocess.CompletedProcess(
        arguments, stop.value.code, out.buffer.getvalue().decode(), err.getvalue()
    )


def process(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def refusal(*arguments):
    """The message of a command that must end with status 2."""
    done = cli(*arguments)
    assert done.returncode == 2, done
    return done.stderr


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def table_of(folder):
    """A run's results without their timings."""
    return pd.read_csv(Path(folder, "results.csv")).drop(columns=["seconds", "tuning_seconds"])


def ratings_of(rows, **settings):
    """Ratings from (user, item, rating, seconds) rows."""
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "time"])
    return tarsbench.load_dataset(frame, time_unit="s", **settings).ratings


def frame_of(ratings):
    ids = {"user": ratings.users.ids[ratings.user], "item": ratings.items.ids[ratings.item]}
    return pd.DataFrame(ids | {"rating": ratings.value, "time": ratings.time})


@cache
def demo(size=2000):
    return tarsbench.load_dataset("demo", size=size).ratings


def plan_of(ratings, name, seed=0, **rules):
    return SPLITS[name](**rules).plan(ratings, seed)


def need(name):
    """Skip unless a named dataset is here: a test downloads nothing."""
    for file in CATALOGUE[name].files:
        if not find(CATALOGUE[name], file):
            pytest.skip(f"{name}'s {file} is not here; see data/README.md")


def predict_plan(create, plan, seed):
    return answer(create, plan, seed, Questions(rate=True)).predictions
