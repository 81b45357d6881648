"""Headless Chromium, driven through chromedriver on loopback."""
import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess

from support.runner import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1400,900"]
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


class Browser:
    def __init__(self, port, profile):
        self.port, self.path = port, "/session"
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
                  "goog:loggingPrefs": {"browser": "ALL"}}
        self.path += "/" + self.call("POST", "", capabilities={"alwaysMatch": wanted})["sessionId"]

    def call(self, method, path, **body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, self.path + path, json.dumps(body) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def open(self, url):
        self.call("POST", "/url", url=url)

    def run(self, script):
        """Returns what the script does, once the page has been painted."""
        self.call("POST", "/execute/async", args=[],
                  script="requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        return self.call("POST", "/execute/sync", script=script, args=[])

    def find(self, selector, containing=""):
        for found in self.call("POST", "/elements", using="css selector", value=selector):
            if containing in self.call("GET", f"/element/{found[ELEMENT]}/text"):
                return f"/element/{found[ELEMENT]}"
        raise AssertionError(f"no {selector} holds {containing!r}")

    def text(self, selector):
        return self.call("GET", self.find(selector) + "/text")

    def click(self, selector, containing=""):
        self.call("POST", self.find(selector, containing) + "/click")

    def click_at(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)}, {"type": "pointerDown", "button": 0},
                 {"type": "pointerUp", "button": 0}]
        self.call("POST", "/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, selector, text):
        self.call("POST", self.find(selector) + "/clear")
        self.call("POST", self.find(selector) + "/value", text=text)

    def errors(self):
        log = self.call("POST", "/se/log", type="browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

    def screenshot(self):
        self.run("")
        return base64.b64decode(self.call("GET", "/screenshot"))


@contextlib.contextmanager
def browsing(directory):
    log = directory / "chromedriver.log"
    with open(log, "w") as output:
        driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=output, stderr=output)
    try:
        started = wait_until(lambda: re.search(r"successfully on port (\d+)\.", log.read_text()), "chromedriver")
        browser = Browser(int(started[1]), directory / "profile")
        try:
            yield browser
        finally:
            browser.call("DELETE", "")
    finally:
        driver.kill()
        driver.wait()
