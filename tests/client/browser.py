"""Drives headless Chromium over its debugging pipe."""

import base64
import fcntl
import json
import os
import select
import subprocess

FLAGS = [
    "--headless",
    "--no-sandbox",  # It cannot have one as root, and it opens only our own pages.
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--hide-scrollbars",
]


class Browser:
    def __init__(self, program, profile):
        (their_input, self._to), (self._from, their_output) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (their_input, their_output)]
        start = ["bash", "-c", 'exec "$@" 3<&{} 4>&{}'.format(*ends), "-"]
        self._process = subprocess.Popen(
            [*start, program, *FLAGS, f"--user-data-dir={profile}"],
            pass_fds=ends,
            stderr=subprocess.DEVNULL,
        )
        for end in (their_input, their_output, *ends):
            os.close(end)
        self._unread, self._session, self.events = b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        size = {"width": 1360, "height": 760, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def _read_until(self, is_wanted):
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._from], [], [], 120)[0], "Chromium is silent"
                more = os.read(self._from, 1 << 20)
                assert more, "Chromium has ended"
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            self.events.append(json.loads(text))
            if is_wanted(self.events[-1]):
                return self.events.pop()

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        os.write(self._to, json.dumps(message).encode() + b"\0")
        reply = self._read_until(lambda message: "id" in message)
        assert "result" in reply, reply
        return reply["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        self._read_until(lambda message: message["method"] == "Page.loadEventFired")

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{nodes}.map((node) => node.textContent)")

    def click(self, selector, across=0.5):
        """With the mouse, so that what is hidden or covered gets no click."""
        node = f"document.querySelector({json.dumps(selector)})"
        self.value(f"{node}.scrollIntoView({{block: 'center'}})")
        box = self.value(f"{node}.getBoundingClientRect().toJSON()")
        at = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        os.close(self._to)  # That ends it.
        self._process.wait(60)
        os.close(self._from)
