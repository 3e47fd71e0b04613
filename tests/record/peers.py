"""Reads the answers of heaptrack and of folded stacks, to hold the summary's sites against them."""
import re
from collections import Counter

# The key of each of heaptrack's costs in a site.
COSTS = {"allocations": "allocations", "temporary": "temporary", "leaked": "leaked_bytes",
         "peak": "peak_bytes"}


def folded(text):
    """The weight of each stack, which is a tuple of functions from the outermost."""
    weights = Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        names = (re.sub(r" \(.*\)$", "", name) for name in stack.split(";") if name)
        weights[tuple(names)] += int(weight)
    return weights


def heaptrack_stacks(test, cost):
    """Of the file that `heaptrack -o heap` has left in the test's folder."""
    [path] = test.folder.glob("heap.*")
    test.run_program("heaptrack_print", "-f", path, "-p0", "-a0", "-T0", "--disable-builtin-"
                     "suppressions", "--flamegraph-cost-type", cost, "-F", "stacks")
    return folded((test.folder / "stacks").read_text())


def weight_under(stacks, function):
    return sum(weight for stack, weight in stacks.items() if function in stack)


def sum_under(sites, function, key):
    return sum(site[key] for site in sites if function in site["stack"])
