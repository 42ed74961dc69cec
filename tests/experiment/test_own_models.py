from pathlib import Path

import numpy as np
import pytest
from support import cli, process, refusal, table_of, write

import tarsbench

CONSTANT = """
from helpers import VALUE

class Mine:
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, ratings):
        print("a model may print")

    def predict(self, queries):
        return [VALUE + self.shift] * len(queries)
"""
FAULTY = """import os
class Mine:
    def fit(self, ratings):
        {}
    def predict(self, queries):
        return [1]
"""
FLAGS = ["run", "--dataset", "demo", "--set", "size=500"]


@pytest.mark.parametrize("name", ["mine.py:Mine", "package.inner:Mine"])
def test_an_edit_to_its_source_or_its_imports_is_never_answered_from_the_store(name):
    def rmse():
        assert cli(*FLAGS, "--model", name, "--jobs", 0).returncode == 0
        return table_of("results/run").rmse[0]

    source = write("mine.py" if name.startswith("mine") else "package/inner.py", CONSTANT)
    write("helpers.py", "VALUE = 3")
    first = rmse()
    write("helpers.py", "VALUE = 1")
    second = rmse()
    write(source, CONSTANT.replace("VALUE + ", "VALUE + 2 + "))
    assert first == rmse() < second


def test_it_gets_tuning_protocols_workers_and_the_contract():
    write("far/helpers.py", "VALUE = 3")
    write("far/mine.py", CONSTANT)
    config = (
        "datasets: demo\nprotocols: [cl, to, too]\nmodels: [{name: 'mine.py:Mine', grid: {shift: [-1, 0.5]}}]"
    )
    done = process("run", write("far/c.yaml", config), "--jobs", 2)
    assert done.returncode == 0 and "may print" not in done.stdout
    assert set(table_of("results/c").params) == {'{"shift": 0.5}'}
    assert cli("models", "far/mine.py:Mine", "--check").returncode == 0
    assert "did you mean 'shift'" in refusal(
        *FLAGS, "--model", "far/mine.py:Mine", "--set", "far/mine.py:Mine.shif=1"
    )


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("1 / 0", 'faulty.py", line 4, in fit'),
        ("pass", "one number for each of"),
        ("ratings.value[0] = 5", "read-only"),
        ("raise SystemExit(0)", "SystemExit"),
        ("bytearray(2**60)", "out of memory"),
        ("os.kill(os.getpid(), 9)", "out of memory"),
        ("os._exit(3)", "its worker died"),
    ],
)
def test_its_fault_costs_only_its_own_cells(statement, words):
    write("faulty.py", FAULTY.format(statement))
    done = cli(*FLAGS, "--model", "faulty.py:Mine", "--model", "mean", "--jobs", 1)
    assert done.returncode == 1 and words in done.stderr
    assert table_of("results/run").status.str[:6].tolist() == ["failed", "ok"]


@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        ("class Mine: pass", "m.py:Mine", "has no method fit"),
        ("class Mine: pass", "m.py:Mein", "did you mean 'Mine'"),
        ("class Mine: pass", "m.py", "name the class too"),
        ("class Mine pass", "m.py:Mine", "SyntaxError"),
        ("", "absent.py:Mine", "there is no file"),
        ("", "absent.module:Mine", "No module named 'absent'"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_refused(source, name, words):
    write("m.py", source)
    assert words in refusal(*FLAGS, "--model", name)
    assert not Path("results").exists()


def test_a_class_through_the_api_is_seeded_and_learns_online():
    class Noisy:
        def fit(self, ratings):
            self.last = ratings.value[-1]

        update = fit

        def predict(self, queries):
            return self.last + np.random.normal(0, 0.1, len(queries))  # noqa: NPY002

    settings = {
        "datasets": {"name": "demo", "size": 300},
        "protocols": "too",
        "models": Noisy,
        "seeds": [0, 1],
    }
    here, there = (tarsbench.run(**settings, jobs=jobs) for jobs in (0, 1))
    assert here.rmse.equals(there.rmse) and here.rmse[0] != here.rmse[1]
    assert here.refits.isna().all()


class Wrapping(tarsbench.Model):
    class Params(tarsbench.ModelParams):
        shift: float = 0.0

    def __init__(self, *arguments, **params):
        super().__init__(*arguments, **params)
        self._offset = 3

    def fit(self, ratings):
        self.value = self.params.shift + self.rng.random() / 100

    def predict(self, queries):
        return [self.value + self._offset] * len(queries)


class Naming(Wrapping):
    def __init__(self, shift=0.0):
        super().__init__(shift=shift)


class Adding(Wrapping):
    def __init__(self, rng, offset=3, **params):
        super().__init__(rng, **params)
        self._offset = offset


@pytest.mark.parametrize("model", [Wrapping, Naming, Adding])
def test_a_subclass_with_its_own_constructor_has_parameters_and_seeds_and_is_saved(model):
    results = tarsbench.run(datasets="demo", models=model, seeds=[0, 1], jobs=0)
    assert '"shift": 0.0' in results.params[0] and results.rmse[0] != results.rmse[1]
    tarsbench.train("demo", model, shift=1).save("m.model")
    assert tarsbench.load("m.model", model).recommend(1).prediction[0] == pytest.approx(4, abs=0.01)
    for params, words in (({"shif": 1}, "did you mean 'shift'"), ({"shift": "far"}, "valid number")):
        with pytest.raises(tarsbench.TarsbenchError, match=words):
            tarsbench.train("demo", model, **params)


def test_what_it_prints_is_in_no_commands_output():
    noise = "print('noise'); os.system('echo noise'); ctypes.CDLL(None).puts(b'noise')"
    source = f"import ctypes, os\n{noise}\nclass M:\n    def fit(self, r): {noise}\n"
    write("m.py", source + f"    def predict(self, q): {noise}; return [3] * len(q)\n")
    write("q.csv", "user,item\n1,1\n")
    for command in (
        "train --dataset demo --out m.model",
        "predict m.model q.csv",
        "recommend m.model --user 1 --json",
        "run --dataset demo --jobs 0",
    ):
        done = process(*command.split(), "--model", "m.py:M")
        assert done.returncode == 0 and "noise" in done.stderr and "noise" not in done.stdout
        assert bool(done.stdout) != command.startswith("train")


def test_its_exit_is_no_success_of_train():
    write("faulty.py", FAULTY.format("raise SystemExit(0)"))
    done = cli("train", "--dataset", "demo", "--model", "faulty.py:Mine", "--out", "m.model")
    assert done.returncode == 1 and "tried to end the program" in done.stderr


@pytest.mark.parametrize(
    ("body", "statement"),
    [
        ("table = {}", "self.table[0] = 2"),
        ("pass", "self.table = np.ma.array([[2, 5]], mask=[[0, 1]])"),
        ("__slots__ = ['table']", "self.table = [2]"),
    ],
    ids=["in the class", "masked", "slots"],
)
def test_a_model_that_would_not_be_restored_is_not_saved(body, statement):
    source = f"import numpy as np\nclass M:\n    {body}\n    def fit(self, r): {statement}\n"
    write(
        "m.py",
        source
        + "    def predict(self, q): return [np.mean(self.table[0]) if len(self.table) else 3] * len(q)",
    )
    done = cli("train", "--dataset", "demo", "--model", "m.py:M", "--out", "m.model")
    assert done.returncode == 1 and "cannot save" in done.stderr and not Path("m.model").exists()
