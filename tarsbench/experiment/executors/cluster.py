"""Run tasks on Dask distributed. Data and users' models travel with them, so workers need no shared disk."""

import logging
import multiprocessing
import pickle
import threading
import uuid
import warnings
from collections.abc import Iterator

from tarsbench.core.errors import ConfigError, TarsbenchError
from tarsbench.core.memory import OUT_OF_MEMORY
from tarsbench.data.dataset import Dataset
from tarsbench.experiment.executors.worker import Worker, worker_environment
from tarsbench.experiment.tasks import Job, Outcome, Task, versions

log = logging.getLogger(__name__)
CONNECT_SECONDS = 4
_thread = threading.local()


class Cluster:
    cores = 1

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ConfigError(
                '--scheduler needs the extra "dask": pip install ".[dask]" in the checkout'
            ) from None
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not self.client.nthreads():
            log.warning("The scheduler has no workers yet; waiting for one.")

    def run(self, jobs: list[Job]) -> Iterator[tuple[Task, Outcome]]:
        import distributed

        submit = self.client.submit
        run = uuid.uuid4().hex
        # As a task, a dataset can be made again when the worker that held it dies; scattered data cannot.
        with warnings.catch_warnings(action="ignore"):
            data = {
                dataset: submit(pickle.loads, pickle.dumps(dataset), key=f"dataset-{run}-{k}")
                for k, dataset in enumerate(dict.fromkeys(dataset for _, dataset in jobs))
            }
        futures = {
            submit(
                _perform, _Sealed(task), data[dataset], run, versions(), key=f"task-{run}-{task.key}"
            ): task
            for task, dataset in jobs
        }
        for future in distributed.as_completed(futures, loop=self.client.loop):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = Outcome(
                    error=f"it ended each worker that tried it, perhaps by running {OUT_OF_MEMORY}"
                )
            except Exception as error:
                if future.cancelled():
                    raise TarsbenchError("lost the Dask scheduler; run again to do what is missing") from None
                outcome = Outcome(error=f"on a Dask worker: {error!r}"[:300])
            yield futures.pop(future), outcome
            future.release()

    def close(self) -> None:
        self.client.close()


class _Sealed:
    """Dask looks inside dataclasses for its own keys; a task must pass untouched."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _perform(sealed: _Sealed, dataset: Dataset, run: str, expected: dict[str, str]) -> Outcome:
    """Each of Dask's threads feeds a process of its own, so that no task can end the Dask worker."""
    if getattr(_thread, "run", None) != run:
        if hasattr(_thread, "worker"):
            _thread.worker.close()
        multiprocessing.current_process().daemon = False  # or it could start no process
        _thread.run = run
        _thread.worker = Worker(expected, worker_environment(sealed.task.threads or 1))
    return _thread.worker.perform(sealed.task, dataset)
