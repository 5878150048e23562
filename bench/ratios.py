#!/usr/bin/env python3
"""ratios.py BUILD-FOLDER [CASE...]: spent beside the plain run and beside other tools, on the same work.

The commands of a case take turns, and each figure is the median of the ratios of one round, so that a noisy machine
moves both sides alike."""
import json
import os
import shlex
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
ONLY_WHEN_NAMED = {"memory"}
CORES = len(os.sched_getaffinity(0))
PERF = ["perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-F", "999", "-o", "perf.data"]
PERF_DWARF = [*PERF, "--call-graph", "dwarf"]
PERF_REPORT = ["perf", "report", "-i", "perf.data", "--stdio"]


def case(function: Callable[[Path], None]) -> Callable[[Path], None]:
    CASES[function.__name__.replace("_", "-")] = function
    return function


def start(command: Command) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                            stderr=subprocess.DEVNULL)


def seconds_and_megabytes(command: Command) -> tuple[float, float]:
    began = time.perf_counter()
    child = start(command)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def seconds(command: Command) -> float:
    return seconds_and_megabytes(command)[0]


def output(command: Command) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout.strip()


def show(what: str, figure: str) -> None:
    print(f"  {what:<62} {figure}", flush=True)


def compare(what: str, command: Command, baseline: Command, rounds: int = 7) -> None:
    pairs = [(seconds(command), seconds(baseline)) for _ in range(rounds)]
    show(what, f"{statistics.median(a / b for a, b in pairs):.3g}x of {statistics.median(b for _, b in pairs):.3f} s")


def shell(*commands: Command) -> Command:
    return ["sh", "-c", " && ".join(shlex.join(map(str, command)) for command in commands)]


@case
def answer(build: Path) -> None:
    spent, plain = build / "spent", ["./templates"]
    output(["g++", "-O2", "-g", HERE / "templates.cc", "-o", "templates"])
    compare("spent, from start to summary, to the plain run of templates.cc", [spent, "--", *plain], plain, 11)
    compare("perf record and report, to the same", shell([*PERF_DWARF, *plain], PERF_REPORT), plain, 3)
    ours, perfs = os.path.getsize("profile.spent"), os.path.getsize("perf.data")
    show("spent's file, to perf's", f"{ours / perfs:.2g}x of {perfs / 1e6:.1f} MB")
    compare("spent report on perf's file, to perf report", [spent, "report", "perf.data"], PERF_REPORT, 5)
    compare("spent -- true, to perf record", [spent, "--", "true"], [*PERF_DWARF, "true"])


