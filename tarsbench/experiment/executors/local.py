"""Run tasks in this process, or in worker processes on this machine."""

import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

from tarsbench.data.dataset import Dataset
from tarsbench.experiment.executors.worker import SHARE_FILE, SHARE_TYPE, Worker, worker_environment
from tarsbench.experiment.tasks import Job, Outcome, Task, perform, versions

INTERRUPT_POLL_SECONDS = 0.2  # on Windows, Ctrl-C does not interrupt a wait for a lock


class InProcess:
    cores = 1

    def run(self, jobs: list[Job]) -> Iterator[tuple[Task, Outcome]]:
        return ((task, perform(task, dataset)) for task, dataset in jobs)

    def close(self) -> None:
        pass


class Processes:
    """A thread here feeds each worker. When there are fewer tasks left than `cores`, they share them all."""

    def __init__(self, count: int, threads: int, cores: int) -> None:
        self.cores = cores
        # Windows lets no other process open a `NamedTemporaryFile`.
        self.temporary_directory = tempfile.TemporaryDirectory(
            prefix="tarsbench-", ignore_cleanup_errors=True
        )
        share_path = Path(self.temporary_directory.name, "cores-per-task")
        self.cores_per_task: np.ndarray = np.memmap(share_path, SHARE_TYPE, "w+", shape=1)
        self._share_among(cores)
        environment = worker_environment(threads) | {SHARE_FILE: str(share_path)}
        self.workers = [Worker(versions(), environment | {"TARSBENCH_WORKER": str(k)}) for k in range(count)]
        self.unclaimed = self.workers[::-1]
        self.claimed = threading.local()
        self.feeders = ThreadPoolExecutor(count, initializer=self._claim)

    def run(self, jobs: list[Job]) -> Iterator[tuple[Task, Outcome]]:
        self._share_among(len(jobs))
        completed: SimpleQueue[Future] = SimpleQueue()
        for job in jobs:
            self.feeders.submit(self._perform, *job).add_done_callback(completed.put)
        return self._outcomes(completed, len(jobs))

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
        self.feeders.shutdown(wait=False, cancel_futures=True)
        self.cores_per_task = np.array(self.cores_per_task)  # unmaps the file, or Windows could not delete it
        self.temporary_directory.cleanup()

    def _outcomes(self, completed: SimpleQueue[Future], count: int) -> Iterator[tuple[Task, Outcome]]:
        for finished in range(1, count + 1):
            future = _wait_for_future(completed)
            self._share_among(count - finished)
            yield future.result()

    def _share_among(self, tasks: int) -> None:
        self.cores_per_task[0] = max(self.cores // max(tasks, 1), 1)

    def _claim(self) -> None:
        self.claimed.worker = self.unclaimed.pop()

    def _perform(self, task: Task, dataset: Dataset) -> tuple[Task, Outcome]:
        return task, self.claimed.worker.perform(task, dataset)


def _wait_for_future(completed: SimpleQueue[Future]) -> Future:
    while True:
        with suppress(Empty):
            return completed.get(timeout=INTERRUPT_POLL_SECONDS)
