"""A stand-in for any agent. It takes the steps listed in the variable STEPS, or in its request."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

ARGUMENTS = sys.argv[1:]
MODELS = [
    {"slug": "hidden", "visibility": "hide", "priority": 0},
    {"slug": "plain", "visibility": "list", "priority": 2, "apply_patch_tool_type": "freeform"},
    {"slug": "seeker", "visibility": "list", "priority": 1, "supports_search_tool": True},
]
CODEX_ANSWERS = {
    "--version": "codex-cli 9.8.7",
    "features list": "shell_tool stable true",
    "debug models --bundled": json.dumps({"models": MODELS}),
}


def post(method, **params):
    configs = [Path(part).read_text() for part in ARGUMENTS if part.endswith("/mcp.json")]
    url = urlsplit(re.search(r"http://127\.0\.0\.1:\d+/\w+/mcp", " ".join(configs + ARGUMENTS))[0])
    connection = HTTPConnection(url.netloc)
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    connection.request("POST", url.path, json.dumps(message), headers)
    return json.load(connection.getresponse()).get("result")


def call(name, arguments=None):
    return post("tools/call", name=name, arguments=arguments or {})


def call_together(*names):
    threads = [Thread(target=call, args=[name]) for name in names]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def say(value):
    print(value if isinstance(value, str) else json.dumps(value), flush=True)


def report(path):
    """Note how it was started, and what it finds around it."""
    files = {str(file): file.read_text() for file in Path().rglob("*") if file.is_file()}
    catalog = re.search(r'model_catalog_json="(.*?)"', " ".join(ARGUMENTS))
    seen = {
        "arguments": ARGUMENTS,
        "stdin": sys.stdin.read(),
        "folder": os.getcwd(),
        "files": files,
        "search": os.environ.get("ENABLE_TOOL_SEARCH"),
        "models": catalog and json.loads(Path(catalog[1]).read_text())["models"],
    }
    Path(path).write_text(json.dumps(seen))


def spawn(path):
    """Start a child that outlives it, and note both ids."""
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
    Path(f"{path}.part").write_text(json.dumps([os.getpid(), child.pid]))
    os.replace(f"{path}.part", path)


def on_interrupt(event):
    def leave(*_):
        os.write(1, f"{json.dumps(event)}\n".encode())
        os._exit(0)

    signal.signal(signal.SIGINT, leave)


STEPS = {
    "list": lambda: post("tools/list"),
    "show tools": lambda: say(post("tools/list")["tools"]),
    "call": call,
    "call together": call_together,
    "show reply": lambda *given: say(call(*given)["content"][0]["text"]),
    "say": say,
    "complain": lambda text: print(os.path.expandvars(text), file=sys.stderr, flush=True),
    "report": report,
    "spawn": spawn,
    "on interrupt": on_interrupt,
    "hang": lambda: time.sleep(60),
    "exit": sys.exit,
}

if __name__ == "__main__":
    if answer := CODEX_ANSWERS.get(" ".join(ARGUMENTS)):
        say(answer)
    else:
        for step, *given in json.loads(os.environ.get("STEPS") or ARGUMENTS[-1]):
            STEPS[step](*given)
