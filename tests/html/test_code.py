"""The page shows the stacks of a recorded program."""
import unittest

from evlog_test import BUILD, SANITIZED, tool_path
from page_test import PageTest, main


@unittest.skipUnless(tool_path("record").exists(), "evlog-record is not built")
@unittest.skipIf(SANITIZED, "a sanitized library does not load into a plain program")
class Stacks(PageTest):
    def setUp(self):
        super().setUp()
        self.tool("record", "--", BUILD / "tests/record/culprits", "loop", "memory", "lock")
        self.show("trace.evl")

    def width(self, text):
        return self.browser.box(".frame", text)[2] / self.browser.box(".flame")[2]

    def test_flame_graphs_of_functions(self):
        self.tab("Flame graph")
        self.assertGreater(self.width("list_everything"), 0.5)
        self.browser.click_on("#section .joined button", "Live at the peak")
        self.assertAlmostEqual(self.width("hoard"), 4 / 4.6, places=2)
        self.browser.click_on("#section .joined button", "Lock waits")
        self.assertAlmostEqual(self.width("deposit"), 1, places=2)

    def test_the_card_of_a_wait_has_its_stack(self):
        self.tab("Locks")
        self.browser.click_on("tbody tr")
        self.assertRegex(self.selection(), r"Stack deposit\s+teller")

    def test_every_table_can_be_visited(self):
        text = self.visit_everything()
        for words in "hoard via xmalloc", "audit <", "list_everything <":
            self.assertIn(words, text)


if __name__ == "__main__":
    main()
