"""A user's model runs its own code on its own copies, and nothing stale is taken from the store."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from support import COMMAND, ROOT, cli, demo, process, table_of, wait_for, write

import tarsbench
from tarsbench.experiment import tasks

SMALL = {"datasets": {"name": "demo", "size": 500}}
FLAGS = ["run", "--dataset", "demo", "--set", "size=500"]
FROM_LIB = "sys.path.insert(0, str(HERE / 'lib')); from helper import value"


def constant(fit, top=""):
    """The source of a model that answers `value`, which the statements `fit` set."""
    return f"""
import importlib, os, sys
from pathlib import Path
HERE = Path(__file__).parent
{top}
class M:
    def fit(self, ratings):
        {fit}
        self.value = value
    def predict(self, queries):
        return [self.value] * len(queries)
"""


def answers(models, **settings):
    """What each cell predicted."""
    results = tarsbench.run(**SMALL, models=models, out="out", predictions=True, **settings)
    assert set(results.status) == {"ok"}, results.status[0]
    predicted = pd.read_csv("out/predictions.csv").groupby(["model", "seed"]).prediction.first()
    return [predicted[cell.model, cell.seed] for cell in results.itertuples()]


@pytest.fixture
def twins():
    for folder, value in (("a", 2), ("b", 4)):
        write(f"{folder}/model.py", constant("from util import value"))
        write(f"{folder}/util.py", f"value = {value}")
    return ["a/model.py:M", "b/model.py:M"]


@pytest.mark.parametrize("jobs", [0, 1])
def test_two_models_with_helpers_of_one_name_each_get_their_own(twins, jobs):
    path = sys.path[:]
    assert answers(twins, seeds=[0, 1], jobs=jobs) == [2, 2, 4, 4]
    assert sys.path == path and "util" not in sys.modules


def test_they_do_so_when_they_are_trained_too(twins):
    models = [tarsbench.create_model(name) for name in twins]
    for model in models:
        model.fit(demo(500))
    assert [model.predict(demo(500).queries).mean[0] for model in models] == [2, 4]


@pytest.mark.parametrize("jobs", [0, 1])
@pytest.mark.parametrize(
    ("top", "fit", "file", "text"),
    [
        (FROM_LIB, "pass", "lib/helper.py", "value = {}"),
        ("", FROM_LIB, "lib/helper.py", "value = {}"),
        ("", "value = importlib.import_module('helper').value", "helper.py", "value = {}"),
        ("value = float((HERE / 'value.txt').read_text())", "pass", "value.txt", "{}"),
        ("import numpy", "value = float(numpy.loadtxt('value.txt'))", "value.txt", "{}"),
        ("", "value = max(int(name) for name in os.listdir('folder'))", "folder/{}", ""),
    ],
    ids=["path at import", "path in fit", "importlib", "data at import", "data in fit", "listing"],
)  # fmt: skip
def test_an_edit_to_anything_that_it_read_is_never_answered_from_the_store(
    top, fit, file, text, jobs, caplog
):
    caplog.set_level("INFO", "tarsbench")
    write("m.py", constant(fit, top))
    for value, is_stored in ((2, False), (2, True), (4, False)):
        caplog.clear()
        write(file.format(value), text.format(value))
        assert answers("m.py:M", seeds=[0, 1], jobs=jobs) == [value, value]
        assert ("2 of 2 runs are taken from" in caplog.text) == is_stored


@pytest.mark.parametrize(
    "fit",
    [
        "value = float(pd.read_parquet('v.parquet').v[0]) if os.path.exists('v.parquet') else 2",
        "os.path.exists('v.npy') or np.save('v.npy', 2); value = float(np.load('v.npy'))",
    ],
    ids=["looked for, and opened by compiled code", "its own cache"],
)
def test_a_file_that_it_names_is_watched(fit):
    write("m.py", constant(fit, "import numpy as np, pandas as pd"))
    assert answers("m.py:M", seeds=[0, 1], jobs=0) == [2, 2]
    for value in (3, 4):
        pd.DataFrame({"v": [value]}).to_parquet("v.parquet")
        np.save("v.npy", value)
        assert answers("m.py:M", seeds=[0, 1], jobs=0) == [value, value]


def test_it_may_change_its_working_folder():
    write("far/m.py", constant("os.chdir(HERE); value = 3"))
    assert answers("far/m.py:M", seeds=[0, 1], jobs=0) == [3, 3]
    tarsbench.train("demo", "far/m.py:M").save("m.model")
    assert sorted(path.name for path in Path().iterdir()) == ["far", "m.model", "out"]


def test_its_own_scratch_files_do_not_keep_it_out_of_the_store():
    fit = "folder = tempfile.TemporaryDirectory(); Path(folder.name, 'x').write_text('3'); "
    fit += (
        "value = int(Path(folder.name, 'x').read_text()); folder.cleanup(); open('log.txt', 'a').write('x')"
    )
    write("m.py", constant(fit, "import tempfile"))
    runs = [cli(*FLAGS, "--model", "m.py:M", "--jobs", 0) for _ in range(2)]
    assert ["taken from" in run.stderr for run in runs] == [False, True]


def test_an_edit_in_mid_run_never_mixes_two_versions():
    edit = 'subprocess.run([sys.executable, \'-c\', \'open("{}", "w").write("{}")\'])'
    write("helper.py", "value = 2")
    write(
        "m.py",
        constant("from helper import value; " + edit.format("helper.py", "value = 4"), "import subprocess"),
    )
    assert answers("m.py:M", seeds=[0, 1], jobs=0) == [2, 2]

    write("value.txt", "2")
    fit = "value = float(open('value.txt').read()); " + edit.format("value.txt", "4")
    write("m.py", constant(fit, "import subprocess"))
    results = tarsbench.run(**SMALL, models="m.py:M", seeds=[0, 1], jobs=0)
    assert results.status.tolist() == [
        "ok",
        "failed: value.txt changed while the model's cells ran; run again",
    ]


@pytest.mark.parametrize("jobs", [0, 1])
def test_an_edit_to_our_code_is_never_stored_under_the_old_key(jobs):
    shutil.copytree(ROOT / "tarsbench", "copy/tarsbench", ignore=shutil.ignore_patterns("__pycache__"))
    script = f"""
