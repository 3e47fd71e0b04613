"""What every tool shares through the reader: its limits, its remarks and its search of texts."""
import random
import resource
import unittest

from evlog_test import SANITIZED, Exact, ToolTest
from exact_trace import words


class Reading(ToolTest):
    def test_what_evlog_could_not_see_is_never_passed_over(self):
        trace = Exact()
        trace.thread().emit(1, "m").row(2, "mark", "a child is static", words(64 | 4)).emit(3, "m")
        path = self.write(trace)
        self.tool("convert", "--name", "m", path, "-o", "cut.evl", status=3)
        for command in [("dump", path), ("dump", "--name", "m", "--thread", "main", path),
                        ("summary", path), ("summary", "--format", "html", path),
                        ("convert", path, "-o", "sealed.evl"), ("dump", "cut.evl"),
                        *[("convert", "--format", name, path) for name in ("chrome", "otlp")]]:
            with self.subTest(command):
                result = self.tool(*command, status=3)
                self.assertIn("a child is static", result.stderr + result.stdout)

    def test_more_inputs_than_descriptors(self):
        paths = []
        for pid in range(1, 201):
            trace = Exact(pid=pid)
            trace.thread().counter(pid, "pid", pid).new_block().counter(1000 + pid, "pid", pid)
            paths.append(self.write(trace, f"{pid}.evl").name)
        limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))}
        self.tool("convert", *paths, "-o", "all.evl", **limit)
        for inputs in paths, ["all.evl"]:
            self.assertEqual([event["value"] for event in self.events(*inputs, **limit)],
                             [*range(1, 201)] * 2)

    def test_more_crashes_than_descriptors(self):
        paths = [self.play([("counter", "n", number), ("kill",)], f"{number}.evl")
                 for number in range(30)]
        limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))}
        self.assertEqual([event["value"] for event in self.events(*paths, **limit)], [*range(30)])

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_tasks_that_never_end_take_bounded_memory(self):
        trace = Exact()
        thread = trace.thread()
        for task in range(600_000):
            thread.task(task, "begin", "job", task)
        self.assertLess(self.peak_memory("convert", "--format", "otlp", self.write(trace)),
                        180 << 20)

    def test_a_search_finds_what_the_texts_hold(self):
        """A word may lie in a format, in an argument, or across any of their edges."""
        chance = random.Random(1)

        def letters(most):
            return "".join(chance.choices("ab1 -", k=chance.randint(0, most)))

        conversions = {"%s": lambda: [letters(20).encode()], "%3s": lambda: [letters(2).encode()],
                       "%d": lambda: [chance.choice([1, -11, 111])], "%x": lambda: [0xab1],
                       "%c": lambda: [ord("a")], "%%": list}
        formats = [[(chance.choice([*conversions, "%s", "%s"]), letters(3) + chance.choice("_ a"))
                    for _ in range(chance.randint(0, 3))] for _ in range(60)]
        formats = [(letters(4), parts) for parts in formats]
        trace = Exact()
        thread = trace.thread()
        for time in range(1500):
            head, parts = chance.choice(formats)
            thread.printf(time, head + "".join(map("".join, parts)),
                          *[value for part, _ in parts for value in conversions[part]()])
        path = self.write(trace)
        texts = [event["text"] for event in self.events(path)]
        for _ in range(60):
            text = chance.choice([text for text in texts if len(text) > 8])
            start = chance.randrange(len(text) - 4)
            word = text[start:start + chance.randint(1, 7)]
            with self.subTest(word):
                found = self.events("--where", f'text="*{word}*"', path)
                self.assertEqual([event["text"] for event in found],
                                 [text for text in texts if word in text])


if __name__ == "__main__":
    unittest.main()
