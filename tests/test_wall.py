"""Time off the CPU."""
import re

import pytest

from support import AS_USER, Stacks, program, record, report, run, spent


def check_waits(done):
    """Compares with what the program measured itself, less the time that it waited for a core."""
    measured = {name: int(ms) * 1e6 for name, ms in re.findall(r"(\w+_wait) (\d+) ms", done.stdout)}
    stacks = Stacks("--metric", "wall")
    slack = 30e6 + stacks.value(r"^\[waiting for a core\]$")
    assert len(measured) == 3
    for name, ns in measured.items():
        assert stacks.value(f"^_start;.*;main;{name}") == pytest.approx(ns, abs=slack)
    assert stacks.value("lock_holder") == pytest.approx(400e6, abs=slack)
    assert stacks.value("main;cpu_work") == pytest.approx(200e6, rel=0.2)


@pytest.mark.parametrize("flags", [[], ["-fno-omit-frame-pointer"], ["-static"]], ids=str)
def test_waits_by_stack(engine, flags):
    check_waits(record(program("blocked.c", *flags), options=["--wall"]))
    assert Stacks().share("_wait") < 5


def test_waits_as_an_ordinary_user_with_perf():
    check_waits(record(program("blocked.c"), options=["--wall", "--engine", "perf"], prefix=AS_USER))


def test_one_threads_wall_time_adds_up_to_its_life(engine):
    record(program("fragile.c"), "tight-waits", options=["--wall"])
    answer = report("--metric", "wall")
    assert answer["total"] == pytest.approx(answer["runs"][0]["wall_ns"], rel=0.2)


def test_a_long_wait_can_be_selected_by_time(engine):
    record("sleep", 1, options=["--wall"], says="")
    assert 1e8 < report("--metric", "wall", "--time", "0.4..0.8")["total"] < 7e8


def test_the_summary_points_to_wall_and_then_shows_it():
    assert re.search(r"mostly waited(.|\n)*--wall", run(spent(), "--", "sleep", 0.5).stderr)
    summary = run(spent(), "--wall", "--", "sleep", 0.5).stderr
    assert "blocked" in summary and "nanosleep" in summary and "--metric wall" in summary
