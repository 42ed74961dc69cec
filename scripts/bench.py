"""Time our models beside the peers', each run in a fresh process. Run it on an idle machine."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.jobs import JOBS
from benchmarks.measures import Result

from tarsbench.experiment.executors.worker import worker_environment
from tarsbench.report.markup import markdown_table

HEADER = [
    "Job",
    "Model",
    "Threads",
    "RMSE",
    "nDCG@10",
    "Median seconds (range)",
    "Peak MiB",
    "Gain from threads",
    "Times as fast as each peer",
]
MEMORY_UNITS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10  # as `getrusage` counts


class Runs:
    """The runs of one of a job's entries."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        self.peaks: list[float] = []

    @property
    def median(self) -> float:
        return statistics.median(result.seconds for result in self.results)

    def cells(self) -> list[str]:
        first = self.results[0]
        scores = ["" if score is None else f"{score:.4f}" for score in (first.rmse, first.ndcg)]
        seconds = [result.seconds for result in self.results]
        time = f"{self.median:.3g} ({min(seconds):.3g} to {max(seconds):.3g})"
        return [*scores, time, f"{min(self.peaks):.0f}"]


def run_here(name: str, dataset: str, place: int, threads: int) -> None:
    """Time the entry at that place in a job, and print what `run_apart` reads."""
    job = JOBS[name]
    result = job.measure(job.entries[place], dataset, threads)
    processes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN  # a peer may work in a process of its own
    peak = max(resource.getrusage(who).ru_maxrss for who in processes) / MEMORY_UNITS_PER_MIB
    print(json.dumps([result, peak]))


def run_apart(name: str, dataset: str, place: int, threads: int) -> tuple[Result, float]:
    """The result and the peak MiB of `run_here` in a fresh process."""
    options = [f"--dataset={dataset}", f"--entry={place}", f"--threads={threads}"]
    environment = os.environ | worker_environment(threads)
    done = subprocess.run(
        [sys.executable, __file__, name, *options], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{name}, {JOBS[name].entries[place].label}:\n{done.stderr}")
    result, peak = json.loads(done.stdout.splitlines()[-1])
    return Result(*result), peak


def table_rows(name: str, dataset: str, counts: list[int], repeats: int) -> Iterator[list[str]]:
    """The entries and the `counts` of threads take turns, so that a slow minute falls on them all."""
    entries = JOBS[name].entries
    runs = {(entry, threads): Runs() for entry in entries for threads in counts}
    for _ in range(repeats):
        for (entry, threads), own in runs.items():
            result, peak = run_apart(name, dataset, entries.index(entry), threads)
            own.results.append(result)
            own.peaks.append(peak)
    for (entry, threads), own in runs.items():
        peers = [] if entry.is_peer else [runs[peer, threads] for peer in entries if peer.is_peer]
        ratios = ", ".join(f"{peer.median / own.median:.1f}" for peer in peers)
        gain = runs[entry, counts[0]].median / own.median
        yield [name, entry.label, str(threads), *own.cells(), f"{gain:.2f}", ratios]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; all by default")
    parser.add_argument("--dataset", help="a named dataset, in place of each job's own")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, os.cpu_count() or 1}))
    parser.add_argument("--entry", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"unknown job {min(unknown)}")
    return options


def main() -> None:
    options = parse_options()
    if options.entry is not None:
        run_here(options.jobs[0], options.dataset, options.entry, options.threads[0])
        return
    print(markdown_table([HEADER]), flush=True)
    for name in options.jobs or JOBS:
        for row in table_rows(name, options.dataset or JOBS[name].dataset, options.threads, options.repeats):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
