"""Holds the manual against itself, the headers and the tools, and the man pages against it."""

import json
import re
import shutil
import unittest

from evlog_test import BUILD, ROOT, ToolTest
from manual import INCLUDE, PAGES, README, TOOLS, prose, read

MAN = BUILD / "docs/man"
# The page that describes each header.
HEADERS = {"evlog.h": "api.md", "evlog/mutex.h": "api.md", "evlog/reader.h": "reader.md",
           "evlog/summary.h": "figures.md"}


def links(page):
    return re.findall(r"\]\(([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", prose(page))}


def public_names(text):
    return {name for name in re.findall(r"\b(?:evlog|EVLOG)_\w+", text) if name[-1] != "_"}


def introspect(what):
    return json.loads(read(BUILD / f"meson-info/intro-{what}.json"))


class ManualTest(ToolTest):
    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in links(page):
                if "://" in path:
                    continue
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = (page.parent / path).resolve() if path else page
                    self.assertTrue(target.is_relative_to(ROOT) and target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_readme_lists_every_page(self):
        listed = {ROOT / path for path, _ in links(README)}
        self.assertEqual(set(ROOT.glob("docs/*.md")) - listed, set())

    def test_each_tool_has_the_options_of_its_page(self):
        filters = prose(ROOT / "docs/filters.md")
        for tool in TOOLS:
            with self.subTest(tool):
                text = prose(ROOT / f"docs/{tool}.md")
                tags = re.findall(r"(?m)^\| `-.*? \| ", text + filters * ("filters.md" in text))
                offered = re.findall(r"(?m)^  (?:-., |    )(--[a-z-]+)",
                                     self.tool(tool, "--help").stdout)
                self.assertEqual(set(re.findall(r"`(--[a-z-]+)", "".join(tags))), set(offered))

    def test_each_call_is_described(self):
        for header, page in HEADERS.items():
            with self.subTest(header):
                calls = self.run_program(ROOT / "docs/man/to_roff.py", "calls", INCLUDE / header)
                names = set(calls.stdout.split())
                self.assertGreater(len(names), 5)
                self.assertEqual(names - public_names(read(ROOT / "docs" / page)), set())

    def test_each_name_exists(self):
        sources = [*ROOT.glob("libevlog/**/*.[ch]"), *ROOT.glob("tools/**/*.[ch]")]
        known = public_names("".join(map(read, sources)))
        for page in PAGES:
            with self.subTest(page.name):
                self.assertEqual(public_names(read(page)) - known, set())

    def test_one_version(self):
        version = introspect("projectinfo")["version"]
        self.assertIn(f'#define EVLOG_VERSION "{version}"', read(INCLUDE / "evlog.h"))
        self.assertIn(f"\n## {version}\n", read(ROOT / "CHANGELOG.md"))
        for tool in TOOLS:
            self.assertIn(version, self.tool(tool, "--version").stdout)


@unittest.skipUnless(shutil.which("groff"), "needs groff")
class ManPageTest(ToolTest):
    def test_pages_render_cleanly_and_lose_no_word(self):
        targets = [target for target in introspect("targets")
                   if target["defined_in"].endswith("docs/man/meson.build")]
        self.assertGreater(len(targets), 5)
        for target in targets:
            with self.subTest(target["name"]):
                done = self.run_program("groff", "-t", "-man", "-Tutf8", "-P-cbou", "-ww",
                                        MAN / target["name"])
                self.assertEqual(done.stderr, "")
                # A page drops its title, pictures, fences, link targets and tables' headings.
                source = re.sub(r"(?m)\A# .*|^!\[.*|```.*|\[[^]]*\.md`?\]|(?<=\])\([^)]*\)"
                                r"|^\|.*\n\| *:?--.*", "",
                                read(ROOT / target["target_sources"][0]["sources"][0]))
                words = [set(re.findall(r"\w+", text.lower())) for text in (source, done.stdout)]
                self.assertEqual(words[0] - words[1], set())


if __name__ == "__main__":
    unittest.main()
