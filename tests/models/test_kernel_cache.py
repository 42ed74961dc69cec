"""Nothing that happens to the cache of compiled kernels costs more than a compilation."""

import errno
import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile
from numba.core.codegen import JITCPUCodegen

from tarsbench.models.compiled import cache
from tarsbench.models.compiled.jit import helper, kernel


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch):
    monkeypatch.setenv("TARSBENCH_CACHE", str(Path("cache").resolve()))
    yield
    cache._folder.cache_clear()


def double(numbers):
    return 2 * numbers[0]


def compiles(kind=np.float64):
    """Call a kernel as a new process would, check its answer, and say whether it had to be compiled."""
    cache._folder.cache_clear()
    function = kernel(double)
    assert function(np.array([21], kind)) == 42
    return bool(function.stats.cache_misses)


def stored(pattern):
    return set(Path("cache").rglob(pattern))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("length", [0, 50])
def test_a_damaged_file_heals(pattern, length):
    assert compiles()
    [file] = stored(pattern)
    file.write_bytes(file.read_bytes()[:length])
    assert compiles()
    assert not compiles()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_takes_no_more_is_still_read(code, monkeypatch):
    assert compiles()
    refuse = mock.Mock(side_effect=OSError(code, "no"))
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert not compiles()
    assert compiles(np.int64)


def test_a_cache_folder_that_cannot_be_made():
    Path("cache").write_text("a file")
    assert compiles()


def test_an_index_that_names_another_variants_file():
    assert compiles(np.float64)
    stored("*.nbi").pop().unlink()
    with mock.patch.object(IndexDataCacheFile, "_save_data", side_effect=OSError(errno.ENOSPC, "full")):
        assert compiles(np.int64)
    assert compiles(np.int64)
    assert not compiles(np.int64)


def test_two_kinds_of_processor_share_no_file():
    assert compiles()
    with mock.patch.object(JITCPUCodegen, "magic_tuple", return_value=("another", "kind", "")):
        assert compiles()
    assert len(stored("*.nbi")) == 2
    assert not compiles()


@helper
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def test_a_kernel_calls_its_own_copy_of_a_helper():
    """A shared one would round otherwise in the run that compiles it than in those that load the kernel."""
    function = kernel(lambda n: fibonacci(n))
    assert function(10) == 55
    [code] = function.inspect_llvm().values()
    assert set(re.findall(r"define (\w+) .*@\S*9fibonacci", code)) == {"internal"}
