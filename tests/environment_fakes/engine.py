"""Takes `docker run`'s options, and runs the command with only the variables that they name.

A folder "image" beside it is mounted in place of the source, as on a machine with other files.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

here = Path(sys.argv[0]).parent
with (here / "engine.jsonl").open("a") as log:
    log.write(json.dumps(sys.argv[1:]) + "\n")
if sys.argv[1] == "rm":
    sys.exit()

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("--rm", "--interactive", "--init"):
    parser.add_argument(flag, action="store_true", required=True)
for option in ("--name", "--mount", "--workdir", "--pull", "--memory"):
    parser.add_argument(option)
parser.add_argument("-e", action="append", default=[])
parser.add_argument("image")
parser.add_argument("command", nargs=argparse.REMAINDER)
given = parser.parse_args(sys.argv[2:])
if given.image != "toolhone":
    print(f"Unable to find image '{given.image}' locally", file=sys.stderr)
    sys.exit(125)

mount = dict(field.partition("=")[::2] for field in next(csv.reader([given.mount])))
folder = str(here / "image") if (here / "image").exists() else mount["source"]
worker = subprocess.Popen(
    [sys.executable, *given.command[1:]],
    stdin=subprocess.PIPE,
    cwd=folder,
    env={name: os.environ[name] for name in given.e},
)


def relay():
    """There is no mount, so the setup is told where the folder really is."""
    with worker.stdin:
        for line in sys.stdin.buffer:
            with (here / "stdin.jsonl").open("ab") as log:
                log.write(line)
            target = json.dumps(mount["target"]).encode()
            worker.stdin.write(line.replace(target, json.dumps(folder).encode()))
            worker.stdin.flush()


threading.Thread(target=relay, daemon=True).start()
os._exit(worker.wait())
