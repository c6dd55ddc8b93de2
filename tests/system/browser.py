"""Drives Chromium through its DevTools pipe, with real keys and touches."""
import base64
import contextlib
import json
import os
import select
import signal
import subprocess

from conftest import PATIENCE_S, wait_for

KEY_CODES = {"Enter": 13, "ArrowLeft": 37, "ArrowRight": 39}


class Browser:
    def __init__(self, program, profile):
        orders, self.orders = os.pipe()
        self.answers, answers = os.pipe()
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 3<&{orders} 4>&{answers}', "bash", program, "--headless",
             "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", "--remote-debugging-pipe",
             *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={profile}"],
            pass_fds=(orders, answers), stderr=subprocess.DEVNULL, start_new_session=True)
        os.close(orders)
        os.close(answers)
        self.unread, self.number, self.session, self.errors = b"", 0, {}, []
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **page, flatten=True)
        self.call("Runtime.enable")

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.orders)
        os.close(self.answers)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], PATIENCE_S)[0], "the browser is silent"
            more = os.read(self.answers, 1 << 20)
            assert more, "the browser has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.number += 1
        order = {"id": self.number, "method": method, "params": params, **self.session}
        with open(self.orders, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(order).encode() + b"\0")
        while (message := self.receive()).get("id") != self.number:
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message["params"])
        return message["result"]

    def ask(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, url, width=1200):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900,
                  deviceScaleFactor=1, mobile=False)
        self.call("Page.navigate", url=url)
        wait_for(lambda: self.ask("document.readyState + location.href").startswith(
            "complete" + url), "the page")

    def texts(self, selector):
        return self.ask(f"[...document.querySelectorAll('{selector}')].map(n => n.textContent)")

    def press(self, key, shift=False):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=8 * shift,
                      windowsVirtualKeyCode=KEY_CODES[key], text="\r" * (key == "Enter"))

    def touch(self, x, y):
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot",
                                          captureBeyondViewport=True)["data"])
