import os
from pathlib import Path

import pytest
import threadpoolctl
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Tests run side by side, and idle threads would fight over the cores."""
    with threadpoolctl.threadpool_limits(1):
        yield


def pytest_configure():
    if folder := os.environ.get("TARSBENCH_DATA"):  # tests leave the folder that it is relative to
        os.environ["TARSBENCH_DATA"] = str(Path(folder).expanduser().resolve())


@pytest.fixture(autouse=True)
def _figures_are_built_but_not_rendered(request, monkeypatch):
    """Rendering is most of a small run's time. The tests of reports and of the docs still do it."""
    if request.path.parent.name != "results":
        monkeypatch.setattr("tarsbench.report.html.to_bytes", lambda axes, kind: axes.get_title().encode())
