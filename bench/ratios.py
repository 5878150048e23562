#!/usr/bin/env python3
"""ratios.py BUILD-FOLDER [CASE...]: spent beside the plain run and beside other tools, on the same work.

The commands of a case take turns, and each figure is the median of the ratios of one round, so that a noisy machine
moves both sides alike."""
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path

HERE = Path(__file__).resolve().parent
Command = Sequence[object]
CASES: dict[str, Callable[[Path], None]] = {}


def case(function: Callable[[Path], None]) -> Callable[[Path], None]:
    CASES[function.__name__.replace("_", "-")] = function
    return function


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def show(what: str, figure: str) -> None:
    print(f"  {what:<58} {figure}", flush=True)


def compare(what: str, command: Command, baseline: Command, rounds: int = 7) -> None:
    missing = [str(each[0]) for each in (command, baseline) if not shutil.which(str(each[0]))]
    if missing:
        return show(what, f"not measured: {missing[0]} is not installed")
    pairs = [(seconds(command), seconds(baseline)) for _ in range(rounds)]
    show(what, f"{statistics.median(a / b for a, b in pairs):.3g}x of {statistics.median(b for _, b in pairs):.3f} s")


@case
def calls(build: Path) -> None:
    sqlite = ["sqlite3", ":memory:", f".read {HERE / 'load.sql'}"]
    compare("spent --calls, to the plain run of sqlite", [build / "spent", "record", "--calls", "--", *sqlite], sqlite)
    compare("callgrind, to the same", ["valgrind", "--tool=callgrind", *sqlite], sqlite, rounds=1)


def output(command: Command) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout.strip()


@case
def scopes(build: Path) -> None:
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        alone: Command = [build / "scopes", threads]
        show(f"a scope in each of {threads} threads, with no recorder", f"{output(alone)} ns")
        for engine in ("perf", "ptrace"):
            show(f"  and with {engine}", f"{output([build / 'spent', 'record', '--engine', engine, '--', *alone])} ns")


@case
def large(build: Path) -> None:
    with open("profile.spent", "wb") as file:
        subprocess.run([build / "many_samples", "10000000"], stdout=file, check=True)
    show("report on 10 million samples", f"{seconds([build / 'spent', 'report']):.2f} s")
    show("view on them", f"{seconds([build / 'spent', 'view', '-o', 'page.html']):.2f} s")
    show("  its page", f"{os.path.getsize('page.html') / 1e6:.1f} MB")
    browser, viewer = shutil.which("chromium"), HERE.parent / "viewer"
    show("  to draw it, to zoom, to select", output(["node", viewer / "bench.js", "page.html", browser])
         if browser and (viewer / "node_modules").exists() else "not measured: it needs chromium, and npm ci in viewer")


def main(build: str, *chosen: str) -> None:
    folder = Path(build).resolve()
    for name in chosen or CASES:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            CASES[name](folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
