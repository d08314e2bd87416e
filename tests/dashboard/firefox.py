"""A stock Firefox, driven over WebDriver BiDi. Playwright needs a patched one."""

import contextlib
import itertools
import json
import shutil
import subprocess
import time

from websockets.sync.client import connect

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_NO_CALLS_HOME = {
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # the tests need no name, and Firefox's own services all do
    "network.trr.mode": 5,
}
_VISIBLE = """(selector, text) => [...document.querySelectorAll(selector)]
    .find((node) => node.checkVisibility() && node.textContent.includes(text))"""


def _eventually(look, what):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.1)
    return found


class Tab:
    """Works a page with real mouse and key events. Elements are found by selector and text."""

    def __init__(self, socket):
        self._socket, self._ids, self.faults = socket, itertools.count(), []
        self.call("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.context = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(60)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.faults.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def goto(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        where = {"target": {"context": self.context}, "awaitPromise": True}
        return self.call("script.evaluate", expression=expression, **where)["result"]

    def see(self, selector, text=""):
        """Wait for a visible element, and bring it into view."""
        find = f"({_VISIBLE})(...{json.dumps([selector, text])})"
        show = f"((node) => (node?.scrollIntoView({{ block: 'nearest' }}), node))({find})"
        return _eventually(lambda: self.evaluate(show).get("sharedId"), (selector, text))

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])

    def click(self, selector, text="", drag=0):
        """Press in the middle of an element, and let go so many pixels to the right."""
        origin = {"type": "element", "element": {"sharedId": self.see(selector, text)}}
        start, end = ({"type": "pointerMove", "origin": origin, "x": x, "y": 0} for x in (0, drag))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [start, down, end, up])

    def type(self, selector, text):
        self.click(selector)
        strokes = itertools.product(text, ("keyDown", "keyUp"))
        self._act("key", [{"type": way, "value": key} for key, way in strokes])


@contextlib.contextmanager
def firefox_tab(profile):
    profile.mkdir()
    prefs = [f'user_pref("{key}", {json.dumps(value)});' for key, value in _NO_CALLS_HOME.items()]
    (profile / "user.js").write_text("\n".join(prefs))
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile]
    with subprocess.Popen([*command, "--remote-debugging-port=0"]) as process:
        try:
            notice = profile / "WebDriverBiDiServer.json"
            _eventually(lambda: notice.exists() and notice.read_text(), notice)
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(notice.read_text()))
            with connect(url, max_size=None) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
