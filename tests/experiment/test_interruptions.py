"""Whatever stops a run, the same command again gives the table of an undisturbed one."""

import os
import random
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pytest
from support import COMMAND, cli, process, refusal, table_of, wait_for, write

SLOW = """
import time

class Slow:
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, ratings):
        time.sleep(0.05)
        self.mean = ratings.value.mean()

    def predict(self, queries):
        return [self.mean + self.shift] * len(queries)
"""
CONFIG = """
datasets: {name: demo, size: 1000}
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
models: [mean, {name: "slow.py:Slow", grid: {shift: [-0.1, 0, 0.1]}}]
"""


@pytest.fixture(autouse=True)
def _undisturbed(_in_own_folder):
    write("slow.py", SLOW)
    assert cli("run", write("c.yaml", CONFIG), "--out", "calm", "--jobs", 0).returncode == 0


def start(*arguments, command=(*COMMAND, "run", "c.yaml"), **options):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments)], start_new_session=True, **pipes | options)


def kill(child):
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.communicate()


def stored():
    return len(list(Path("results/c/cells").glob("*.npz")))


def assert_as_if_undisturbed():
    pd.testing.assert_frame_equal(table_of("results/c"), table_of("calm"), check_exact=True)
    assert Path("results/c/tables.md").read_text() == Path("calm/tables.md").read_text()
    assert not list(Path("results").rglob("*.partial"))


def test_twenty_kills():
    rng = random.Random(0)
    for _ in range(20):
        before, child = stored(), start("--jobs", rng.choice([0, 0, 2]))
        # Once every cell is stored, the kills fall on the writing of the tables.
        Path("results/c/results.csv").unlink(missing_ok=True)
        wait_for(lambda before=before: stored() > before or Path("results/c/results.csv").exists())
        time.sleep(rng.uniform(0, 0.15))
        kill(child)
        assert child.returncode == -signal.SIGKILL
    assert cli("run", "c.yaml", "--jobs", 0).returncode == 0
    assert_as_if_undisturbed()


def test_ctrl_c_is_quiet_and_loses_nothing():
    # A test run in the background would pass its own deafness to Ctrl-C on.
    child = start("--jobs", 2, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(stored)
    os.killpg(child.pid, signal.SIGINT)
    assert "Traceback" not in child.communicate()[1] and child.returncode == 130
    assert f"{stored()} of 48 runs are taken from" in cli("run", "c.yaml", "--jobs", 0).stderr
    assert_as_if_undisturbed()


@pytest.mark.parametrize("room", [500, 20_000])
def test_a_disk_that_fills(room):
    """A limit on a file's size fails a write half-way, as a full disk does: in a cell, or in the report."""
    done = process(
        "run",
        "c.yaml",
        "--jobs",
        0,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 2 and "error: results/c/" in done.stderr and "Traceback" not in done.stderr
    assert cli("run", "c.yaml", "--jobs", 0).returncode == 0
    assert_as_if_undisturbed()


def test_a_second_run_into_the_folder_waits():
    first = start("--jobs", 0)
    wait_for(stored)
    second = cli("run", "c.yaml", "--jobs", 0)
    first.communicate()
    assert (first.returncode, second.returncode) == (0, 0) and "waiting for it" in second.stderr
    assert_as_if_undisturbed()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def test_dask_survives_the_loss_of_a_worker(tmp_path):
    import distributed

    address, dask = free_address(), [sys.executable, "-m", "dask"]
    options = {"command": dask, "stderr": subprocess.DEVNULL, "cwd": "elsewhere"}
    options["env"] = os.environ | {"TARSBENCH_CACHE": str(tmp_path / "elsewhere")}
    common = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host"]
    Path("elsewhere").mkdir()
    with ExitStack() as stack:
        stack.callback(kill, start("scheduler", *common, address, **options))
        workers = [
            start("worker", address, "--nthreads", 1, "--no-nanny", *common, "127.0.0.1", **options)
            for _ in "ab"
        ]
        for worker in workers:
            stack.callback(lambda worker=worker: worker.poll() or kill(worker))
        with distributed.Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        run = start("--scheduler", address)
        stack.callback(lambda: run.poll() is None and kill(run))
        wait_for(lambda: stored() >= 3)
        kill(workers[0])
        Path("slow.py").unlink()  # from here on, the model's code exists only in the tasks
        assert stored() < 48
        messages = run.communicate(timeout=120)[1]
        assert run.returncode == 0, messages
    assert_as_if_undisturbed()


def test_an_unreachable_scheduler_is_an_error():
    assert "cannot reach a Dask scheduler" in refusal("run", "c.yaml", "--scheduler", free_address())
