"""Our kernels leave the caller's own Numba as it was, and keep only their own compilation off the clock."""

import os
import subprocess
import sys
from pathlib import Path

CALLER = """
import time
import numba
from numba.core import event

def numba_state():
    listeners = {kind: list(found) for kind, found in event._registered.items() if found}
    config = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    return listeners, config

before = numba_state()

import tarsbench
from tarsbench.models.registry import builtin

for name in ["biases", "pmf", "ckf", "twcf", "nhm", "drift-filter", "drift-gibbs"]:
    builtin(name)
ratings = tarsbench.load_dataset("demo").ratings
assert numba_state() == before

from tarsbench.core import clock

def share_on_the_clock(work):
    wall, ours = time.perf_counter(), clock.now()
    work()
    return (clock.now() - ours) / (time.perf_counter() - wall)
"""


def stderr_of(script):
    """Run `script` after `CALLER`, in a new process whose cache of kernels is in the test's folder."""
    environment = os.environ | {"TARSBENCH_CACHE": str(Path("cache").resolve())}
    done = subprocess.run(
        [sys.executable, "-c", CALLER + script], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == ""
    return done.stderr


def test_the_callers_own_function_compiles_in_silence_and_on_the_clock():
    script = """
function = numba.njit(lambda a, b: (a + b) * (a - b) / 2)
assert share_on_the_clock(lambda: function(3, 1)) > 0.9
assert function(3, 1) == 4
"""
    assert stderr_of(script) == ""


def test_our_kernels_announce_only_compilation_and_stay_off_the_clock():
    script = """
model = tarsbench.create_model("pmf", epochs=1)
assert share_on_the_clock(lambda: model.fit(ratings[:100])) < 0.5
model.predict(ratings[:100].queries)
assert numba_state() == before
"""
    assert stderr_of(script).count("Compiling") == 1
    assert stderr_of(script) == ""  # now they are loaded from the cache
