"""How often a cut gets "apply" under the goal `tokens`, where its true loss is known.

A case passes with probability 0.995, 0.5 or 0.005. A harmful cut takes so many of the first kind
down to the last that its mean loss is exactly the margin. toolhone itself runs unchanged.
"""

import argparse
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean
from typing import NamedTuple

import anyio

from benchmarks import sheet_worlds
from benchmarks.sheet_worlds import CHANCES, NEW, OLD, TOOLS, Setting, World
from toolhone import run_tool_optimization
from toolhone.inputs.spec import MARGIN

HELD_OUT = 0.75
"""Few cases are seen, so that a harmful cut often gets as far as the test."""
COIN_FLIPS = 1 / 6
"""The share of the cases that do not nearly always pass, that pass half of the time."""


class Row(NamedTuple):
    """One line of the table."""

    unit: str
    held_out: int
    pass_rate: float
    loss: float
    held_share: float = HELD_OUT
    every_trial_alike: bool = False
    """Whether each trial passes with `pass_rate`, whatever its case, which is far noisier."""


ROWS = [
    *(Row("case", size, rate, MARGIN) for size in (150, 300, 600) for rate in (0.98, 0.8)),
    Row("case", 300, 0.98, MARGIN, every_trial_alike=True),
    *(Row("sheet", size, rate, MARGIN) for size in (300, 600) for rate in (0.98, 0.8)),
    Row("case", 300, 0.98, 0, 0.4),
    Row("case", 300, 0.98, 0, 0.4, every_trial_alike=True),
    Row("case", 300, 0.8, 0, 0.4),
    Row("sheet", 300, 0.98, 0, 0.4),
]


def world_of(row: Row, seed: int) -> World:
    """Cases with the row's pass rate, and a cut with its loss."""
    world = World(Setting(round(row.held_out / row.held_share)), seed)
    world.random = draw = random.Random(f"{row} {seed}")
    others_pass = COIN_FLIPS * CHANCES[1] + (1 - COIN_FLIPS) * CHANCES[2]
    steady = (row.pass_rate - others_pass) / (CHANCES[0] - others_pass)
    shares = (steady, (1 - steady) * COIN_FLIPS, (1 - steady) * (1 - COIN_FLIPS))
    before = draw.choices(CHANCES, shares, k=world.setting.cases)
    breaks = row.loss / (steady * (CHANCES[0] - CHANCES[2]))
    after = [CHANCES[2] if c == CHANCES[0] and draw.random() < breaks else c for c in before]
    if row.every_trial_alike:
        before, after = ([rate] * len(before) for rate in (row.pass_rate, row.pass_rate - row.loss))
    world.chances = {OLD: before, NEW: after}
    # An answerer can lean only as far as there are misses to win.
    world.lean = min(sheet_worlds.LEAN, (1 - row.pass_rate) / 2)
    return world


_current: list[World] = []


async def client(input, tools):
    """Pass as the current world says."""
    world, case = _current[0], int(input.removeprefix("request"))
    hit = world.random.random() < world.chances[tools[0]["description"]][case]
    return [{"name": TOOLS[(case if hit else case + 1) % len(TOOLS)]}]


async def is_applied(row: Row, seed: int) -> bool:
    """Whether one optimization, with the one cut, ends in apply."""
    world = world_of(row, seed)
    options = {"goal": "tokens", "held_out": row.held_share, "max_variants": 1, "seed": seed}
    if row.unit == "sheet":
        return (await sheet_worlds.optimize(world, **options)).recommendation == "apply"
    _current[:] = [world]
    eval = world.eval(**options).document | {
        "client": {"type": "python", "target": f"{__name__}:client"},
        "concurrency": 1,
    }
    cut = [{"id": "cut", "tools": {TOOLS[0]: {"description": NEW}}}]
    return (await run_tool_optimization(eval, lambda _: cut)).recommendation == "apply"


def measure(row: Row, repeats: int) -> str:
    """A row's figures, in Markdown."""
    applied = fmean(anyio.run(is_applied, row, seed) for seed in range(repeats))
    rate = f"{row.pass_rate:.0%}" + (", every trial alike" if row.every_trial_alike else "")
    return f"| {row.loss * 100:g} | {row.unit} | {row.held_out} | {rate} | {applied:.1%} |"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    print("| true loss | unit | held-out cases | pass rate | apply |\n|--:|---|--:|---|--:|")
    with ProcessPoolExecutor(options.processes) as pool:
        for line in pool.map(partial(measure, repeats=options.repeats), ROWS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
