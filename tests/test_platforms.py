"""Behaviour of Windows and macOS that differs from Linux's, reproduced with mocks."""

import _thread
import os
import signal
import site
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest
from packaging.requirements import Requirement
from support import ROOT, cli, process, write

from tarsbench.core import libraries
from tarsbench.experiment.executors import worker
from tarsbench.experiment.executors.local import Processes
from tarsbench.plugins.reads import fingerprint

TIMEOUT_SECONDS = 10


def list_files_in_use():
    current = psutil.Process()
    return [Path(entry.path) for entry in (*current.open_files(), *current.memory_maps())]


def test_processes_shares_cores_through_a_file_that_windows_can_reopen_and_delete(monkeypatch):
    def create_exclusive_file(**options):
        file = create_named_file(**options)
        file.name += " (opened exclusively)"
        return file

    def unlink_unless_in_use(path, **options):
        if Path(path).name in [file.name for file in list_files_in_use()]:
            raise PermissionError(path)
        unlink(path, **options)

    create_named_file, unlink = tempfile.NamedTemporaryFile, os.unlink
    monkeypatch.setattr(tempfile, "NamedTemporaryFile", create_exclusive_file)
    monkeypatch.setattr(os, "unlink", unlink_unless_in_use)
    with closing(Processes(1, threads=1, cores=3)) as executor:
        path = Path(executor.workers[0].environment[worker.SHARE_FILE])
        assert list(executor.run([])) == []
        assert path.read_bytes() == worker.SHARE_TYPE(3).tobytes()
    assert not path.parent.exists()


def test_processes_handles_ctrl_c_that_does_not_interrupt_a_lock(monkeypatch, request):
    is_released, is_finished = threading.Event(), threading.Event()

    def perform_until_released(*arguments):
        is_released.wait(0.05)  # so that the main thread is waiting
        _thread.interrupt_main()  # like Ctrl-C on Windows, it only sets a flag
        is_released.wait(TIMEOUT_SECONDS)
        is_finished.set()

    monkeypatch.setattr(worker.Worker, "perform", perform_until_released)
    # A test run in the background inherits an ignored SIGINT.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with closing(Processes(1, threads=1, cores=1)) as executor, pytest.raises(KeyboardInterrupt):
        list(executor.run([("task", "dataset")]))
    assert not is_finished.is_set()
    is_released.set()


@pytest.mark.parametrize("is_parent_running", [True, False])
def test_worker_exits_with_its_parent_although_getppid_is_constant(monkeypatch, is_parent_running):
    def stop_parent(seconds=None):
        assert parent.returncode is None, "the worker outlived its parent"
        parent.communicate()

    parent = subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)
    if not is_parent_running:
        stop_parent()
    monkeypatch.setattr(worker, "time", SimpleNamespace(sleep=stop_parent))
    monkeypatch.setattr(worker, "os", SimpleNamespace(getppid=lambda: parent.pid, _exit=sys.exit))
    with pytest.raises(SystemExit):
        worker._exit_with_parent(parent.pid)
    assert parent.returncode == 0


def test_fingerprint_detects_an_edit_where_ctime_is_the_creation_time(monkeypatch):
    def stat_with_creation_time(path, **options):
        status = stat(path, **options)
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ctime_ns": 0})

    stat = Path.stat
    monkeypatch.setattr(Path, "stat", stat_with_creation_time)
    os.utime(write("value.txt", "2"), (1, 1))
    before = fingerprint("value.txt")
    write("value.txt", "4")
    assert fingerprint("value.txt") != before


def test_library_directories_exclude_the_environment_root_that_windows_lists(monkeypatch, tmp_path):
    site_packages = tmp_path / "Lib/site-packages"
    monkeypatch.setattr(site, "PREFIXES", [str(tmp_path)])
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(tmp_path), str(site_packages)])
    directories = libraries._library_folders.__wrapped__()
    assert site_packages in directories and tmp_path not in directories


def test_thread_limit_reaches_accelerate_in_workers_and_in_the_cli():
    assert worker.worker_environment(3)["VECLIB_MAXIMUM_THREADS"] == "3"
    with mock.patch.dict(os.environ, clear=True):
        cli("--version")
        assert os.environ["VECLIB_MAXIMUM_THREADS"] == "1"


@pytest.mark.parametrize(("platform", "is_pinned"), [("linux", True), ("darwin", False), ("win32", False)])
def test_constraints_pin_pytorch_only_on_linux(platform, is_pinned):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    [pin] = [Requirement(line) for line in lines if line.startswith("torch")]
    assert (not pin.marker or pin.marker.evaluate({"sys_platform": platform})) == is_pinned


def test_cli_writes_utf_8_to_a_pipe_under_a_legacy_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "TARSBENCH_DATA": "données-日"}
    write("données-日/ml-1m/ratings.dat", "")
    assert "données-日" in process("data", "list", env=environment, encoding="utf-8").stdout
