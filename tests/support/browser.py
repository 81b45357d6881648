"""Headless Chromium, driven through chromedriver on loopback, and the map in it."""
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
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "Shift": "\ue008", "Escape": "\ue00c", "Left": "\ue012", "Up": "\ue013",
        "Right": "\ue014", "Down": "\ue015"}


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

    def texts(self, selector):
        """Of every element that fits, read at one moment."""
        return self.run(f"return [...document.querySelectorAll({json.dumps(selector)})].map(each => each.innerText)")

    def press(self, *keys):
        """Each is a character or a name in KEYS, and may start with "Shift+"."""
        steps = []
        for chord in keys:
            held = [KEYS.get(key, key) for key in re.split(r"(?<=Shift)\+", chord)]
            steps += [{"type": "keyDown", "value": key} for key in held]
            steps += [{"type": "keyUp", "value": key} for key in reversed(held)]
        self.call("POST", "/actions", actions=[{"type": "key", "id": "keyboard", "actions": steps}])

    def resize(self, width, height):
        self.call("POST", "/window/rect", width=width, height=height)

    def errors(self):
        log = self.call("POST", "/se/log", type="browser")
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

    def screenshot(self):
        self.run("")
        return base64.b64decode(self.call("GET", "/screenshot"))


class MapBrowser(Browser):
    def show(self, url):
        """Loads the page afresh, even if only the part after # differs."""
        self.open("about:blank")
        self.open(url)

    def search(self, query):
        """Pastes the query, and returns the names of the matches."""
        self.run(f"byId('search').select(); document.execCommand('insertText', false, {json.dumps(query)})")
        return self.run("return picture.scene.found.spots.map(spotName)")

    def chosen_link(self):
        return sorted(self.run("const { port } = picture.scene.chosen; return [port, farEnd(port)].map(plainName)"))

    def place_of(self, name):
        """The middle of a switch or of a host's dot, in the window."""
        return self.run(f"""
            const {{ x, y }} = centreOf(boxesOf(picture.scene.model.byName.get({json.dumps(name)}))[0]);
            const at = picture.canvas.getBoundingClientRect();
            return [at.x + picture.left + x * picture.scale, at.y + picture.top + y * picture.scale];""")

    def click_on(self, name):
        self.click_at(*self.place_of(name))

    def pixels(self, colour):
        """How many of the picture's have this colour, as CSS writes it or by its name in the page's theme."""
        return self.run(f"""
            const wanted = (COLOUR["{colour}"] || "{colour}").match(/\\w\\w/g).map(hex => parseInt(hex, 16));
            const pixels = picture.pen.getImageData(0, 0, picture.canvas.width, picture.canvas.height).data;
            let count = 0;
            for (let i = 0; i < pixels.length; i += 4)
                count += pixels[i + 3] > 200 && wanted.every((value, j) => Math.abs(pixels[i + j] - value) < 6);
            return count;""")

    def await_text(self, selector, text):
        """Has a live page ask its daemon soon, not in a few seconds, until the text shows."""
        def shows():
            self.run("""for (const answer of answers.values())
                            if (answer.due < Infinity) answer.due = Math.min(answer.due, Date.now() + 700);
                        return checkDaemon(null, load).then(render);""")
            return any(text.lower() in each.lower() for each in self.texts(selector))
        wait_until(shows, f"{text!r} in {selector}")


@contextlib.contextmanager
def browsing(directory):
    log = directory / "chromedriver.log"
    with open(log, "w") as output:
        driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=output, stderr=output)
    try:
        started = wait_until(lambda: re.search(r"successfully on port (\d+)\.", log.read_text()), "chromedriver")
        browser = MapBrowser(int(started[1]), directory / "profile")
        try:
            yield browser
        finally:
            browser.call("DELETE", "")
    finally:
        driver.kill()
        driver.wait()
