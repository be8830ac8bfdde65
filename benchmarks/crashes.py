"""Kills each step at seeded points, fills the disk at every write, and races processes.

After each fault the record must open, keep every complete run, collect none twice, and end with the
verdict of an optimization that nothing disturbed.
"""

import argparse
import errno
import json
import os
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import anyio

from tests import kit
from toolhone.errors import BusyError, InputError, RecordError
from toolhone.loop.steps.propose import propose
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.status import optimizations

CANDIDATES = [kit.candidate("some", "fix=1,3 break=0"), kit.candidate("all", "fix=all")]
STEPS = {
    "start": lambda project: project.start(),
    "propose": lambda project: propose(project.at, project.id),
    "try": lambda project: try_candidates(project.at, project.id, CANDIDATES),
    "finish": lambda project: project.finish(confirm=True),
}
DISK_CALLS = {"open", "write", "flush", "fsync", "replace", "unlink", "mkdir", "flock"}
REFUSED, FAULT_NOT_REACHED = 10, 11


class Harness:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "work").mkdir()
        cases = [kit.case(n) for n in range(44)]
        client = {"type": "python", "target": "benchmarks.crashes:pick"}
        for number, case in enumerate(cases):
            case["input"] = f"{['invoice', 'weather'][number // 2 % 2]} {case['input']}"
        self.project = kit.Project(folder / "work", cases, client=client)
        self.ids = {}
        for name, step in STEPS.items():
            shutil.copytree(folder / "work", folder / name)
            self.ids[name] = self.project.id
            anyio.run(step, self.project)
        self.expected = self.ending()
        assert self.expected[0] == "apply"

    def rewind(self, name: str) -> None:
        shutil.rmtree(self.folder / "work")
        shutil.copytree(self.folder / name, self.folder / "work")
        self.project.id = self.ids[name]

    def headers(self):
        store = self.project.at.store
        return [store.header(folder) for folder in store.runs("kit")]

    def ending(self):
        result = self.project.status()
        roles = Counter(own.role for own in self.headers() if own.status == "complete")
        return (
            result.recommendation,
            result.gain,
            result.winner,
            result.candidates,
            result.confirmations,
            roles,
        )

    def fork(self, name: str, fault) -> int:
        """Take a step in a child process. `fault` sets the fault up, and returns a test of it."""
        if pid := os.fork():
            return pid
        code = 1
        try:
            struck = fault()
            anyio.run(STEPS[name], self.project)
            code = 0 if struck() else FAULT_NOT_REACHED
        except (RecordError, BusyError, InputError):
            code = REFUSED
        finally:
            os._exit(code)

    def recover(self, name: str) -> None:
        """Do as a user would: look at the status, repeat the step unless it ended, and go on."""
        whole = {own.id for own in self.headers() if own.status in ("collected", "complete")}
        rows = optimizations(self.project.at.store)
        self.project.id = rows[0]["id"] if rows else None
        result = self.project.status() if rows else None
        done = {"start": 0, "propose": 1, "try": 3, "finish": 3}[name]
        ended = result and result.state in ("ready", "finished") and len(result.candidates) >= done
        if name == "finish" and ended:
            ended = bool(result.confirmations)
            anyio.run(self.project.finish) if ended else None  # writes any missing report
        for later in list(STEPS)[list(STEPS).index(name) + bool(ended) :]:
            anyio.run(STEPS[later], self.project)
        assert self.ending() == self.expected
        assert whole <= {own.id for own in self.headers() if own.status == "complete"}
        assert len(optimizations(self.project.at.store)) == 1
        assert len(self.project.status().reports) == 3

    def count_events(self, name: str, on_disk: bool) -> int:
        self.rewind(name)
        seen = _watch(on_disk, at=-1)
        try:
            anyio.run(STEPS[name], self.project)
        finally:
            sys.setprofile(None)
        return seen[0]

    def kills(self, name: str, points: int) -> int:
        """Half of the points are calls to the disk, and half are any function call."""
        draw, killed = random.Random(name), 0
        totals = [self.count_events(name, on_disk) for on_disk in (False, True)]
        while killed < points:
            on_disk = killed % 2
            at = draw.randrange(1, totals[on_disk])
            self.rewind(name)
            code = _wait(self.fork(name, lambda: _watch(on_disk, at).clear))  # noqa: B023
            assert code in (-signal.SIGKILL, FAULT_NOT_REACHED), (name, at, code)
            killed += code == -signal.SIGKILL
            self.recover(name)
        return killed

    def full_disks(self, name: str, every: int = 1) -> int:
        """The disk fills during one write, and stays full for the rest of the step."""
        for count, at in enumerate(range(1, 10_000, every)):
            self.rewind(name)
            code = _wait(self.fork(name, lambda: _fill_disk(at)))  # noqa: B023
            if code == FAULT_NOT_REACHED:
                return count
            assert code in (REFUSED, 0), (name, at, code)
            self.recover(name)
        raise AssertionError("the step never ended")

    def race(self, processes: int) -> int:
        """All send one round at once. Returns how many were turned away."""
        self.rewind("try")
        codes = [
            _wait(pid) for pid in [self.fork("try", lambda: lambda: True) for _ in range(processes)]
        ]
        assert Counter(codes) == {0: 1, REFUSED: processes - 1}, codes
        assert sum(own.role == "round" for own in self.headers()) == 2
        self.recover("try")
        return processes - 1


async def pick(input, tools):
    return await kit.pick(input.split()[-1], tools)


def _watch(on_disk: bool, at: int) -> list[int]:
    seen = [0]

    def profile(frame, event, argument):
        if (event == "c_call" and argument.__name__ in DISK_CALLS) if on_disk else event == "call":
            seen[0] += 1
            if seen[0] == at:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(profile)
    return seen


def _fill_disk(at: int):
    writes, usual = [0], Path.open

    class Filling:
        def __init__(self, file):
            self.file = file

        def write(self, data):
            writes[0] += 1
            if writes[0] < at:
                return self.file.write(data)
            self.file.write(data[: len(data) // 2] if writes[0] == at else b"")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        def __getattr__(self, name):
            return getattr(self.file, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.file.close()

    def open(path, mode="r", *more, **named):
        file = usual(path, mode, *more, **named)
        return file if "r" in mode else Filling(file)

    Path.open = open
    return lambda: writes[0] >= at


def _wait(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="for each step")
    parser.add_argument("--every", type=int, default=1, help="fill the disk at every nth write")
    parser.add_argument("--steps", nargs="+", default=list(STEPS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        harness = Harness(Path(folder))
        for name in options.steps:
            figures = {
                "kills": harness.kills(name, options.kills),
                "full disks": harness.full_disks(name, options.every),
            }
            print(name, json.dumps(figures), flush=True)
        print("turned away in a race of 20:", harness.race(20))


if __name__ == "__main__":
    main()
