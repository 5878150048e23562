"""Every view of one small profile, whose figures are known exactly."""
import csv
import io
import os
import pty
import re
import unicodedata
from pathlib import Path

import pytest

import spent_file
from support import PROFILE, Stacks, program, record, report, run, spent

MS = 10**6
STACKS = {
    ("main", "parse", "lex"): 400,
    ("main", "parse"): 100,
    ("main", "eval", "eval", "eval", "lex"): 300,
    ("main", "eval", "apply", "eval"): 195,
    ("main", "rare"): 5,
}
TEMPLATE = "ns::detail::Table<std::pair<int, std::vector<long, std::allocator<long> > >, Hash<int> >::find(int) const"
HOSTILE = ["esc\x1b[2Jape", "line\nbreak", "c1\x9b", "bidi\u202e", "bad\udcff", "=cmd()", "+1", "@x", "-2", 'a;b,"c"']


@pytest.fixture(autouse=True)
def profile(empty_folder):
    spent_file.write(PROFILE, STACKS)


def text(*options, **how):
    return run(spent(), "report", *options, **how).stdout


def named(answer):
    return {row["id"]: row["name"] for row in answer["rows"]}


def test_rows_count_recursion_once():
    assert [(row["name"], row["self"] // MS, row["total"] // MS, row["samples"]) for row in report()["rows"]] == [
        ("lex", 700, 700, 700), ("eval", 195, 495, 195), ("parse", 100, 500, 100), ("rare", 5, 5, 5),
        ("main", 0, 1000, 0), ("apply", 0, 195, 0)]


def test_what_is_unknown_is_absent():
    answer = report()
    assert answer["schema"] == 1
    assert not {"file", "line", "calls"} & set(answer["rows"][0]) and "engine" not in answer["quality"]


def test_arcs_count_recursion_once():
    answer = report("--graph")
    names = named(answer)
    assert {(names[arc["caller"]], names[arc["callee"]]): arc["total"] // MS for arc in answer["arcs"]} == {
        ("main", "parse"): 500, ("main", "eval"): 495, ("main", "rare"): 5, ("parse", "lex"): 400,
        ("eval", "eval"): 300, ("eval", "lex"): 300, ("eval", "apply"): 195, ("apply", "eval"): 195}


def test_the_tree_holds_every_stack():
    answer = report("--tree")
    paths = []
    for node in answer["nodes"]:
        paths.append((paths[node["parent"]] if "parent" in node else ()) + (named(answer)[node["row"]],))
    assert {path: node["self"] // MS for path, node in zip(paths, answer["nodes"]) if node["self"]} == STACKS


def test_text_views():
    assert re.search(r"70\.0% +70\.0% +700 +700 ms +lex +app", text())
    assert re.search(r"49\.5% .*`- eval", text("--tree", "--min-percent", 1))
    assert re.search(r"lex .*\n.*40\.0%.*\|- parse.*\n.*main.*\n.*30\.0%.*`- eval \(3 deep\)", text("--callers", "lex"))
    assert re.search(r"30\.0%.* eval \[\d\]\n.*40\.0%.* parse \[\d\]\n *\[2\] +70\.0%.* lex \[2\]", text("--graph"))
    assert re.search(r"function.*\n.* main .*\n.* lex .*\n.* 4 more", text("--sort", "total", "-n", 2))


def test_callers_as_data():
    answer = report("--callers", "lex")
    assert [named(answer)[arc["caller"]] for arc in answer["arcs"]] == ["parse", "eval"]


def test_an_unclear_function_name():
    assert "Did you mean parse?" in run(spent(), "report", "--callers", "prase", status=1).stderr
    error = run(spent(), "report", "--callers", "ar", status=1).stderr
    assert "parse" in error and "rare" in error


@pytest.mark.parametrize("selection, ms", [
    (["--focus", "^eval$"], 495), (["--ignore", "lex"], 300), (["--focus", "eval", "--ignore", "apply"], 300),
    (["--focus", "rare", "--focus", "apply"], 200), (["--time", "..1.5"], 500), (["--time", "2..3"], 300),
    (["--time", "3.."], 200), (["--thread", "."], 0), (["--pid", 1], 0), (["--center", "."], 0)], ids=str)
def test_selection_sets_the_one_denominator(selection, ms):
    answer = report(*selection)
    assert answer["total"] == sum(row["self"] for row in answer["rows"]) == Stacks(*selection).total == ms * MS
    assert answer["metrics"][0]["total"] == 1000 * MS


def test_percentages_are_of_what_the_header_names():
    shown = text("--focus", "parse")
    assert "500 ms CPU selected of 1.00 s" in shown and re.search(r"80\.0% +80\.0% .* lex", shown)


def test_several_files_are_merged():
    spent_file.write("other.spent", {("main", "lex"): 50})
    assert report(PROFILE, "-i", "other.spent")["rows"][0]["self"] == 750 * MS


def test_too_few_samples_are_said_to_be():
    assert re.search(r"~5 .* rare(.|\n)*too few samples", text())
    assert "Too few samples" in text("--focus", "rare") and "Too few" not in text()


@pytest.mark.parametrize("view", [[], ["--tree"], ["--graph"], ["--callers", "main"]], ids=str)
@pytest.mark.parametrize("width", [40, 61, 80])
def test_text_fits_the_width(view, width):
    spent_file.write(PROFILE, {("main", TEMPLATE): 500, ("main", "字" * 90): 500})
    for line in text(*view, env=os.environ | {"COLUMNS": str(width)}).splitlines():
        assert sum(1 + (unicodedata.east_asian_width(character) == "W") for character in line) <= width


def test_template_names_are_shortened_in_tables_only():
    spent_file.write(PROFILE, {(TEMPLATE,): 500})
    assert "ns::detail::Table<...>::find(int) const" in text(env=os.environ | {"COLUMNS": "80"})
    assert report()["rows"][0]["name"] == TEMPLATE


def on_a_terminal(**settings):
    ours, theirs = pty.openpty()
    run(spent(), "report", stdout=theirs, env=os.environ | {"TERM": "xterm"} | settings)
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return shown


def test_colour_only_on_a_terminal():
    assert b"\x1b[" in on_a_terminal()
    assert b"\x1b" not in on_a_terminal(NO_COLOR="1") and "\x1b" not in text()


@pytest.mark.parametrize("command", [["report"], ["report", "--tree"], ["report", "--graph"], ["report", "--csv"],
                                     ["report", "--json"], ["export", "--format", "folded"]], ids=str)
def test_names_cannot_steer_a_terminal(command):
    spent_file.write(PROFILE, {("main", name): 100 for name in HOSTILE})
    shown = run(spent(), *command).stdout
    assert "2Jape" in shown and "line\nbreak" not in shown and not re.search("[\x1b\x9b\u202e\udcff]", shown)


def test_names_cannot_become_formulas_or_frames():
    spent_file.write(PROFILE, {("main", name): 100 for name in HOSTILE})
    names = [row["name"] for row in csv.DictReader(io.StringIO(text("--csv")))]
    assert {"'=cmd()", "'+1", "'@x", "'-2", 'a;b,"c"'} < set(names)
    assert Stacks().value('^main;a:b,"c"$') == 100 * MS
    assert "line\nbreak" in named(report()).values()


def test_a_very_deep_stack():
    spent_file.write(PROFILE, {("a", "b") * 2000: 100})
    assert len(report("--tree")["nodes"]) == 4000 and "4,000" not in text("--graph")


def test_a_failed_write_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space left" in run(spent(), "report", stdout=full, status=1).stderr


def test_the_summary_is_one_screen():
    done = run(spent(), program("cxx.cc"), env=os.environ | {"COLUMNS": "80"})
    lines = done.stderr.splitlines()
    assert done.stdout == "ok\n" and len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "work::Grinder<int, 300>::run()" in done.stderr


def test_selection_by_time_in_a_recording():
    record(program("lines.c"))
    halfway = report()["runs"][0]["wall_ns"] / 2e9
    early, late = (report("--time", span)["total"] for span in (f"..{halfway}", f"{halfway}.."))
    assert early > 0 and late > 0 and early + late == report()["total"]


def test_pasted_names_are_alternatives_even_where_they_are_no_patterns():
    Path("stacks").write_text("main;f(int) 1\nmain;main.(*T).Run 2\nmain;V::operator[](long) 4\nmain;other 8\n")
    names = ["f(int)", "main.(*T).Run", "V::operator[](long)"]
    assert report("stacks", *(f"--focus={name}" for name in names))["total"] == 7
