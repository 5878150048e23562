"""Small files that stand for huge ones are refused within little memory, and depth is no obstacle."""
import gzip
import json
import os
import resource
from pathlib import Path

import pytest

import spent_file
from spent_file import FRAMES, FUNCTIONS, LOCATIONS, NODES, SAMPLES, chunk, column, section, varint
from support import PROFILE, run, spent

CAP = 1 << 30


def capped(*words, cap=CAP, status=0):
    """AddressSanitizer needs all the address space there is, and has its own cap."""
    is_sanitised = b"libasan" in spent().read_bytes()
    limit = f"allocator_may_return_null=1:max_allocation_size_mb={cap >> 23}"
    return run(spent(), *words, status=status, env=os.environ | {"ASAN_OPTIONS": limit} if cap < CAP else None,
               preexec_fn=None if is_sanitised else lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)))


def constant_rows(table, *values):
    columns = b"".join(column(i + 1, varint(value), encoding=2) for i, value in enumerate(values))
    return chunk((varint(table << 1 | 1) + varint(8192) + varint(len(values)) + columns) * 128)


def with_chunks(more):
    spent_file.write(PROFILE, {("main", "work"): 1})
    return Path(PROFILE).read_bytes() + more


def deep_inlining(depth=8000):
    return chunk(section(FRAMES, [(1, 0, 0, i + 2) for i in range(depth)]) + section(LOCATIONS, [(1, 0, depth + 2)]) +
                 section(NODES, [(i + 2, 3) for i in range(depth)]))


@pytest.mark.parametrize("content, cause", [
    (lambda: gzip.compress(b"main 1\n" + (b" " * 9999 + b"\n") * 9000), "500 times"),
    (lambda: with_chunks(constant_rows(FUNCTIONS, 1) * 2000), "500 times"),
    (lambda: with_chunks(constant_rows(SAMPLES, 1, 0, 1, 0, 1, 1, 1) * 2000), "500 times"),
    (lambda: with_chunks(deep_inlining()), "inlined"),
    (lambda: b"main 1\n" + b"x" * (65 << 20), "64 MiB"),
    (lambda: b'{"nodes": [], "functionName": ' + b"[" * 100000, "depth"),
], ids=["gzip", "rows", "samples", "inlining", "line", "nesting"])
def test_a_bomb_is_refused(content, cause):
    Path("bomb").write_bytes(content())
    assert cause in capped("report", "bomb", status=1).stderr


def test_want_of_memory_is_said():
    Path("wide").write_text("".join(f"main;f{i} 1\n" for i in range(1000000)))
    assert "out of memory" in capped("report", "wide", cap=100 << 20, status=1).stderr


@pytest.mark.parametrize("pattern", ["((a{999}){999}){999}", "(" * 9999, "a" + "+" * 99])
def test_a_pattern_that_would_take_for_ever(pattern):
    Path("stacks").write_text("main 1\n")
    assert "too large" in capped("report", "stacks", "--focus", pattern, status=2).stderr


@pytest.mark.parametrize("words", [
    "report --tree", "report --graph", "report --callers f7", "view -o page", "diff deep",
    *(f"export -o out --format {name}"
      for name in "folded pprof callgrind speedscope firefox chrome svg dot spent".split())])
def test_nothing_recurses_on_depth(words):
    Path("deep").write_text(";".join(f"f{i % 1000}" for i in range(100000)) + " 5\n")
    run("sh", "-c", 'ulimit -s 1024; exec "$@"', "sh", spent(), *words.split(), "deep")


def test_a_very_long_name():
    name = "a::" * 200000 + "f" + "<x" * 100000 + ">" * 100000
    Path("long").write_text(f"main;{name} 5\n")
    assert max(map(len, capped("report", "long").stdout.splitlines())) <= 120
    assert json.loads(capped("report", "long", "--json").stdout)["rows"][0]["name"] == name
