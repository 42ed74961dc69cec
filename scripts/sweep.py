"""Time every model, protocol and command on `demo` at several sizes, through the CLI and the API."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import tarsbench
from tarsbench.core.traits import traits_of
from tarsbench.models.registry import MODELS, builtin
from tarsbench.report.markup import markdown_table

SMALL = 10**4
# Under TOO a batch model is fitted 99 times, which is costly by definition. It is left out above these sizes.
REFITS_UP_TO = dict.fromkeys(["pmf", "item-knn", "rp3beta", "ials"], 10**6)
REFITS_UP_TO |= dict.fromkeys(["rrn", "cnn", "tcpr", "drift-gibbs", "ease", "sasrec"], SMALL)
# Above SMALL, `--short` gives the models that iterate for minutes a few passes.
SHORT = {name: {"epochs": 1} for name in ("rrn", "cnn", "tcpr", "sasrec")}
SHORT |= {
    "nhm": {"iterations": 1},
    "drift-gibbs": {"chains": 1, "burn_in": 2, "blocks": 2, "block_sweeps": 2},
    "drift": {"chains": 1, "burn_in": 2, "blocks": 2, "block_sweeps": 2, "revisit_sweeps": 4},
}
# Each list scores the whole catalogue, so their number is held fixed as the data grows.
RANKED_EVENTS = 2000  # of a ranker under TOO
LISTS = 100  # of any model in the last hundredth of TOO, and in `recommend`
LATER_ROWS = 1000  # for `predict` and `update`
LIST_METRICS = ["ndcg", "recall", "precision", "hit", "mrr", "map", "coverage", "novelty"]
MODEL_COLUMNS = ["Model", "CL", "TO (API)", "TOO", "Lists", "train", "update", "predict", "recommend"]


class Cost(NamedTuple):
    """The wall time of a command, and the peak memory of its largest process."""

    seconds: float
    mib: float
    problem: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.mib:,.0f} MiB {self.problem}".strip()


def python(*arguments: object) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        errors.seek(0)
        said = errors.read().decode()
    problem = ""
    if status:
        problem = "refused" if "too large" in said else "FAILED"
        print(said, file=sys.stderr)
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - started, mib, problem)


def cli(*arguments: object, **settings: object) -> Cost:
    return python("-m", "tarsbench", *arguments, *(f"--set={key}={value}" for key, value in settings.items()))


def api(call: str) -> Cost:
    return python("-c", f"import tarsbench; {call}")


def with_own_time(cost: Cost, out: str) -> str:
    """Beside a run's wall time stands the model's own."""
    return str(cost) if cost.problem else f"{cost} ({pd.read_csv(Path(out, 'results.csv')).seconds[0]:.2f} s)"


def model_row(model: str, size: int, short: bool) -> Iterator[str]:
    traits = traits_of(builtin(model))
    params = SHORT.get(model, {}) if short and size > SMALL else {}
    settings = {"size": size} | {f"{model}.{name}": value for name, value in params.items()}
    flags = ["--dataset=demo", f"--model={model}"]

    def run(protocol: str, *more: str, **rules: object) -> str:
        out = tempfile.mkdtemp(dir=".")
        return with_own_time(
            cli("run", *flags, "--protocol", protocol, "--out", out, *more, **settings | rules), out
        )

    yield model
    yield run("cl")
    arguments = {"datasets": "demo", "protocols": "to", "models": model, "jobs": 0, "out": model} | settings
    yield with_own_time(
        api(f"status = tarsbench.run(**{arguments}).status[0]; assert status == 'ok', status"), model
    )
    if size > REFITS_UP_TO.get(model, size):
        yield "skipped: 99 refits"
    else:
        yield run("too", sample=RANKED_EVENTS) if traits.ranks else run("too")
    yield run("too", "--metric=ndcg@10", score_from=99, refits=1, sample=LISTS)
    yield str(cli("train", *flags, "--out=model", **settings))
    yield str(cli("update", "model", "later.csv")) if traits.learns_online else "batch only"
    yield str(cli("predict", "model", "later.csv")) if traits.rates else "only ranks"
    yield str(cli("recommend", "model", "--users=users.csv", "--out=lists.csv"))


def other_commands() -> Iterator[tuple[str, Cost]]:
    """What does not depend on the model, with a quick one, and from a file."""
    data = "--dataset=ratings.csv"
    yield "`data show`", cli("data", "show", "ratings.csv")
    yield "`split`", cli("split", data, "--protocol=to", "--out=split")
    for protocol in ("loo", "kfold", "rolling"):
        yield (
            f"`biases` under `{protocol}`",
            cli("run", data, "--model=biases", "--protocol", protocol, "--out", protocol),
        )
    yield "`report` of the last two", cli("report", "kfold", "rolling", "--out=merged")
    yield "`check`", cli("check", "kfold/results.csv", "kfold/results.csv")
    yield "5 trials of `biases`", cli("run", data, "--model=biases", "--out=search", **{"search.trials": 5})
    metrics = [f"--metric={name}@10" for name in LIST_METRICS]
    yield "`popular` by every metric of lists", cli("run", data, "--model=popular", *metrics, "--out=lists")
    yield "`train --tuned`", cli("train", "--tuned=search", "--out=tuned")
    yield "`train` of `trending`", cli("train", data, "--model=trending", "--out=shop")
    yield "its `recommend --all`", cli("recommend", "shop", "--all", "--out=all.csv")
    calls = "m = tarsbench.train('ratings.csv', 'trending'); m.update('later.csv'); m.recommend(m.users)"
    yield "the same, with an update, in Python", api(calls)


def write_files(size: int) -> None:
    ratings = tarsbench.load_dataset("demo", size=size).ratings
    frame = pd.DataFrame({"user": ratings.users.ids[ratings.user], "item": ratings.items.ids[ratings.item]})
    frame["rating"] = ratings.value
    frame["time"] = ratings.time // 10**9
    frame.to_csv("ratings.csv", index=False)
    frame[:LATER_ROWS].assign(time=frame.time.max() + 1).to_csv("later.csv", index=False)
    frame.user.drop_duplicates()[:LISTS].to_csv("users.csv", index=False)


def sweep(size: int, models: list[str], short: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts from this process's
            pool.submit(write_files, size).result()
        print(f"\n{size:,} ratings\n\n{markdown_table([['Command', 'Cost']])}")
        for title, cost in other_commands():
            print(f"| {title} | {cost} |", flush=True)
        print(f"\n{markdown_table([MODEL_COLUMNS])}")
        for model in models:
            print(f"| {' | '.join(model_row(model, size, short))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[SMALL, 10**6, 10**7])
    parser.add_argument("--models", nargs="*", default=list(MODELS), choices=MODELS)
    parser.add_argument("--short", action="store_true", help=f"few passes of {', '.join(SHORT)}")
    options = parser.parse_args()
    for size in options.sizes:
        sweep(size, options.models, options.short)
