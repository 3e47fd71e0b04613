#!/usr/bin/env python3
"""check_layers.py ROOT STAMP DEPFILE: fails the build if a folder includes what it may not."""
import re
import sys
from pathlib import Path

SHARED = {"base", "format", "tracefile"}

# The folders whose private headers each folder may include, beside its own. The public headers are
# open to all. A tool that is not listed has TOOL.
TOOL = SHARED | {"common", "report", "symbols", "zoom"}
ALLOWED: dict[str, set[str]] = {
    "libevlog/include": set(),
    "libevlog/base": set(),
    "libevlog/format": {"base"},
    "libevlog/tracefile": {"base", "format"},
    "libevlog/unwind": {"base"},
    "libevlog/writer": SHARED | {"collector", "unwind"},
    "tools/record": TOOL | {"collector"},
    "tools/view": TOOL | {"summary"},
}


def trespasses(root: Path, source: Path) -> list[str]:
    top, layer = source.relative_to(root).parts[:2]
    allowed = ALLOWED.get(f"{top}/{layer}", TOOL if top == "tools" else SHARED) | {layer}
    return [f"{source}:{number}: {top}/{layer} may not include the headers of {found[1]}"
            for number, line in enumerate(source.read_text("utf-8").splitlines(), 1)
            if (found := re.match(r'\s*#\s*include "([^/"]+)/', line)) and found[1] not in allowed]


def main() -> None:
    root, stamp, depfile = map(Path, sys.argv[1:])
    sources = [path for top in ("libevlog", "tools") for path in (root / top).glob("*/**/*.[ch]")]
    problems = [problem for source in sources for problem in trespasses(root, source)]
    if problems:
        sys.exit("\n".join(problems))
    # A folder changes when a file is added to it.
    inputs = sorted({*sources, *(source.parent for source in sources)})
    escaped = [str(path).replace(" ", "\\ ") for path in inputs]
    depfile.write_text(f"{stamp}: {' '.join(escaped)}\n", "utf-8")
    stamp.touch()


main()
