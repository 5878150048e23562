"""Help, mistakes and exit codes."""
import os
import re
import shutil

import pytest

from support import BUILD, ROOT, report, run, spent


def verbs():
    return re.findall(r"^  (\w+)  ", run(spent(), "--help").stdout.split("Verbs:")[1].split("\n\n")[0], re.M)


def test_every_verb_has_help_with_examples():
    assert {"record", "report", "export"} <= set(verbs())
    for verb in verbs():
        assert re.search(rf"Examples:\n.*spent {verb}", run(spent(), verb, "--help").stdout)


def test_the_manual_has_every_option():
    manual = (ROOT / "docs" / "commands.md").read_text()
    for verb in verbs():
        for option in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run(spent(), verb, "--help").stdout, re.M):
            assert option in manual


@pytest.mark.parametrize("line, status, hint", [
    ("reprot", 2, "spent report"),
    ("python3 x.py", 2, "spent -- python3 x.py"),
    ("-F 99 python3 x.py", 2, "spent -F 99 -- python3 x.py"),
    ("-o x report", 2, "spent report -o x"),
    ("report --jsno", 2, "--json"),
    ("report --js", 2, "no option --js"),
    ("report -json", 2, "--json"),
    ("report --by fucntion", 2, "function"),
    ("report --by", 2, "needs a value"),
    ("report --json=1", 2, "takes no value"),
    ("report --json --csv", 2, "together"),
    ("report --by thread --tree", 2, "--thread"),
    ("report --time 3", 2, "1.5..3"),
    ("report --time 3..1", 2, "1.5..3"),
    ("report --pid me", 2, "--process"),
    ("report", 1, "spent -- COMMAND"),
    ("export", 2, "--format"),
    ("export --format foldde", 2, "folded"),
    ("record -p 1 sleep 1", 125, "-d SECONDS"),
    ("record -p 2147483647", 125, "no running process"),
    ("-d soon -- true", 125, "seconds"),
    ("--engine ptrace -e faults -- true", 125, "only the perf engine"),
    ("record", 125, "no command"),
    ("record --engien perf true", 125, "--engine"),
    ("--engien perf -- true", 125, "--engine"),
    ("-F 0 -- true", 125, "from 1"),
    ("-e page-fault -- true", 125, "page-faults"),
])
def test_a_mistake_gets_a_hint(line, status, hint):
    done = run(spent(), *line.split(), status=status)
    assert hint in done.stderr and not done.stdout and not os.listdir()


@pytest.mark.parametrize("line", ["-g -- echo -n --help", "record -g -F999 echo -n --help", "/bin/echo -n --help"])
def test_ways_to_give_a_command(line):
    assert run(spent(), *line.split()).stdout == "--help"


def test_install():
    run("cmake", "--install", BUILD, "--prefix", "/opt/spent", env=os.environ | {"DESTDIR": os.getcwd()})
    assert run("opt/spent/bin/spent", "--calls", "--", "echo", "installed").stdout == "installed\n"
    assert any(row.get("calls") for row in report()["rows"])


def test_the_layer_check_catches_an_include_that_points_upwards():
    shutil.copytree(ROOT / "src", "src")
    run(ROOT / "scripts" / "check-layers", "src")
    with open("src/model/rows.h", "a") as header:
        header.write('#include "render/json.h"\n')
    assert "model/rows.h" in run(ROOT / "scripts" / "check-layers", "src", status=1).stdout
