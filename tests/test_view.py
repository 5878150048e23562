"""annotate, view and the SVG flame graph. The browser's part is in viewer/tests."""
import base64
import gzip
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import PROGRAMS, ROOT, SHORT, about, need, program, record, run, said, spent

NAMES = "main;plain 75\nmain;</script><i id=leaked> 25\n"


def annotation(*options):
    return json.loads(run(spent(), "annotate", "--json", *options).stdout)


def record_own_copy():
    for name in ("lines.c", "burn.h"):
        shutil.copy(PROGRAMS / name, name)
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "lines.c", "-o", "lines")
    record("./lines")


def test_lines_and_instructions_come_from_the_profile_alone(engine):
    record_own_copy()
    os.unlink("lines")
    answer = annotation()
    hottest = max(answer["lines"], key=lambda line: line["self"])
    assert 100 * hottest["self"] / answer["self"] == about(90) and "BURN" in hottest["text"]
    assert sum(each["self"] for each in answer["instructions"]) == answer["self"]
    assert any(each["text"].startswith("imul") and each.get("is_target") for each in answer["instructions"])
    assert "without samples" not in run(spent(), "annotate", "--all").stdout


def test_changed_or_moved_source_is_said_and_not_shown():
    record_own_copy()
    os.mkdir("moved")
    shutil.copy("lines.c", "moved")
    Path("lines.c").write_text("// one more line\n" + Path("lines.c").read_text())
    assert "has changed" in annotation()["warnings"][0] and "BURN" not in run(spent(), "annotate").stdout
    os.unlink("lines.c")
    assert "is not here" in annotation()["warnings"][0]
    assert "BURN" in run(spent(), "annotate", "--source-path", f"{os.getcwd()}=moved").stdout


def test_names_of_functions():
    record(program("split.c", SHORT))
    assert annotation()["function"] == "work_50" and annotation("--function", "k_20")["function"] == "work_20"
    assert "work_30" in said(run(spent(), "annotate", "--function", "work", status=1))


def test_inlined_code_is_attributed():
    record(program("inline.c"))
    answer = annotation()
    assert any("inlined" in each and each["self"] for each in answer["instructions"])
    assert any(line["total"] > line["self"] for line in answer["lines"])


def page_data(*options):
    run(spent(), "view", *options)
    stored = base64.b64decode(re.search(r'text/plain">([^<]*)', Path("profile.html").read_text())[1])
    return stored if stored.startswith(b"{") else gzip.decompress(stored)


def test_no_source_leaves_it_out():
    record(program("split.c", SHORT))
    assert b"BURN" in page_data() and b"BURN" not in page_data("--no-source")


def test_a_function_that_ran_in_two_ways_counts_for_both_categories():
    Path("stacks").write_text("main;f 1\nmain;f_[j] 3\n")
    data = json.loads(page_data("stacks"))
    categories = data["stacks"][2::3]
    assert {categories[stack]: value for stack, value in zip(data["cells"][3::8], data["cells"][6::8])} == {0: 1, 1: 3}


def test_svg():
    Path("names").write_text(NAMES)
    image = ElementTree.fromstring(run(spent(), "export", "names", "--format", "svg").stdout)
    widths = {box[0].text.split(" (")[0]: float(box[1].get("width")) for box in image.findall("{*}g")}
    assert widths == {"main": 1180, "plain": 885, "</script><i id=leaked>": 295}


def test_in_a_browser():
    need("node", "chromium")
    if not (ROOT / "viewer/node_modules").exists():
        pytest.skip("npm ci has not been run in viewer/")
    record(program("split.c", SHORT), options=["--calls"])
    Path("names").write_text(NAMES)
    Path("slower").write_text(NAMES.replace("75", "100"))
    Path("large").write_text("".join(f"main;f{i % 300};g{i // 300} {i % 7 + 1}\n" for i in range(90000)))
    run(spent(), "view", "-o", "split.html")
    run(spent(), "export", "--format", "speedscope", "-o", "split.speedscope.json")
    run(spent(), "diff", "names", "slower", "-o", "diff.html")
    for name in ("names", "large"):
        run(spent(), "view", name, "-o", f"{name}.html")
    done = run("node", "--test", ROOT / "viewer/tests/page.test.js", status=None,
               env=os.environ | {"SPENT": str(spent()), "CHROMIUM": shutil.which("chromium")})
    assert done.returncode == 0, done.stdout
