"""Drives headless Chromium through its DevTools pipe, with the input events that a user makes."""
import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--remote-debugging-pipe"]

# Only ends a hang.
TIMEOUT = 120

SHIFT = 8
KEY_CODES = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    """One tab. `problems` gathers its errors, refusals by the page's policy, and dialogs."""

    def __init__(self):
        self._profile = tempfile.TemporaryDirectory(prefix="evlog-browser-",
                                                    ignore_cleanup_errors=True)
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (commands, replies)]
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen(
            [CHROMIUM, *FLAGS, *sandbox, f"--user-data-dir={self._profile.name}", "about:blank"],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            close_fds=False, preexec_fn=lambda: (os.dup2(ends[0], 3), os.dup2(ends[1], 4)))
        for end in (commands, replies, *ends):
            os.close(end)
        self._unread, self._last_id, self._session, self._loaded = b"", 0, None, False
        self.problems, self.requests = [], []

        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target,
                                  flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 800)

    def close(self):
        # The end of its commands makes it quit.
        os.close(self._commands)
        try:
            self._process.wait(TIMEOUT)
        finally:
            self._process.kill()
            os.close(self._replies)
            self._profile.cleanup()

    def _receive(self):
        while b"\0" not in self._unread:
            ready = select.select([self._replies], [], [], TIMEOUT)[0]
            more = ready and os.read(self._replies, 1 << 20)
            if not more:
                raise RuntimeError("Chromium has ended or does not answer")
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        if method == "Runtime.exceptionThrown" or (
                method == "Log.entryAdded" and details["entry"]["level"] == "error"):
            self.problems.append(json.dumps(details))
        elif method == "Page.javascriptDialogOpening":
            raise AssertionError(f"the page opened a dialog: {details}")
        elif method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif method == "Page.loadEventFired":
            self._loaded = True
        return message

    def send(self, method, **parameters):
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": parameters}
        if self._session:
            message["sessionId"] = self._session
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def evaluate(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise AssertionError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def settle(self):
        """Returns once the page has drawn what it had to."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => "
                      "requestAnimationFrame(done)))")

    def wait_for(self, condition):
        """Returns once an expression is true in the page, and the page has drawn."""
        self.evaluate(f"new Promise((done) => (function check() {{ "
                      f"({condition}) ? done() : setTimeout(check, 5); }})())")
        self.settle()

    def open(self, page):
        """`page` is a path or a URL. It is loaded anew, even if only its fragment differs."""
        self._load("about:blank")
        self._load(page if isinstance(page, str) else page.as_uri())

    def _load(self, url):
        self.problems, self.requests, self._loaded = [], [], False
        self.send("Page.navigate", url=url)
        while not self._loaded:
            self._receive()
        self.settle()

    def resize(self, width, height, scale=1):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def prefer(self, scheme):
        """`scheme` is "light" or "dark"."""
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".filter((e) => e.checkVisibility()).map((e) => e.textContent)")

    def text(self, selector):
        """What the first such element shows, with single spaces; nothing if it is hidden."""
        shown = self.evaluate(f"((e) => e?.checkVisibility() ? e.innerText : '')"
                              f"(document.querySelector({json.dumps(selector)}))")
        return " ".join(shown.split())

    def box(self, selector, text=""):
        """The left, top, width and height of the first such element that holds the text."""
        return self.evaluate(
            f"((e) => (e.scrollIntoView({{block: 'nearest', inline: 'nearest'}}), "
            f"((r) => [r.left, r.top, r.width, r.height])(e.getBoundingClientRect())))"
            f"([...document.querySelectorAll({json.dumps(selector)})]"
            f".find((e) => e.textContent.includes({json.dumps(text)})))")

    def _mouse(self, kind, point, **more):
        self.send("Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], **more)

    def hover(self, point):
        self._mouse("mouseMoved", point)
        self.settle()

    def click(self, point, times=1):
        self._mouse("mouseMoved", point)
        for count in range(1, times + 1):
            self._mouse("mousePressed", point, button="left", buttons=1, clickCount=count)
            self._mouse("mouseReleased", point, button="left", clickCount=count)
        self.settle()

    def click_on(self, selector, text="", times=1):
        left, top, width, height = self.box(selector, text)
        self.click((left + width / 2, top + height / 2), times)

    def drag(self, start, end, modifiers=0):
        held = {"button": "left", "modifiers": modifiers}
        self._mouse("mouseMoved", start)
        self._mouse("mousePressed", start, buttons=1, clickCount=1, **held)
        self._mouse("mouseMoved", end, buttons=1, **held)
        self._mouse("mouseReleased", end, clickCount=1, **held)
        self.settle()

    def wheel(self, point, down, modifiers=0):
        self._mouse("mouseMoved", point)
        self._mouse("mouseWheel", point, deltaX=0, deltaY=down, modifiers=modifiers)
        self.settle()

    def press(self, *keys, modifiers=0):
        """Each key is a character or a name such as "Enter"."""
        for key in keys:
            both = {"key": key, "modifiers": modifiers,
                    "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **both)
            self.send("Input.dispatchKeyEvent", type="keyUp", **both)
        self.settle()
