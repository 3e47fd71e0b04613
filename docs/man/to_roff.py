#!/usr/bin/env python3
"""Makes a man page of a page of the manual, so that no reference text is kept twice.

It knows the Markdown that the manual uses: headings, paragraphs, flat lists, pipe tables, fenced
code, and code, bold text and links within a line.
"""

from __future__ import annotations

import argparse
import re
import textwrap
from pathlib import Path
from typing import Iterator

FENCE = r" *```.*\n(?:.*\n)*? *```\n"
HEADING = r"#+ .*\n"
TABLE = r"(?:\|.*\n)+"
MARKER = r" *(?:[-*]|\d+\.) +"
CONTINUATION = rf"(?:(?! *```|#+ |\||{MARKER}).*\S.*\n)*"
BLOCK = re.compile(
    rf"(?P<code>{FENCE})|(?P<heading>{HEADING})|(?P<table>{TABLE})|(?P<image>!\[.*\n)"
    rf"|(?P<item>{MARKER}.*\n{CONTINUATION})|(?P<paragraph>.*\S.*\n{CONTINUATION})")
SPAN = re.compile(r"`(?P<code>[^`]+)`|\*\*(?P<bold>.+?)\*\*|(?<![\w*])\*(?P<italic>\w[^*]*)\*"
                  r"|\[(?P<label>[^\]]+)\]\((?P<target>[^)#]*)[^)]*\)")
CALL = re.compile(r"(?m)^(?:static inline |#define )?"
                  r"(?P<declaration>(?:\w[\w ]*[ *])?(?P<name>(?i:evlog_\w*[a-z]))\([^)]*\))")

# With more than this before its last column, a table does not fit a terminal and becomes a list.
TABLE_COLUMNS = 42


def escape(text: str) -> str:
    """Keeps each character as it is typed, so that it can be searched for and copied."""
    glyphs = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti",
              '"': r"\(dq"}
    return "".join(glyphs.get(letter, letter if letter.isascii() else rf"\[u{ord(letter):04X}]")
                   for letter in text)


def as_text(line: str) -> str:
    return r"\&" + line if line.startswith(".") else line


def unfilled(lines: list[str]) -> list[str]:
    return [".EX", *(as_text(escape(line)) for line in lines), ".EE"]


def reference(page: str) -> str:
    name, section = page.rsplit(".", 1)
    return rf"\fB\%{escape(name)}\fR({section})"


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


class Converter:
    def __init__(self, pages: dict[str, str]) -> None:
        self.pages = pages  # the man page that is made of each Markdown file

    def span(self, match: re.Match[str]) -> str:
        if match["code"]:
            return rf"\fB{escape(match['code'])}\fR"
        if match["bold"]:
            return rf"\fB{self.inline(match['bold'])}\fR"
        if match["italic"]:
            return rf"\fI{self.inline(match['italic'])}\fR"
        file = Path(match["target"]).name
        if file not in self.pages:
            return self.inline(match["label"])
        if match["label"].strip("`").endswith(file):
            return reference(self.pages[file])
        return f"{self.inline(match['label'])} (see {reference(self.pages[file])})"

    def inline(self, text: str) -> str:
        text = re.sub(r" *\n *", " ", text.strip())
        roff, done = "", 0
        for match in SPAN.finditer(text):
            roff += escape(text[done:match.start()]) + self.span(match)
            done = match.end()
        return as_text(roff + escape(text[done:]))

    def table(self, text: str) -> Iterator[str]:
        titles, _, *rows = map(cells, text.splitlines())
        widths = [max(len(cell.replace("`", "")) for cell in column)
                  for column in zip(titles, *rows)]
        if len(titles) > 2 and sum(width + 3 for width in widths[:-1]) <= TABLE_COLUMNS:
            formats = "l " * (len(titles) - 1) + "lx."
            yield from (".PP", ".TS", formats, "\t".join(map(self.inline, titles)), "_")
            for *firsts, last in rows:
                yield "\t".join([*(r"\&" + self.inline(cell) for cell in firsts), "T{"])
                yield from (r"\&" + self.inline(last), "T}")
            yield ".TE"
            return
        for tag, *rest in rows:
            yield from (".TP", r"\&" + self.inline(tag))
            for title, cell in zip(titles[1:], rest):
                if cell:
                    yield self.inline(f"{title}: {cell}" if len(rest) > 1 else cell)
                    yield ".br"

    def block(self, kind: str | None, text: str) -> Iterator[str]:
        if kind == "code":
            yield from (".PP", ".RS 4", *unfilled(text.splitlines()[1:-1]), ".RE")
        elif kind == "heading":
            marks, title = text.split(" ", 1)
            if marks == "##":
                yield ".SH " + self.inline(title if "`" in title else title.upper())
            elif marks != "#":
                yield ".SS " + self.inline(title)
        elif kind == "table":
            yield from self.table(text)
        elif kind == "item":
            marker, body = text.split(None, 1)
            yield f".IP {marker} 4" if marker[0].isdigit() else r".IP \(bu 2"
            yield self.inline(body)
        elif kind == "paragraph":
            yield from (".PP", self.inline(text))


