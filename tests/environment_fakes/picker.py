"""A deterministic client. A file beside it orders one trial to misbehave."""

import json
import os
import signal
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent


def _ordered(name):
    try:
        (HERE / name).unlink()
    except FileNotFoundError:
        return False
    return True


def pick(input, tools):
    print('{"not": "a message"}', flush=True)
    with (HERE / "picks.jsonl").open("a") as log:
        log.write(json.dumps({"input": input, "pid": os.getpid(), "parent": os.getppid()}) + "\n")
    if input == "letter 11":
        if _ordered("kill-parent"):
            os.kill(os.getppid(), signal.SIGKILL)
        if _ordered("die"):
            print("last words", file=sys.stderr, flush=True)
            os._exit(3)
    if input == "mail 23" and any(_ordered(f"fail-{attempt}") for attempt in range(4)):
        raise ConnectionError
    if _ordered("hang"):
        time.sleep(600)
    word = input.split()[0]
    return [{"name": t["name"], "arguments": {}} for t in tools if word in t["description"].split()]
