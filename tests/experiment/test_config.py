import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, refusal, table_of, write

from tarsbench.experiment.api import prepare

BASE = "datasets: [demo]\nmodels: [mean]\n"
HUGE_GRID = "datasets: demo\nmodels: [{name: pmf, grid: {epochs: N, factors: N}}]".replace(
    "N", str([1] * 400)
)
BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{last}'] * 9)}]\n"
    for last, name in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BASE + "protocol: [cl]", "unknown key 'protocol'; did you mean 'protocols'"),
        (BASE + "protocols: [tooo]", "did you mean 'too'"),
        (BASE + "cold: scor", "cold: unknown value 'scor'; did you mean 'score'"),
        ("datasets: [demo]\nmodels: [nhn]", "unknown model 'nhn'; did you mean 'nhm'"),
        ("datasets: [ml100k]\nmodels: [mean]", "did you mean 'ml-100k'"),
        ("datasets: [demo]\nmodels: [{name: pmf, params: {factor: 3}}]", "did you mean 'factors'"),
        ("datasets: [demo]\nmodels: [{name: pmf, grid: {epoch: [3]}}]", "did you mean 'epochs'"),
        ("datasets: [demo]\nmodels: [{name: pmf, grid: {epochs: [3, -1]}}]", "greater than 0, not -1"),
        ("datasets: [demo]\nmodels: [pmf, pmf]", "'pmf' appears twice; give one a `label`"),
        (BASE + "published: {demo: {cl: {maen: {rmse: 1}}}}", "did you mean 'mean'"),
        (BASE + "models: [pmf]", "line 3: the key 'models' is given twice"),
        (BASE + "seeds:\n\t- 1", "line 4: not valid YAML"),
        (BASE + "seeds: !!python/object/apply:print []", "not valid YAML"),
        ("user,item,rating", "goes after --dataset"),
        pytest.param(BASE + "#" * 2**20, "limit of 1 MiB", id="size"),
        pytest.param("seeds: " + "[" * 5000, "limit of 20 levels", id="nesting"),
        pytest.param(BOMB, "limit of 200,000 values", id="aliases"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100_000}]", "limit of 4 MiB of text", id="text"),
        pytest.param(HUGE_GRID, "limits are 100,000", id="cells"),
    ],
)  # fmt: skip
def test_a_bad_config_is_refused_before_any_work(text, words):
    message = refusal("run", write("mine.yaml", text))
    assert message.startswith("error: mine.yaml") and words in message
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("assignment", "words"),
    [("colt=score", "did you mean 'cold'"), ("pmf.facters=2", "did you mean 'factors'"),
     ("pnf.factors=2", "did you mean 'pmf'"), ("cold", "KEY=VALUE"), ("pmf.factors=many", "valid integer")],
)  # fmt: skip
def test_a_bad_flag_is_refused(assignment, words):
    assert words in refusal("run", "--dataset", "demo", "--model", "pmf", "--set", assignment)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_holds_no_surprise(encoding):
    text = (
        "datasets: {name: demo, label: no}\r\nmodels: [{name: pmf, label: é, params: {learning_rate: 1e-3}}]"
    )
    experiment = prepare(write("c.yaml", text.encode(encoding)), {})
    [model], [dataset] = experiment.config.models, experiment.config.datasets
    assert (dataset.label, model.label, model.params) == ("no", "é", {"learning_rate": 0.001})


def test_flags_replace_lists_and_paths_are_relative_to_the_config():
    write("far/r.csv", "user,item,rating\n" + "".join(f"{k % 3},{k % 7},{k % 5}\n" for k in range(20)))
    write("far/c.yaml", "datasets: [{name: shop, path: r.csv}]\nmodels: [mean, {name: biases, label: b}]")
    flags = "--model b --seed 4 --seed 2 --set cold=score --set b.passes=2 --jobs 0"
    assert cli("run", "far/c.yaml", *flags.split()).returncode == 0
    table = table_of("results/c")
    assert table[["dataset", "model", "seed", "scored"]].to_numpy().tolist() == [
        ["shop", "b", s, 4] for s in (4, 2)
    ]
    assert json.loads(table.params[0])["passes"] == 2


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_our_configs_are_valid(path):
    assert prepare(path, {}).models


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", "torch numba numpy pandas optuna"),
        ("run --dataset demo --model mean --jobs 0", "torch numba optuna"),
    ],
)
def test_a_command_imports_only_what_it_uses(arguments, absent):
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import tarsbench.__main__"
    done = subprocess.run([sys.executable, "-c", code, *arguments.split()], capture_output=True, text=True)
    assert done.returncode == 0 and set(done.stdout.splitlines()[-1].split()).isdisjoint(absent.split())


@pytest.mark.parametrize(
    ("flags", "suggested"),
    [
        ("--set foo=1", None),
        ("--set factors=3", "pmf.factors"),
        ("--set facters=3", "pmf.factors"),
        ("--set metric=mae", "metrics"),
        ("--model trail --set trail.items=x.csv", None),
        ("--model lightgcn", None),
        ("--model PMF", "pmf"),
        ("--metric auc@10", None),
        ("--metric ndgc@5", "ndcg@5"),
        ("--set columns.usr=a", "user"),
    ],
)
def test_a_suggestion_is_close_and_exists(flags, suggested):
    message = refusal("run", "--dataset", "demo", "--model", "biases", "--model", "pmf", *flags.split())
    assert "unknown" in message
    assert message.partition("did you mean ")[2].strip("'?\n") == (suggested or "")
