"""How often each method says "apply", what it claims, and what it spends, in simulated worlds."""

import argparse
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial
from statistics import fmean
from typing import NamedTuple

import anyio

from benchmarks.worlds import (
    BASELINE_TEXT,
    CANDIDATES,
    GOOD_WORLDS,
    NULL_WORLDS,
    Outcome,
    World,
    new_world,
    with_toolhone,
)
from toolhone.verdict.statistics import ALPHA, gain, sign_flip_p

TRIALS = 3
GEPA_CALLS_PER_CASE = 9
"""About what toolhone spends."""


def toolhone(world: World, **options) -> Outcome:
    return anyio.run(partial(with_toolhone, world, **options))


def on_all_cases(world: World, corrected: bool) -> Outcome:
    """Every arm on every case, and the best measured one wins: at once, or if a test agrees."""
    cases = range(len(world.requests))

    def run(text):
        return [Fraction(sum(world.passes(text, c) for _ in range(TRIALS)), TRIALS) for c in cases]

    before = run(BASELINE_TEXT)
    for text in world.shares:
        world.write(text, cases)
    changes = {t: [a - b for a, b in zip(run(t), before, strict=True)] for t in world.shares}
    best = max(changes, key=lambda text: sum(changes[text]))
    p, truth = sign_flip_p(changes[best]), world.true_gain(best)
    claim = gain(changes[best], p)
    applied = p <= ALPHA / CANDIDATES if corrected else claim.estimate > 0
    return Outcome(applied, world.calls, truth, claim.estimate, claim.low <= truth <= claim.high)


def gepa(world: World) -> Outcome:
    """Its rewriter deals out the world's candidates in turn. A changed winner counts as apply."""
    from benchmarks.gepa_peer import run_gepa

    texts, shown, rewrites = list(world.shares), set(), iter(range(10**9))

    def rewrite(_, batch):
        shown.update(case for case, _ in batch)
        text = texts[next(rewrites) % len(texts)]
        world.write(text, sorted(shown))
        return {"tool": text}

    cases = range(len(world.requests))
    result = run_gepa(
        {"tool": BASELINE_TEXT},
        cases,
        lambda tried, case: world.passes(tried["tool"], case),
        rewrite,
        GEPA_CALLS_PER_CASE * len(cases),
        seed=world.seed,
    )
    truth = world.true_gain(result.winner["tool"])
    return Outcome(result.changed, result.calls, truth, result.claimed_gain)


METHODS = {
    "toolhone": toolhone,
    "toolhone, 1 trial": partial(toolhone, trials=1),
    "toolhone, held_out: 0": partial(toolhone, held_out=0),
    "toolhone, race: false": partial(toolhone, race=False),
    "toolhone, one a round": partial(toolhone, rounds=CANDIDATES),
    "best measured wins": partial(on_all_cases, corrected=False),
    "corrected test alone": partial(on_all_cases, corrected=True),
    "GEPA 0.1.4": gepa,
}
PEERS = ("best measured wins", "corrected test alone", "GEPA 0.1.4")
BESIDE_TOOLHONE = {
    "no gain": PEERS,
    "memorisers": ("toolhone, 1 trial", *PEERS),
    "templated copies, memorised": ("corrected test alone",),
    "templated copies, up and down": ("corrected test alone",),
    "a client that shifts": ("toolhone, held_out: 0", "corrected test alone"),
    "one good": ("toolhone, 1 trial", "toolhone, race: false", "toolhone, one a round", *PEERS),
}
"""The other methods that each world gets, at 100 cases."""
IN_FULL = ("toolhone", "toolhone, 1 trial", "toolhone, held_out: 0")
"""At 100 cases these carry a promise. Every other row gets three tenths of the repeats."""


class Row(NamedTuple):
    """One line of the table."""

    cases: int
    world: str
    method: str

    def matches(self, wanted: str) -> bool:
        """Whether that is its size or its method, or a part of its world's name."""
        return wanted in (str(self.cases), self.method) or wanted in self.world


def rows() -> Iterator[Row]:
    """The whole table."""
    for kind in NULL_WORLDS | GOOD_WORLDS:
        for method in ("toolhone", *BESIDE_TOOLHONE.get(kind, ())):
            yield Row(100, kind, method)
    for kind in ("memorisers", "one good"):
        yield from (Row(cases, kind, "toolhone") for cases in (50, 200))


def repeat(row: Row, seed: int) -> tuple[Outcome, float]:
    """One outcome, and the processor seconds that it took."""
    began = time.process_time()
    outcome = METHODS[row.method](new_world(row.world, row.cases, seed))
    return outcome, time.process_time() - began


def line(row: Row, outcomes: list[Outcome]) -> str:
    """A row's figures, in Markdown."""
    won = [outcome for outcome in outcomes if outcome.claimed is not None]
    errors = [outcome.claimed - outcome.true_gain for outcome in won]
    covered = [outcome.covered for outcome in won if outcome.covered is not None]
    cells = (
        *row,
        f"{fmean(outcome.applied for outcome in outcomes):.1%}",
        f"{100 * fmean(errors):+.1f}" if errors else "",
        f"{fmean(covered):.1%}" if covered else "",
        f"{fmean(outcome.calls for outcome in outcomes):,.0f}",
        len(outcomes),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    """Print the table, and on stderr how long a repeat of each row took."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument(
        "--only",
        nargs="+",
        action="append",
        default=[],
        help="keep rows with one of these methods, sizes or parts of a world's name; "
        "give it again to narrow further",
    )
    options = parser.parse_args()
    chosen = [row for row in rows() if all(any(map(row.matches, only)) for only in options.only)]
    if not chosen:
        parser.error("--only matches no row.")
    print("| cases | world | method | apply | bias | coverage | calls | repeats |")
    print("|--:|---|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(options.processes) as pool:
        for row in chosen:
            in_full = row.cases == 100 and row.method in IN_FULL
            seeds = range(options.repeats if in_full else max(1, options.repeats * 3 // 10))
            outcomes, seconds = zip(*pool.map(partial(repeat, row), seeds), strict=True)
            print(line(row, list(outcomes)), flush=True)
            print(f"{fmean(seconds):.2f} s a repeat", file=sys.stderr)


if __name__ == "__main__":
    main()
