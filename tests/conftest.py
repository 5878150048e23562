"""Fixtures for the end-to-end tests. Each test runs in an empty folder that any user may write to."""
import inspect
import json
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")
import support  # noqa: E402

TRIES, TRIES_WHEN_BUSY = 3, 6
RERUNS = pytest.StashKey[list]()


@pytest.fixture(scope="session", autouse=True)
def staging():
    """A folder that an ordinary user can read, with a copy of spent and the programs that tests build."""
    with tempfile.TemporaryDirectory(prefix="spent-tests-") as folder:
        os.chmod(folder, 0o755)
        support.Stage.folder = Path(folder)
        # A shell starts a job in the background with these ignored, and every child would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        for built in [support.BUILD / "spent", *support.BUILD.glob("libspent*"), support.BUILD / "spent-node.cjs"]:
            shutil.copy(built, folder)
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


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def recording_has_gaps():
    done = support.run(support.spent(), "report", "--json", status=None)
    answer = json.loads(done.stdout) if done.returncode == 0 else {"total": 0, "quality": {"reasons": {}}}
    missing = sum(answer["quality"]["reasons"].get(reason, 0) for reason in ("lost", "missed"))
    waited = sum(run.get("waited_for_core_ns", 0) for run in answer.get("runs", []))
    return missing > 0.02 * answer["total"] or waited > 0.25 * answer["total"]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Most tests assert on shares of random samples, and among hundreds one is off by chance now and then. So a failed
    test gets a second and a third try, which the summary lists. It gets more on evidence that the machine was busy: its
    recording has gaps or long waits for a core, or a virtual machine's host held the cores for a tenth of the time. A
    wrong exit status or output is never tried again."""
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    prepared = set(os.listdir())
    for tries in range(1, TRIES_WHEN_BUSY + 1):
        start, stolen = time.monotonic(), stolen_seconds()
        try:
            pyfuncitem.obj(**arguments)
            return True
        except support.TargetHarmed:
            raise
        except (AssertionError, KeyError, IndexError, ValueError, ZeroDivisionError, StopIteration) as failure:
            was_starved = stolen_seconds() - stolen > 0.1 * (time.monotonic() - start)
            if tries == TRIES_WHEN_BUSY or (tries >= TRIES and not was_starved and not recording_has_gaps()):
                raise
            pyfuncitem.config.stash.setdefault(RERUNS, []).append(f"{pyfuncitem.nodeid}: {failure!r:.150}")
        support.run("rm", "-rf", "--", *set(os.listdir()) - prepared)


def pytest_terminal_summary(terminalreporter, config):
    for rerun in config.stash.get(RERUNS, []):
        terminalreporter.write_line(f"TRIED AGAIN {rerun}")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """With SPENT_NO_SKIPS set, as in CI, a test that would be skipped fails."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("SPENT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which SPENT_NO_SKIPS forbids: {report.longrepr}"
