"""Eventlogs that are cut off, damaged or past a limit."""
import struct
import unittest

from eventlog import FINISHED, EventlogTest, Log


def small_log():
    log = Log()
    log.types = {number: log.types[number] for number in (1, 2, 18, 19)}
    log.block(0).run(10, 7).user(20, "a").user(50, "d").stop(60, 7, FINISHED)
    log.block(1).run(15, 8).user(30, "b").user(40, "c")
    return log


class Faults(EventlogTest):
    def texts(self, data):
        events = self.named(self.save(data), "user message", status=3)
        return "".join(event["fields"]["text"] for event in events)

    def test_a_cut_at_any_byte_gives_the_whole_events_before_it(self):
        log = small_log()
        data = log.encode()
        ends = {text: data.index(b"\0\1" + text.encode(), len(log.header())) + 3 for text in "abcd"}
        for size in range(4, len(data)):
            with self.subTest(size=size):
                if size < len(log.header()):
                    self.assertIn("cut off inside its header",
                                  self.tool("dump", self.save(data[:size]), status=1).stderr)
                else:
                    self.assertEqual(self.texts(data[:size]),
                                     "".join(text for text in "abcd" if ends[text] <= size))

    def test_a_cut_log_says_so_also_once_converted(self):
        path = self.save(small_log().encode()[:-5])
        self.assertIn("cut off", self.tool("dump", path, status=3).stderr)
        self.assertEqual(self.summary(path, status=3)["status"], "truncated")
        self.assert_converts(path, status=3)

    def test_no_duration_spans_a_visit_to_a_capability_whose_blocks_are_missing(self):
        log = Log()
        (log.block(0).run(10, 7).user(20, "START work").stop(30, 7).migrate(40, 7, 1)
         .run(100, 7).user(110, "STOP work").user(120, "START work").user(125, "STOP work"))
        log.block(1).run(50, 7).user(60, "STOP work").user(70, "START work").stop(80, 7)
        self.assertEqual(self.phases(self.save(log))["work"]["max_ns"], 40)
        cut = log.header() + log.blocks[0].encode()
        self.assertEqual(self.phases(self.save(cut), status=3)["work"]["max_ns"], 5)

    def test_phases_stop_where_their_capabilitys_records_do(self):
        log = Log()
        log.block(1).run(10, 7).user(20, "START work").user(30, "last")
        log.block(0).create(5000, 8)
        path = self.save(log.encode()[:-2])
        phases = self.phases(path, status=3)
        self.assertEqual([(phases[name]["total_ns"], phases[name]["unclosed"])
                          for name in ("work", "mutator")], [(10, 1), (20, 1)])
        threads = {row["name"]: row for row in self.summary(path, status=3)["threads"]}
        self.assertEqual(threads["cap 1"]["elapsed_ns"], 20)
        self.assert_converts(path, status=3)

    def test_an_undeclared_type_costs_the_rest_of_its_block(self):
        log = small_log()
        log.blocks[0].records[2] = (50, struct.pack(">HQ", 77, 50))
        log.block(0).run(70, 9).user(80, "e")
        self.assertEqual(self.texts(log), "abce")
        self.assertIn("damaged at byte", self.tool("dump", self.save(log), status=3).stderr)
        lost = [event for event in self.events(self.save(log), status=3) if event["kind"] == "lost"]
        self.assertEqual([(event["time_ns"], event["thread"]) for event in lost],
                         [(20, "thread 7"), (20, "cap 0")])
        self.assert_converts(self.save(log), status=3)

    def test_a_record_that_overruns_its_block(self):
        log = small_log()
        log.blocks[0].records[2] = (50, struct.pack(">HQH", 19, 50, 40))
        self.assertEqual(self.texts(log), "abc")

    def test_bytes_after_the_end(self):
        self.assertEqual(self.texts(small_log().encode() * 2), "abcd")

    def test_an_event_far_out_of_order_is_reported(self):
        log = Log()
        block = log.block(0)
        for time in [*range(100, 200), 50]:
            block.user(time, "x")
        self.assertIn("out of order", self.tool("dump", self.save(log), status=3).stderr)

    def test_a_damaged_header_is_refused(self):
        data = small_log().encode().replace(b"ete\0", b"xxx\0", 1)
        self.assertIn("damaged header", self.tool("dump", self.save(data), status=1).stderr)

    def test_too_many_capabilities_are_refused(self):
        log = Log()
        log.block(1024).user(1, "x")
        self.assertIn("1,024 capabilities", self.tool("dump", self.save(log), status=1).stderr)

    def test_a_log_with_no_events_is_complete(self):
        self.assertEqual(self.events(self.save(Log())), [])


if __name__ == "__main__":
    unittest.main()