def calls(header: Path) -> dict[str, str]:
    """The declaration of each public function, and of each macro that stands for no function."""
    found: dict[str, str] = {}
    for match in CALL.finditer(header.read_text(encoding="utf-8")):
        found.setdefault(match["name"], " ".join(match["declaration"].split()) + ";")
    return found


def names(headers: list[Path]) -> list[str]:
    return [name for header in headers for name in calls(header)]


def synopsis(headers: list[Path]) -> list[str]:
    lines = []
    for header in headers:
        lines += ["", f"#include <{str(header).rsplit('include/', 1)[1]}>", ""]
        for declaration in calls(header).values():
            lines += textwrap.wrap(declaration, subsequent_indent="    ")
    return lines[1:]


def render(options: argparse.Namespace) -> Iterator[str]:
    name, section = options.output.name.rsplit(".", 1)
    pages = dict(page.split("=") for page in options.pages)
    converter = Converter(pages)
    blocks = [(match.lastgroup, match[0])
              for match in BLOCK.finditer(options.input.read_text(encoding="utf-8"))]

    yield from ("'\\\" t", ".nr HY 0", f'.TH {name.upper()} {section} "" "evlog {options.version}"')
    # A terminal has no pages, but tbl would still warn of a row that crosses the end of one.
    yield from (".if n .pl 20000v", ".nh", ".ad l", ".SH NAME")
    yield rf"{', '.join([name, *names(options.headers)])} \- {options.summary}"
    if options.headers:
        yield from (".SH SYNOPSIS", *unfilled(synopsis(options.headers)))
    elif section == "1":
        usage = next(block for block in blocks if block[0] == "code")
        blocks.remove(usage)
        yield from (".SH SYNOPSIS", *unfilled(usage[1].splitlines()[1:-1]))
    yield ".SH DESCRIPTION"
    for kind, text in blocks:
        yield from converter.block(kind, text)
    yield ".SH SEE ALSO"
    yield ", ".join(reference(page) for page in pages.values() if page != options.output.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    listing = jobs.add_parser("calls", help="list the calls that headers declare")
    listing.add_argument("headers", nargs="*", type=Path)
    page = jobs.add_parser("page", help="make a page")
    page.add_argument("input", type=Path)
    page.add_argument("output", type=Path, help="NAME.SECTION")
    page.add_argument("--version", required=True)
    page.add_argument("--summary", required=True, help="what follows the name")
    page.add_argument("--pages", nargs="+", required=True, metavar="FILE.md=NAME.SECTION")
    page.add_argument("--headers", nargs="*", type=Path, default=[], help="for the synopsis")
    options = parser.parse_args()
    if options.job == "calls":
        print(*names(options.headers))
    else:
        options.output.write_text("\n".join(render(options)) + "\n", encoding="ascii")


if __name__ == "__main__":
    main()
