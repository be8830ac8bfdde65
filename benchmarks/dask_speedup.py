"""How much faster two Dask workers run an eval than one, with a client bound by its worker.

    python -m benchmarks.dask_speedup [--cpu]

The client holds its worker for 50 ms a trial: asleep, or with --cpu computing.
"""

import argparse
import os
import platform
import statistics
import time
from pathlib import Path

import anyio

from toolhone.candidates.edits import BASELINE
from toolhone.candidates.live_catalog import read_catalog
from toolhone.environments import open_environment
from toolhone.inputs.cases import Case
from toolhone.inputs.evals import Source, load_eval
from toolhone.scheduling.work import Unit
from toolhone.trials.trial import Job, Trial
from toolhone.values import Json

TRIAL_SECONDS = 0.05
TARGET = 1.7


async def sleeping(input: str, tools: list[Json]) -> list[Json]:
    """It blocks the worker's loop, so concurrency within a worker gains nothing."""
    time.sleep(TRIAL_SECONDS)
    return [{"name": "tool"}]


async def computing(input: str, tools: list[Json]) -> list[Json]:
    end = time.thread_time() + TRIAL_SECONDS
    while time.thread_time() < end:
        pass
    return [{"name": "tool"}]


class Tally:
    def __init__(self) -> None:
        self.passed = 0

    def admit(self, count: int = 1) -> None:
        """There is no limit."""

    def add(self, trial: Trial) -> None:
        self.passed += bool(trial.passed)


async def measure(workers: int, trials: int, client: str) -> tuple[float, float]:
    """Seconds for the trials, and for starting and stopping the cluster."""
    document = {
        "servers": {"s": {"tools": [{"name": "tool"}]}},
        "client": {"type": "python", "target": f"benchmarks.dask_speedup:{client}"},
        "env": {"type": "dask", "workers": workers},
    }
    eval = load_eval(Source(kind="dict", path=str(Path(__file__).parents[1]), document=document))
    cases = {str(n): Case(id=str(n), input="request", expect=["tool"]) for n in range(trials)}
    unit, tally = Unit({BASELINE: {}}, cases, [Job(id, BASELINE) for id in cases]), Tally()
    opened = time.perf_counter()
    async with open_environment(eval.spec.env, eval, await read_catalog(eval)) as environment:
        began = time.perf_counter()
        await environment.run(unit, tally)
        running = time.perf_counter() - began
    assert tally.passed == trials
    return running, time.perf_counter() - opened - running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true")
    parser.add_argument("--trials", type=int, default=1200)
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    client = "computing" if given.cpu else "sleeping"
    samples: dict[int, list[tuple[float, float]]] = {1: [], 2: []}
    for _ in range(given.repeats):
        for workers, times in samples.items():
            times.append(anyio.run(measure, workers, given.trials, client))
    one, two = ([*map(statistics.median, zip(*times, strict=True))] for times in samples.values())
    print(f"{given.trials} trials, {client}; median of {given.repeats}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for workers, (running, overhead) in enumerate((one, two), 1):
        print(f"{workers} worker(s): {running:.1f} s of trials, {overhead:.1f} s to start and stop")
    speedup = sum(one) / sum(two)
    print(f"speed-up: {speedup:.2f} in all, {one[0] / two[0]:.2f} for the trials alone")
    if speedup < TARGET:
        raise SystemExit(f"That is below the target of {TARGET}.")


if __name__ == "__main__":
    main()
