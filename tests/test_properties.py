"""Seeded random profiles keep their totals through filters, merging and every export that can be read again."""
import gzip
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import spent_file
from support import Stacks, report, run, spent

NAMES = ["main", "a", "ab", "b", "f(int, char)", "x<y>::z", "größe", "with space", "#hash", "1", "=sum", "(2) c"]
seeds = pytest.mark.parametrize("seed", range(6))


def random_profile(path, seed):
    chance = random.Random(seed)
    stacks = {("root", *chance.choices(NAMES, k=chance.randint(1, 9))): chance.randint(1, 5000)
              for _ in range(chance.randint(1, 200))}
    spent_file.write(path, stacks)
    return Counter({";".join(stack): ms * 10**6 for stack, ms in stacks.items()})


def stacks_in(*options):
    return Counter(dict(Stacks(*options).weights))


def selves(*options):
    return Counter({row["name"]: row["self"] for row in report(*options)["rows"]})


@seeds
def test_filters_divide_the_total(seed):
    truth = random_profile("p", seed)
    pattern = random.Random(seed).choice(["^a", "b$", "main|1", "y>"])
    kept = Counter({stack: value for stack, value in truth.items()
                    if any(re.search(pattern, name) for name in stack.split(";"))})
    assert (stacks_in("p", "--focus", pattern), stacks_in("p", "--ignore", pattern)) == (kept, truth - kept)
    cut = seed * 7 + 1
    assert stacks_in("p", "--time", f"..{cut}") + stacks_in("p", "--time", f"{cut}..") == truth


@seeds
def test_merging_adds_up_in_any_order(seed):
    truth = sum((random_profile(name, 3 * seed + i) for i, name in enumerate("abc")), Counter())
    assert stacks_in("a", "b", "c") == stacks_in("c", "a", "b") == truth


@seeds
@pytest.mark.parametrize("form", ["spent", "pprof", "folded", "callgrind"])
def test_an_export_reads_back_the_same(seed, form):
    truth = random_profile("p", seed)
    run(spent(), "export", "p", "--format", form, "-o", "copy")
    assert selves("copy") == selves("p")
    assert form == "callgrind" or stacks_in("copy") == truth


@pytest.mark.parametrize("form", ["pprof", "callgrind"])
def test_a_cut_export_never_gains_weight(form):
    total = sum(random_profile("p", 0).values())
    run(spent(), "export", "p", "--format", form, "-o", "whole")
    whole = Path("whole").read_bytes()
    whole = gzip.decompress(whole) if form == "pprof" else whole
    for size in random.Random(0).sample(range(len(whole)), 25):
        Path("cut").write_bytes(whole[:size])
        done = run(spent(), "report", "cut", status=None)
        assert done.stderr if done.returncode == 1 else report("cut")["total"] <= total
