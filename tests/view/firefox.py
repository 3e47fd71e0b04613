"""Drives headless Firefox through Marionette, its own remote protocol."""
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")

# Only ends a hang.
TIMEOUT = 120

ENTER = "\ue007"

# It picks a free port, and looks up no name, so it reaches nothing but the test's server.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.trr.mode": 5,
               "network.proxy.type": 0, "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False}


class Firefox:
    def __init__(self):
        self._profile = tempfile.TemporaryDirectory(prefix="evlog-firefox-",
                                                    ignore_cleanup_errors=True)
        profile = Path(self._profile.name)
        (profile / "user.js").write_text("".join(
            f"user_pref({json.dumps(key)}, {json.dumps(value)});\n"
            for key, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile],
            env={**os.environ, "HOME": str(profile)}, stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        port, deadline = profile / "MarionetteActivePort", time.monotonic() + TIMEOUT
        while not (port.exists() and port.read_text()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._process.kill()
                raise RuntimeError("Firefox did not start")
            time.sleep(0.05)
        self._socket = socket.create_connection(("127.0.0.1", int(port.read_text())), TIMEOUT)
        self._replies = self._socket.makefile("rb")
        self._receive()
        self.send("WebDriver:NewSession", timeouts={"script": TIMEOUT * 1000})

    def close(self):
        try:
            self.send("Marionette:Quit")
            self._process.wait(TIMEOUT)
        finally:
            self._process.kill()
            self._replies.close()
            self._socket.close()
            self._profile.cleanup()

    def _receive(self):
        size = b""
        while (byte := self._replies.read(1)) not in (b":", b""):
            size += byte
        return json.loads(self._replies.read(int(size)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self._receive()
        if error:
            raise AssertionError(f"{command}: {error['message']}")
        return result.get("value") if isinstance(result, dict) else result

    def open(self, url):
        self.send("WebDriver:Navigate", url="about:blank")
        self.send("WebDriver:Navigate", url=url)

    def evaluate(self, expression):
        """The expression sees the document, but not the variables of its scripts."""
        return self.send("WebDriver:ExecuteScript", script=f"return {expression}", args=[])

    def text(self, selector):
        return " ".join(self.evaluate(
            f"document.querySelector({json.dumps(selector)})?.innerText || ''").split())

    def box(self, selector):
        return self.evaluate("((r) => [r.left, r.top, r.width, r.height])"
                             f"(document.querySelector({json.dumps(selector)})"
                             ".getBoundingClientRect())")

    def _act(self, kind, actions):
        self.send("WebDriver:PerformActions", actions=[{"type": kind, "id": kind,
                                                        "actions": actions}])

    def drag(self, *points):
        """With one point, this is a click."""
        moves = [{"type": "pointerMove", "x": int(x), "y": int(y)} for x, y in points]
        self._act("pointer", [moves[0], {"type": "pointerDown", "button": 0}, *moves[1:],
                              {"type": "pointerUp", "button": 0}])

    def click_on(self, selector):
        left, top, width, height = self.box(selector)
        self.drag((left + width / 2, top + height / 2))

    def press(self, keys):
        self._act("key", [{"type": kind, "value": key}
                          for key in keys for kind in ("keyDown", "keyUp")])