import pathlib, tarsbench
def run(model): print(tarsbench.run(datasets="demo", models=model, out="out", jobs={jobs}).status[0])
source = pathlib.Path(tarsbench.__file__).parent / "models/biases.py"
run("mean")
source.write_text(source.read_text() + "Biases.predict = lambda self, queries: [1] * len(queries)")
run("biases")
"""
    environment = os.environ | {"PYTHONPATH": str(Path("copy").resolve())}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    first, second = done.stdout.splitlines()
    assert first == "ok" and second.startswith("failed") and "start Python again" in second
    assert len(list(Path("out/cells").glob("*.npz"))) == 1


def test_the_key_covers_the_device_and_the_time_zones(monkeypatch):
    def is_stored():
        return "taken from" in cli(*FLAGS, "--model", "tcpr", "--set", "tcpr.epochs=1", "--jobs", 0).stderr

    assert [is_stored(), is_stored()] == [False, True]
    monkeypatch.setitem(tasks.versions(), "tzdata", "1999.1")
    assert not is_stored()
    monkeypatch.setattr("zoneinfo.TZPATH", [str(write("zones/UTC", "other rules").parent.resolve())])
    assert not is_stored()
    monkeypatch.setattr("tarsbench.models.towers.model.CNN.hardware", lambda self: "a graphics card")
    assert not is_stored()


VANDAL = """
import torch

class M:
    shared = []

    def __init__(self, values=None):
        self.values = values

    def fit(self, ratings):
        self.values.append(0)
        self.shared.append(0)
        self.value = len(self.values) + (ratings.items.attributes["genres"][0] == "x")
        ratings.items.attributes["genres"][:] = "x"
        ratings.users.ids[:] = "x"
        torch.from_numpy(ratings.value).zero_()

    def predict(self, queries):
        torch.from_numpy(queries.user).zero_()
        return [self.value + (len(self.shared) > 3)] * len(queries)
