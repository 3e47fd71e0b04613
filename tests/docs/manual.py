"""The pages of the manual, and their parts."""

import re

from evlog_test import ROOT, tool_path

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("spec/**/*.md")])
INCLUDE = ROOT / "libevlog/include"
TOOLS = [name for name in ("dump", "summary", "view", "convert", "record", "ctl")
         if tool_path(name).exists()]
FENCE = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", read(page))


def blocks(*languages):
    """The place and the text of each code block in those languages."""
    for page in PAGES:
        text = read(page)
        for match in FENCE.finditer(text):
            if match[1] in languages:
                line = text.count("\n", 0, match.start()) + 1
                yield f"{page.relative_to(ROOT)}:{line}", match[2]
