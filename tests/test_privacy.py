"""Profiles are private, and root trusts nothing that another user controls."""
import ctypes
import json
import os
import shutil
import stat
import struct
from pathlib import Path

import pytest

from support import AS_USER, IS_ROOT, PROFILE, PROGRAMS, SHORT, program, record, report, run, spent, started, wait_until

USER = 65534
SECRET = "quite-a-secret-value"
as_root = pytest.mark.skipif(not IS_ROOT, reason="only root can make another user's files")
WRITERS = [("record", "-o", "out", "--", "true"), ("view", "in.txt", "-o", "out"), ("stat", "-o", "out", "--", "true"),
           ("export", "in.txt", "--format", "svg", "-o", "out"), ("diff", "in.txt", "in.txt", "-o", "out")]


def unpacked(path):
    data, content, zstd = Path(path).read_bytes()[12:], b"", ctypes.CDLL("libzstd.so.1")
    while data:
        _, stored, size = struct.unpack_from("<III", data)
        room = ctypes.create_string_buffer(size)
        assert zstd.ZSTD_decompress(room, ctypes.c_size_t(size), data[12:], ctypes.c_size_t(stored)) == size
        content, data = content + room.raw, data[12 + stored:]
    return content


def test_no_variable_and_no_stack_is_kept(engine):
    """The environment lies on the main thread's stack, within each copy of it."""
    variables = {name: f"-D{SECRET}" for name in ("TOKEN", "NODE_OPTIONS", "JAVA_TOOL_OPTIONS", "GHCRTS")}
    record("sh", "-c", program("split.c", SHORT), options=["--calls", "--wall"], env=os.environ | variables)
    assert b"work_50" in unpacked(PROFILE) and SECRET.encode() not in unpacked(PROFILE)


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: words[0])
@pytest.mark.parametrize("planted", [None, *(pytest.param(kind, marks=as_root) for kind in ("link", "fifo", "file"))])
def test_what_is_written_is_private_and_goes_nowhere_else(words, planted):
    Path("in.txt").write_text("main;work 1\n")
    Path("precious").write_text("keep")
    if planted:
        {"link": lambda: os.symlink("precious", "out"), "fifo": lambda: os.mkfifo("out"),
         "file": Path("out").touch}[planted]()
        os.lchown("out", USER, USER)
    run(spent(), *words)
    written = os.lstat("out")
    assert (written.st_mode, written.st_uid) == (stat.S_IFREG | 0o600, os.geteuid()) and written.st_size
    assert Path("precious").read_text() == "keep"


def test_a_stream_that_was_given_is_written_to():
    Path("in.txt").write_text("main;work 1\n")
    assert run(spent(), "export", "in.txt", "--format", "folded", "-o", "/dev/stdout").stdout == "main;work 1\n"


def users_program(*flags):
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", SHORT, f"-I{PROGRAMS}", "split.c", "-o", "app", *flags)
    os.chown("app", USER, USER)
    return [*AS_USER, "./app"]


@as_root
@pytest.mark.parametrize("owner, is_shown", [(USER, True), (0, False)])
def test_source_is_read_only_if_the_programs_owner_could(owner, is_shown):
    Path("private.c").write_text(f"{SECRET}\n" * 100)
    os.chown("private.c", owner, owner)
    os.chmod("private.c", 0o640)
    Path("split.c").write_text('#line 1 "private.c"\n' + (PROGRAMS / "split.c").read_text())
    record(*users_program())
    assert (SECRET in run(spent(), "annotate").stdout) == is_shown


@as_root
@pytest.mark.parametrize("mode, is_named", [(0o644, True), (0o600, False)])
def test_a_debug_file_is_read_only_if_the_programs_owner_could(mode, is_named):
    shutil.copy(PROGRAMS / "split.c", ".")
    command = users_program()
    run("sh", "-c", "objcopy --only-keep-debug app roots && strip app && ln -s roots app.debug")
    os.chmod("roots", mode)
    os.chown("app", USER, USER)
    record(*command)
    assert ("work_50" in json.dumps(report())) == is_named


@as_root
def test_a_fifo_for_split_dwarf_holds_nothing_up():
    shutil.copy(PROGRAMS / "split.c", ".")
    command = users_program("-gsplit-dwarf")
    [split] = Path().glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    record(*command)
    assert report()["rows"][0]["name"] == "work_50"


@as_root
def test_a_link_in_the_place_of_a_mapped_file_is_not_followed():
    """The link leads to a file that has the same build id, and names."""
    os.chmod(shutil.copy(program("observer.c"), "roots"), 0o600)
    run("strip", "roots", "-o", "app")
    os.chmod("app", 0o755)
    with started(*AS_USER, "./app", "busy") as target:
        wait_until(target.stdout.readline, "it runs")
        os.unlink("app")
        os.symlink("roots", "app")
        run(spent(), "record", "-p", target.pid, "-d", 0.3)
    assert report()["rows"][0]["name"].startswith("app+0x")