"""


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
def test_nothing_that_one_instance_does_reaches_another():
    write("m.py", VANDAL)
    settings = SMALL | {"protocols": "too", "refits": 3, "seeds": [0, 1], "jobs": 0}
    vandal = {"name": "m.py:M", "params": {"values": [0]}}
    write("calm.py", constant("value = 2"))
    found = tarsbench.run(**settings, models=[vandal, "drift-filter"])
    expected = tarsbench.run(**settings, models=["calm.py:M", "drift-filter"])
    assert found.rmse.tolist() == expected.rmse.tolist()
    assert found.params[0] == '{"values": [0]}'


def test_a_setting_that_it_changes_in_a_library_stays_in_its_process():
    write("a.py", constant("numpy.spoilt = value = 2", "import numpy"))
    write("b.py", constant("value = 3 + hasattr(numpy, 'spoilt')", "import numpy"))
    write("c.py", constant("numpy.spoilt = value = 4", "import numpy"))
    assert answers(["a.py:M", "b.py:M", "c.py:M"], seeds=[0, 1], jobs=1) == [2, 2, 3, 3, 4, 4]


def test_it_is_seeded_even_if_it_imports_pytorch_late():
    write("m.py", constant("import torch; value = 2 + float(torch.rand(1))"))
    first = tarsbench.run(**SMALL, models="m.py:M", jobs=1).rmse[0]
    assert tarsbench.run(**SMALL, models="m.py:M", jobs=0).rmse[0] == first


class Drawing:
    def fit(self, ratings):
        self.value = 2 + random.random() + np.random.random() + float(torch.rand(1))  # noqa: NPY002

    def predict(self, queries):
        return [self.value] * len(queries)


def test_the_callers_generators_are_left_alone():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    tarsbench.train("demo", Drawing).save("m.model")
    tarsbench.load("m.model", Drawing).recommend(1)
    tarsbench.run(**SMALL, models=Drawing, jobs=0)
    assert states() == before


SPAWNING = constant(
    "value = multiprocessing.get_context('spawn').Pool(1).apply_async(three).get(60)",
    "import multiprocessing\ndef three(): return 3",
)


def test_it_may_start_processes_of_its_own():
    write("m.py", SPAWNING)
    assert answers("m.py:M", jobs=1) == [3]


def test_on_dask_it_may_too_and_its_death_costs_no_other_cell(twins):
    import distributed

    write("m.py", SPAWNING)
    write("killer.py", constant("os.kill(os.getpid(), 9)"))
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address
        assert answers(["m.py:M", *twins], scheduler=address) == [3, 2, 4]
        results = tarsbench.run(**SMALL, models=["killer.py:M", "mean"], seeds=[0, 1, 2], scheduler=address)
    assert results.status.str[:6].tolist() == ["failed"] * 3 + ["ok"] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process with its parent")
def test_a_worker_that_holds_the_gil_ends_with_its_parent():
    write(
        "m.py",
        constant("Path('pid').write_text(f'{os.getpid()} '); sum(itertools.count())", "import itertools"),
    )
    parent = subprocess.Popen([*COMMAND, *FLAGS, "--model", "m.py:M", "--jobs", "1"])
    wait_for(lambda: Path("pid").exists() and Path("pid").read_text().endswith(" "))
    worker = psutil.Process(int(Path("pid").read_text()))
    parent.kill()
    parent.wait()
    try:
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
    except AssertionError:
        worker.send_signal(signal.SIGKILL)
        raise


def test_threads_binds_pytorch_whatever_the_environment_says():
    write("m.py", constant("print(torch.__config__.parallel_info()); value = 3", "import torch"))
    environment = os.environ | {"MKL_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    done = process(*FLAGS, "--model", "m.py:M", "--jobs", 0, env=environment)
    assert (
        "at::get_num_threads() : 1" in done.stderr and "threads() : 2" not in done.stderr.split("interop")[0]
    )
    assert table_of("results/run").status[0] == "ok"
