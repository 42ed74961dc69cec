"""Thread limits that overlap in time hold until the last one ends, and are then undone."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import torch

from tarsbench.core.threads import limited_threads

# In a new process: here, the main thread's limit from conftest.py keeps other threads from resizing OpenBLAS.
OVERLAPPING_LIMITS = """
from concurrent.futures import ThreadPoolExecutor
import numpy, threadpoolctl
from tarsbench.core.threads import limited_threads

with ThreadPoolExecutor(1) as setup:
    setup.submit(threadpoolctl.threadpool_limits, 3).result()
[blas] = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
threads, counts = [ThreadPoolExecutor(1), ThreadPoolExecutor(1)], []
for exit_order in ([0, 1], [1, 0]):
    limits = [limited_threads(2), limited_threads(None)]
    for index in (0, 1):
        threads[index].submit(limits[index].__enter__).result()
        counts.append(blas.num_threads)
    for index in exit_order:
        threads[index].submit(limits[index].__exit__, None, None, None).result()
        counts.append(blas.num_threads)
print(counts)
"""


def test_limited_threads_gives_blas_the_lowest_active_limit_and_restores_it():
    counts = json.loads(subprocess.check_output([sys.executable, "-c", OVERLAPPING_LIMITS]))
    assert counts == [2, 1, 1, 3, 2, 1, 2, 3]


@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_limited_threads_restores_pytorch_in_every_thread(exit_order):
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(3)
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(3)]
        limits = [limited_threads(None), limited_threads(None)]
        for index in (0, 1):
            threads[index].submit(limits[index].__enter__).result()
        for index in exit_order:
            assert threads[index].submit(torch.get_num_threads).result() == 1
            threads[index].submit(limits[index].__exit__, None, None, None).result()
        assert [thread.submit(torch.get_num_threads).result() for thread in threads] == [3, 3, 3]


def test_limited_threads_restores_the_enclosing_pytorch_limit():
    with limited_threads(2):
        with limited_threads(None):
            assert torch.get_num_threads() == 1
        assert torch.get_num_threads() == 2
