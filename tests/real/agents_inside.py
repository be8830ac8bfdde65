"""The first process in a new network namespace: serves the scripted model, and runs one job.

    agents_inside LOG trials EVAL       run each case once, and print the trials
    agents_inside LOG program PATH...   run a program, and print what it printed
    agents_inside LOG ARGUMENTS...      run the command line

The model's requests are written to LOG.
"""

import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import anyio

from tests.agent_fakes.trials import run_trials
from tests.real.agents_endpoint import scripted_endpoint
from tests.real.agents_model import script
from tests.real.agents_setup import MODEL_PORT

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def main(log, *arguments):
    assert not shutil.which("claude") and not shutil.which("codex")
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with scripted_endpoint(script, MODEL_PORT) as (_, requests):
        match arguments:
            case "trials", path:
                status = _trials(Path(path))
            case "program", *command:
                status = _program(command)
            case _:
                status = _toolhone(arguments)
    Path(log).write_text(json.dumps(requests))
    return status


def _trials(path):
    trials, error = anyio.run(run_trials, json.loads(path.read_text()), path.parent)
    failure = error and f"{type(error).__name__}: {error}"
    print(json.dumps({"trials": [trial.to_json() for trial in trials], "error": failure}))
    return 0


def _program(command):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(json.dumps(done.stdout))
    return done.returncode


def _toolhone(arguments):
    return subprocess.run([sys.executable, "-m", "toolhone_server", *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
