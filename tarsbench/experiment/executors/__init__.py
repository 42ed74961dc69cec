"""Where tasks run: in this process, in processes on this machine, or on a Dask cluster."""

from collections.abc import Iterator
from typing import Protocol

import loky

from tarsbench.core.threads import available_cores
from tarsbench.experiment.executors.cluster import Cluster
from tarsbench.experiment.executors.local import InProcess, Processes
from tarsbench.experiment.tasks import Job, Outcome, Task


class Executor(Protocol):
    cores: int  # how many tasks this machine holds at once, and so how many plans may be scored at once

    def run(self, jobs: list[Job]) -> Iterator[tuple[Task, Outcome]]:
        """Each task with its outcome, as they finish."""

    def close(self) -> None:
        """Stop all work."""


def choose_executor(workers: int | None, scheduler: str | None, threads: int | None) -> Executor:
    """By default, there are as many workers as fill the cores. A stated number also bounds the cores."""
    if scheduler:
        return Cluster(scheduler)
    if workers == 0:
        return InProcess()
    threads = threads or 1
    count = workers or max(loky.cpu_count() // threads, 1)
    return Processes(count, threads, cores=min(count, available_cores()))