@case
def sample(build: Path) -> None:
    """The program tells how much of its second went to interruptions. Noise only adds, so the lower quartile counts."""
    probe: Command = [build / "interruptions", 1, 10]
    prefixes: list[Command] = [[], PERF, [build / "spent", "record", "--engine=perf"]]
    runs = [[float(output([*prefix, *probe])) for prefix in prefixes] for _ in range(15)]
    plain, perf, ours = (sorted(column)[len(column) // 4] * 1e4 / 999 for column in zip(*runs))
    show("a sample's cost to the target, to perf's for only an address",
         f"{(ours - plain) / (perf - plain):.2f}x of {perf - plain:.1f} us")


def on_every_core(duration: int) -> Command:
    endless = ("with recursive n(i) as (select 1 union all select i + 1 from n) "
               "select max(length(printf('%d %s', i, hex(randomblob(9))))) from n")
    one = shlex.join(["timeout", str(duration), "sqlite3", ":memory:", endless])
    return ["sh", "-c", f"{one} & " * CORES + "wait"]


def status_field(pid: int, number: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[number - 3])


def watch_recorder(build: Path, moments: Sequence[int], read: Callable[[int], float]) -> list[float]:
    with start([build / "spent", "record", "--", *on_every_core(moments[-1] + 1)]) as recorder:
        readings = []
        for before, moment in zip([0, *moments], moments):
            time.sleep(moment - before)
            readings.append(read(recorder.pid))
    return readings


@case
def recorder(build: Path) -> None:
    first, last = watch_recorder(build, [3, 23], lambda pid: status_field(pid, 14) + status_field(pid, 15))
    share = (last - first) / os.sysconf("SC_CLK_TCK") / 20 / CORES
    quality = json.loads(output([build / "spent", "report", "--json"]))["quality"]
    show(f"the recorder's CPU for each of {CORES} cores that sqlite keeps busy", f"{100 * share:.2f}%")
    show("  samples lost", f"{quality['lost']} of {quality['whole'] + quality['cut']}")


@case
def memory(build: Path) -> None:
    sizes = watch_recorder(build, [60, 300, 600], lambda pid: status_field(pid, 24) * os.sysconf("SC_PAGESIZE") / 1e6)
    show("the recorder's memory after 1, 5 and 10 minutes", ", ".join(f"{size:.1f} MB" for size in sizes))


@case
def binaries(build: Path) -> None:
    compiling: Command = ["-O2", "-c", HERE / "templates.cc"]
    for name, command in (("node", ["node", HERE.parent / "tests/programs/split.js"]), ("cc1plus", ["g++", *compiling]),
                          ("libLLVM", ["clang++", *compiling])):
        delays = []
        for _ in range(3):
            ended = float(output([build / "spent", "--", *shell(command, ["date", "+%s.%N"])]).split()[-1])
            delays.append(time.time() - ended)
        show(f"from the end of {name} to the summary", f"{statistics.median(delays):.2f} s")


@case
def calls(build: Path) -> None:
    sqlite = ["sqlite3", ":memory:", f".read {HERE / 'load.sql'}"]
    compare("spent --calls, to the plain run of sqlite", [build / "spent", "record", "--calls", "--", *sqlite], sqlite)
    compare("callgrind, to the same", ["valgrind", "--tool=callgrind", *sqlite], sqlite, rounds=1)
    compare("uftrace, to the same", ["uftrace", "record", "--no-libcall", "-P", ".@libsqlite3", *sqlite], sqlite, 1)


@case
def eventlog(build: Path) -> None:
    output(["ghc", "-O2", "-threaded", "-rtsopts", "-eventlog", "-outputdir", ".", "-o", "program",
            HERE.parent / "tests/programs/haskell/SeqAlloc.hs"])
    output(["./program", 4, "+RTS", "-N2", "-l", "-ollog"])
    report: Command = [build / "spent", "report", "log"]
    size = os.path.getsize("log") / 1e6
    compare(f"spent report on an eventlog of {size:.0f} MB, to ghc-events show", report,
            ["ghc-events", "show", "log"], 3)
    kilobytes = output(["/usr/bin/time", "-f%M", "-o/dev/stdout", *report]).split()[-1]
    show("  its memory", f"{int(kilobytes) / 1e3:.1f} MB")


@case
def engines(build: Path) -> None:
    subprocess.run([HERE / "engine-cost", build], check=True)


@case
def scopes(build: Path) -> None:
    for threads in sorted({1, CORES}):
        alone: Command = [build / "scopes", threads]
        show(f"a scope in each of {threads} threads, with no recorder", f"{output(alone)} ns")
        for engine in ("perf", "ptrace"):
            show(f"  and with {engine}", f"{output([build / 'spent', 'record', '--engine', engine, '--', *alone])} ns")


@case
def large(build: Path) -> None:
    for name, count in (("profile.spent", 10**7), ("larger.spent", 10**8)):
        with open(name, "wb") as file:
            subprocess.run([build / "many_samples", str(count)], stdout=file, check=True)
    report: Command = [build / "spent", "report"]
    taken, size = sorted(seconds_and_megabytes(report) for _ in range(5))[2]
    show("report on 10 million samples", f"{taken:.2f} s, {size:.0f} MB")
    compare("on 100 million, to that", [*report, "larger.spent"], report, 3)
    show("view on 10 million", f"{seconds([build / 'spent', 'view', '-o', 'page.html']):.2f} s")
    show("  its page", f"{os.path.getsize('page.html') / 1e6:.1f} MB")
    browser, viewer = shutil.which("chromium"), HERE.parent / "viewer"
    show("  to draw it, to zoom, to select", output(["node", viewer / "bench.js", "page.html", browser])
         if browser and (viewer / "node_modules").exists() else "not measured: it needs chromium, and npm ci in viewer")


def main(build: str, *chosen: str) -> None:
    folder = Path(build).resolve()
    for name in chosen or [name for name in CASES if name not in ONLY_WHEN_NAMED]:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            try:
                CASES[name](folder)
            except FileNotFoundError as missing:
                show("not measured", f"{missing.filename} is not installed")


if __name__ == "__main__":
    main(*sys.argv[1:])
