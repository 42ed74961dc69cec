"""Work is shared among threads without a row being missed, and cells get the cores that are spare."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write

import tarsbench
from tarsbench.core import threads
from tarsbench.core.threads import in_parallel, in_ranges, limited_threads
from tarsbench.experiment import executors

# It predicts the number of threads that it has, once it has those that it waits for.
WAITING = """
import time
from tarsbench.core.threads import thread_count

class Waiting:
    def __init__(self, wanted=1):
        self.wanted = wanted

    def fit(self, ratings):
        deadline = time.monotonic() + 60
        while thread_count.get()() < self.wanted and time.monotonic() < deadline:
            time.sleep(0.01)

    def predict(self, queries):
        return [thread_count.get()()] * len(queries)
"""


@given(st.lists(st.integers(0, 50), max_size=30), st.integers(1, 5), st.integers(1, 40))
def test_each_row_is_in_just_one_range(costs, count, least_cost):
    ranges = []
    with limited_threads(count):
        in_ranges(lambda *rows: ranges.append(range(*rows)), np.array(costs), least_cost)
    assert sorted(row for rows in ranges for row in rows) == list(range(len(costs)))
    assert (len(ranges) > 1) == (count > 1 and sum(costs) >= 2 * least_cost)


def test_parts_run_side_by_side_as_their_caller_would():
    both = threading.Barrier(2, timeout=60)

    def work(part):
        both.wait()
        return part, threads.thread_count.get()(), np.geterr()["divide"]

    with limited_threads(2), np.errstate(divide="ignore"):
        assert in_parallel(work, "ab") == [("a", 1, "ignore"), ("b", 1, "ignore")]
        with pytest.raises(ZeroDivisionError):
            in_parallel(lambda part: 1 / part, [1, 0, 2])


def test_the_first_parts_error_is_raised_even_if_it_comes_last():
    has_failed = threading.Event()

    def work(part):
        if part == 0:
            assert has_failed.wait(60)
        has_failed.set()
        raise ValueError(part)

    with limited_threads(2), pytest.raises(ValueError, match="0"):
        in_parallel(work, [0, 1])


@pytest.mark.parametrize(("settings", "expected"), [({"jobs": 3}, 3), ({"jobs": 1}, 1), ({"threads": 2}, 2)])
def test_the_last_cell_gets_the_cores_of_those_that_have_finished(settings, expected, monkeypatch):
    monkeypatch.setattr(executors, "available_cores", lambda: 4)
    model = {"name": f"{write('waiting.py', WAITING)}:Waiting", "params": {"wanted": expected}}
    results = tarsbench.run(datasets="demo", size=100, models=["mean", model], predictions=True, **settings)
    assert set(results.predictions.query("model != 'mean'").prediction) == {expected}
