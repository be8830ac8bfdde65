"""report.html in a real browser."""

import json
import os
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager

import anyio
import pytest

from tests.report.test_html_report import HOSTILE, PASTED, awkward_pages

pytestmark = pytest.mark.real

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 60
# Chromium takes commands on descriptor 3 and answers on 4, so no port is opened.
PIPED = ["sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null', "sh"]
UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"


class Tab:
    """Just enough of the DevTools protocol."""

    def __init__(self, process):
        self.process, self.unread, self.sent, self.session, self.events = process, b"", 0, {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def send(self, method, **params):
        self.sent += 1
        session = {} if method.startswith("Browser.") else self.session
        message = {"id": self.sent, "method": method, "params": params, **session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.sent:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium is silent"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has ended"
            self.unread += data
        text, _, self.unread = self.unread.partition(b"\0")
        self.events.append(message := json.loads(text))
        return message

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1100, scheme="light", policy=True):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)
        self.send("Page.setBypassCSP", enabled=not policy)
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()

    def value(self, expression):
        options = {"returnByValue": True, "awaitPromise": True, "userGesture": True}
        answer = self.send("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")


def find_chromium():
    names = ("chromium", "chromium-browser")
    if not any(map(shutil.which, names)) and shutil.which("apt-get") and os.geteuid() == 0:
        for command in (["update"], ["install", "-y", "--no-install-recommends", "chromium"]):
            subprocess.run(["apt-get", *command], check=True)
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip("chromium is not on PATH, and installing it takes apt-get and root")


@contextmanager
def browser(profile):
    command = [*PIPED, find_chromium(), *FLAGS, f"--user-data-dir={profile}"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("Chromium is driven through POSIX pipes")
    with browser(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    return anyio.run(awkward_pages, tmp_path_factory.mktemp("pages"))


@pytest.fixture(params=["optimization", "run"])
def page(request, pages):
    return pages[request.param]


def test_markup_in_tools_and_cases_stays_text_even_without_the_policy(tab, page):
    tab.open(page, policy=False)
    tab.value(UNFOLD)
    assert tab.value("window.injected") is None
    assert tab.value("document.querySelectorAll('img, script, [onerror]').length") == 1
    assert HOSTILE in tab.value("document.body.innerText")


def test_the_policy_stops_markup_that_escaping_might_miss(tab, page, tmp_path):
    spoiled = tmp_path / "spoiled.html"
    spoiled.write_text(page.read_text("utf-8").replace("<main>", f"<main>{HOSTILE}"), "utf-8")
    tab.open(spoiled, policy=False)
    assert tab.value("window.injected") == 1
    tab.open(spoiled)
    assert tab.value("window.injected") is None


def test_a_page_asks_for_nothing_but_itself_and_logs_no_error(tab, page):
    tab.open(page)
    tab.value(f"{UNFOLD}; new Promise(requestAnimationFrame)")
    asked = [sent["request"]["url"] for sent in tab.heard("Network.requestWillBeSent")]
    assert asked == [page.as_uri()]
    assert tab.heard("Log.entryAdded") + tab.heard("Runtime.exceptionThrown") == []


@pytest.mark.parametrize("api", [True, False], ids=["clipboard API", "no clipboard API"])
def test_a_copy_button_copies_the_exact_text(tab, pages, api):
    tab.open(pages["optimization"])
    granted = ["clipboardReadWrite", "clipboardSanitizedWrite"]
    tab.send("Browser.grantPermissions", permissions=granted)
    tab.value("window.board = navigator.clipboard; board.writeText('stale')")
    if not api:
        tab.value("Object.defineProperty(navigator, 'clipboard', {value: undefined}); 0")
    label = tab.value("""new Promise(done => {
        const button = document.querySelector('#text button');
        new MutationObserver(() => done(button.textContent)).observe(button, {childList: true});
        button.click();
    })""")
    assert label == "Copied"
    assert tab.value("board.readText()") == PASTED


@pytest.mark.parametrize("width", [320, 600, 820])
def test_nothing_overflows_a_narrow_window(tab, page, width):
    tab.open(page, width)
    tab.value(UNFOLD)
    assert tab.value("(root => root.scrollWidth - root.clientWidth)(document.documentElement)") == 0


def test_the_page_follows_the_readers_colour_scheme(tab, page):
    def brightness(scheme, part):
        tab.open(page, scheme=scheme)
        return int(tab.value(rf"getComputedStyle(document.body).{part}.match(/\d+/g)[1]"))

    assert brightness("light", "backgroundColor") > 200 > 60 > brightness("light", "color")
    assert brightness("dark", "color") > 200 > 60 > brightness("dark", "backgroundColor")
