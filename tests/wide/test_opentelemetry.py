"""OpenTelemetry's schema and a real collector take the OTLP export. `./dev wide` installs both."""
import fcntl
import json
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
import threading
import unittest

from evlog_test import BUILD, ROOT, TIMEOUT, ToolTest

sys.path.append(str(ROOT / "tests" / "tools"))
import samples  # noqa: E402
from test_convert_otlp import every_type, huge_fields, long_task  # noqa: E402

PROGRAMS = BUILD / "wide" / "consumers" / "bin"
SPANS = 9000

# Parses each line by the schema, and prints it again. OTLP's JSON has ids in hex, where
# protobuf's own has base64.
ROUND_TRIP = """
import base64, json, sys
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

def with_ids(members, change):
    return {key: change(value) if key.endswith("Id") else value for key, value in members.items()}

for line in sys.stdin:
    request = json.loads(line, object_hook=lambda members: with_ids(
        members, lambda text: base64.b64encode(bytes.fromhex(text)).decode()))
    message = json_format.ParseDict(request, ExportTraceServiceRequest())
    print(json.dumps(json.loads(
        json_format.MessageToJson(message, use_integers_for_enums=True),
        object_hook=lambda members: with_ids(members, lambda text: base64.b64decode(text).hex()))))
"""


@unittest.skipUnless(PROGRAMS.exists(), "OpenTelemetry's schema is not installed")
class Schema(ToolTest):
    def test_it_reads_the_export_and_writes_the_same(self):
        traces = [samples.every_kind(), samples.hostile(), samples.random_trace(1, flaws=True),
                  every_type(), long_task(), huge_fields()]
        paths = [self.write(trace, f"{index}.evl") for index, trace in enumerate(traces)]
        text = self.tool("convert", "--format", "otlp", "--batch", 500, *paths, status=3).stdout
        again = self.run_program(PROGRAMS / "python", "-I", "-c", ROUND_TRIP,
                                 input=text.encode()).stdout
        self.assertGreater(len(text.splitlines()), 1)
        self.assertEqual(*([json.loads(line) for line in lines.splitlines()]
                           for lines in (text, again)))


@unittest.skipUnless((PROGRAMS / "otel-tui").exists(), "no collector is installed")
class Collector(ToolTest):
    """otel-tui embeds the collector. It gets a network of its own, so its fixed ports are free."""

    def setUp(self):
        super().setUp()
        if self.run_program("unshare", "-rn", "true", status=None).returncode:
            self.skipTest("the system gives no private network")
        trace = self.play([("repeat", SPANS, [("begin", "request"), ("end", "request")])])
        self.tool("convert", trace, "-o", "spans.otlp.json")
        self.assertGreater((self.folder / "spans.otlp.json").stat().st_size, 2 << 20)

        (self.folder / "watched.json").touch()
        keyboard, screen = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.collector = self.start(
            "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
            PROGRAMS / "otel-tui", "--host", "127.0.0.1", "--from-json-file", "watched.json",
            stdin=screen, stdout=screen, stderr=screen, env={"TERM": "xterm"},
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(screen)
        self.await_text(keyboard, b"Traces")
        # Its page of traces crashes if spans arrive while it is drawn, so turn to the next.
        os.write(keyboard, b"\t")
        self.await_text(keyboard, b"metric name")
        threading.Thread(target=self.discard, args=[keyboard], daemon=True).start()
        self.wait_until(lambda: self.shell("curl -s localhost:4318", status=None).returncode == 0)

    def await_text(self, keyboard, text):
        shown = b""
        while text not in shown:
            self.assertTrue(select.select([keyboard], [], [], TIMEOUT)[0], f"no {text} is shown")
            shown += os.read(keyboard, 1 << 16)

    @staticmethod
    def discard(keyboard):
        try:
            while os.read(keyboard, 1 << 16):
                pass
        except OSError:
            pass

    def shell(self, command, **options):
        self.assertIsNone(self.collector.poll(), "the collector has stopped")
        return self.run_program("nsenter", "-t", self.collector.pid, "-U", "-n",
                                "--preserve-credentials", "sh", "-c", command,
                                env={"no_proxy": "*"}, stdin=subprocess.DEVNULL, **options)

    def accepted(self):
        metrics = self.shell("curl -sS localhost:8888/metrics").stdout
        return sum(map(float, re.findall(r"(?m)^otelcol_receiver_accepted_spans\S* (\S+)",
                                         metrics)))

    def test_by_file(self):
        shutil.move(self.folder / "spans.otlp.json", self.folder / "watched.json")
        self.wait_until(lambda: self.accepted() >= SPANS)
        self.assertEqual(self.accepted(), SPANS)

    def test_by_the_manuals_http_command(self):
        command, = re.findall(r"(?m)^\$ (split .*)", (ROOT / "docs" / "convert.md").read_text())
        self.shell(command)
        self.assertEqual(self.accepted(), SPANS)


if __name__ == "__main__":
    unittest.main()
