"""What the tests of evlog-view share."""
import http.client
import json
import signal
import sys
import unittest
from urllib.parse import urlencode, urlsplit

from evlog_test import TIMEOUT, tool_path

SKIPPED = 77


def busy_steps(count):
    """For play(): two threads with more events than a tile holds, and one needle among them."""
    def burst(repeats):
        return ("repeat", repeats, [("begin", "outer"), ("begin_with", "inner", "hay"),
                                    ("end", "inner"), ("emit", "tick", "straw"), ("end", "outer")])

    return [("thread", [("thread_name", "other"), burst(count)]), ("thread_name", "main"),
            ("begin", "all"), burst(count // 2), ("begin", "outer"), ("emit", "tick", "a Needle"),
            ("end", "outer"), burst(count // 2), ("end", "all")]


class Served:
    """Goes with a ToolTest. The server must end well when its test does."""

    def serve(self, *arguments, **options):
        self.server = self.start(tool_path("view"), "--no-browser", *arguments, **options)
        self.url = self.server.stdout.readline().decode().strip()
        self.assertRegex(self.url, r"^http://127\.0\.0\.1:\d+/[0-9a-f]{32}/$")
        self.addCleanup(self._stop, self.server)
        return self.url

    def _stop(self, server):
        server.send_signal(signal.SIGINT)
        _, stderr = server.communicate(timeout=TIMEOUT)
        self.assertEqual(server.returncode, 0, stderr)

    def request(self, path, method="GET", **headers):
        """The status and the text. A path that does not start with / lies under the secret."""
        url = urlsplit(self.url)
        connection = http.client.HTTPConnection(url.netloc, timeout=TIMEOUT)
        try:
            connection.request(method, path if path[:1] == "/" else url.path + path, None, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def ask(self, path, **parameters):
        """The last line of an answer."""
        status, text = self.request(f"{path}?{urlencode(parameters)}")
        self.assertEqual(status, 200, text)
        return json.loads(text.splitlines()[-1])

    def indexed(self):
        self.wait_until(lambda: self.ask("overview")["is_done"])
        return self.ask("overview")


def main(browser=True):
    if not tool_path("view").exists() or not browser:
        print("evlog-view is not built" if browser else "the browser is not installed")
        sys.exit(SKIPPED)
    unittest.main()
