"""The descriptors, paths and bytes of recorded calls, and a program's arguments."""
import json
import sys
import unittest

from evlog_test import ROOT
from record_test import PROGRAMS, RecordTest, needs_tool, unsanitized


@needs_tool
@unsanitized
class Fields(RecordTest):
    def ends(self, name):
        return [event.get("fields") for event in self.events("trace.evl")
                if (event["kind"], event["name"]) == ("call-end", name)]

    def groups(self, *options):
        return [(group["key"], group["count"], group["sum"])
                for group in self.summary(*options, "trace.evl")["groups"]]

    def test_each_call_has_its_fields(self):
        self.recorded("fields")
        opens = self.ends("open")
        self.assertEqual((opens[0]["path"], opens[0]["fd"] > 2), ("first", True))
        self.assertEqual(opens[1:], [{"path": "missing"}] * 3)
        self.assertEqual(self.ends("write"), [{"fd": 40, "bytes": 100}] * 3)
        self.assertEqual(self.ends("pread"), [{"fd": 40, "bytes": 30}])
        self.assertEqual(self.ends("read"), [{"fd": 41, "bytes": 0}])
        self.assertEqual(self.ends("rename"), [{"path": "first", "to": "second"}])
        self.assertEqual(self.ends("sendmmsg"), [{"fd": 42, "bytes": 18}])
        self.assertEqual(self.ends("stdio write"), [{"fd": 40, "bytes": 5}])

    def test_questions_and_exports_see_them(self):
        self.recorded("fields")
        self.assertEqual(self.groups("--name", "write", "--by", "fd", "--value", "bytes"),
                         [({"fd": 40}, 3, 300)])
        self.assertEqual([group[:2] for group in
                          self.groups("--name", "open", "--where", "error!=0", "--by", "path")],
                         [({"path": "missing"}, 3)])
        self.assertEqual({event["name"] for event in
                          self.events("--where", "bytes=30", "trace.evl")}, {"pread"})
        self.assertRegex(self.tool("dump", "trace.evl").stdout, r'path="missing"(?s:.*)bytes=100')
        self.assertIn("missing", self.tool("dump", "--format", "csv", "trace.evl").stdout)
        chrome = self.tool("convert", "--format", "chrome", "trace.evl").stdout
        self.assertRegex(chrome, r'"path":"missing"(?s:.*)"bytes":100')

    def test_the_second_decoder_agrees(self):
        self.recorded("fields")
        lines = self.run_program(sys.executable, ROOT / "spec/decode.py", "trace.evl").stdout
        decoded = [json.loads(line) for line in lines.splitlines()]
        self.assertEqual(*[[event.get("fields") for event in events if "call" in event["kind"]]
                           for events in (decoded, self.events("trace.evl"))])

    def test_a_bad_path_fails_as_it_does_alone(self):
        self.recorded("fields", "bad")
        self.assertEqual([fields["path"] for fields in self.ends("rmdir")],
                         ["(null)", "(bad address)", "(bad address)", "xxx"])

    def test_arguments_are_recorded_only_on_request(self):
        def commands(*options):
            self.record(PROGRAMS / "fields", "bad", "it's secret", "", options=options)
            return [event["fields"]["command"].split(" ", 1)[1]
                    for event in self.events("trace.evl") if event["name"] == "arguments"]

        self.assertEqual(commands(), [])
        self.assertNotIn("secret", self.tool("dump", "trace.evl").stdout)
        self.assertEqual(commands("--arguments"), ["bad 'it'\\''s secret' ''"])


if __name__ == "__main__":
    unittest.main()
