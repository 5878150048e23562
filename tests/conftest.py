"""Fixtures for the end-to-end tests. Each test runs in an empty folder that any user may write to."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")
import support  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def staging():
    """A folder that an ordinary user can read, with a copy of spent and the programs that tests build."""
    with tempfile.TemporaryDirectory(prefix="spent-tests-") as folder:
        os.chmod(folder, 0o755)
        support.Stage.folder = Path(folder)
        shutil.copy(support.BUILD / "spent", folder)
        yield


@pytest.fixture(autouse=True)
def empty_folder(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="spent-test-") as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        for name in ("DEBUGINFOD_URLS", "COLUMNS", "NO_COLOR"):
            monkeypatch.delenv(name, raising=False)
        yield
        monkeypatch.undo()


@pytest.fixture(params=["perf", "ptrace"])
def engine(request, empty_folder, monkeypatch):
    monkeypatch.setattr(support.Stage, "engine", request.param)
    return request.param


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """With SPENT_NO_SKIPS set, as in CI, a test that would be skipped fails."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("SPENT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which SPENT_NO_SKIPS forbids: {report.longrepr}"
