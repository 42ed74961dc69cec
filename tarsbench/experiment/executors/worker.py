"""A process that performs tasks, and whose death costs only the task at hand."""

import ctypes
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import loky
import numpy as np
import psutil

from tarsbench.core.garbage import collect_garbage_seldom
from tarsbench.core.memory import OUT_OF_MEMORY
from tarsbench.core.threads import thread_count
from tarsbench.data.dataset import Dataset
from tarsbench.experiment.tasks import Outcome, Task, perform, versions

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # Apple's Accelerate
    "NUMBA_NUM_THREADS",
)
PR_SET_PDEATHSIG = 1  # from linux/prctl.h
# The variable names a file of one number: how many cores a task may use just now.
SHARE_FILE, SHARE_TYPE = "TARSBENCH_SHARE", np.int32


def worker_environment(threads: int) -> dict[str, str]:
    # loky would take a worker that has grown for a leaking one, and replace it.
    return dict.fromkeys(THREAD_VARIABLES, str(threads)) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


def owner_of(task: Task) -> str:
    """Our models share a process. Each of a user's has its own, as it may change any library's settings."""
    return "" if task.model.code is None else task.model.fingerprint


class Worker:
    """The process starts on first use, holds one dataset, and ends with the thread that started it."""

    def __init__(self, expected: dict[str, str], environment: dict[str, str]) -> None:
        self.expected = expected  # the versions that the tasks' keys name
        self.environment = environment
        self.pool: loky.ProcessPoolExecutor | None = None
        self.owner = ""
        self.holds: Dataset | None = None
        self.lock = threading.Lock()
        self.closed = False

    def perform(self, task: Task, dataset: Dataset) -> Outcome:
        try:
            with self.lock:
                if self.closed:
                    return Outcome(error="stopped")
                pool = self._pool_for(owner_of(task))
                future = pool.submit(
                    _perform, task, None if self.holds is dataset else dataset, self.expected
                )
            self.holds = dataset
            return future.result()
        except Exception as error:  # the process died, or the task could not be sent
            with self.lock:
                self._stop()
            if isinstance(error, MemoryError) or "SIGKILL" in str(error):
                return Outcome(error=f"its worker was killed, most likely because it ran {OUT_OF_MEMORY}")
            cause = str(error).partition("exit codes of the workers are ")[2] or str(error) or repr(error)
            return Outcome(error=f"its worker died: {cause.splitlines()[0]}")

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._stop()

    def _pool_for(self, owner: str) -> loky.ProcessPoolExecutor:
        if owner != self.owner:
            self._stop()
        if self.pool is None:
            self.owner = owner
            self.pool = loky.ProcessPoolExecutor(
                1, initializer=_start, initargs=(os.getpid(),), env=self.environment
            )
        return self.pool

    def _stop(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool = self.holds = None


_held: list[Dataset] = []


def _perform(task: Task, dataset: Dataset | None, expected: dict[str, str]) -> Outcome:
    if dataset:
        _held[:] = [dataset]
    for name, version in versions().items():
        if version.partition("+")[0] != expected.get(name, "").partition("+")[0]:  # +cpu is only a build
            library = "tarsbench" if name == "source" else name
            return Outcome(
                error=f"its worker has another version of {library} than this run; "
                "after an edit or an upgrade, start Python again"
            )
    return perform(task, _held[0])


def _start(parent: int) -> None:
    if SHARE_FILE in os.environ:
        share = np.memmap(os.environ[SHARE_FILE], SHARE_TYPE, "r")
        thread_count.set(share.item)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    collect_garbage_seldom()
    os.dup2(2, 1)  # what a model prints is no result
    logging.basicConfig(format="%(message)s")
    multiprocessing.set_start_method(None, force=True)  # a model's own processes would not know loky's
    if sys.platform == "linux":
        with suppress(OSError):  # if memory runs out, the kernel should end this process and not the run
            Path("/proc/self/oom_score_adj").write_text("500")
        # The thread below cannot run while a model's loop holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    # Both are needed: `getppid` never changes on Windows, and `is_running` is true of a POSIX zombie.
    with suppress(psutil.NoSuchProcess):
        parent_process = psutil.Process(parent)
        while os.getppid() == parent and parent_process.is_running():
            time.sleep(0.2)
    os._exit(1)
