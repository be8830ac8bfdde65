"""How often each method says "apply", what it claims, and what it spends, in simulated worlds."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from functools import partial
from statistics import fmean

import anyio

from benchmarks.worlds import BASELINE_TEXT, CANDIDATES, FIXES, Outcome, World, with_toolhone
from toolhone.verdict.statistics import ALPHA, gain, sign_flip_p

TRIALS = 3
GEPA_CALLS_PER_CASE = 9
"""About what toolhone spends."""


def toolhone(world: World, **options) -> Outcome:
    return anyio.run(partial(with_toolhone, world, **options))


def on_all_cases(world: World, corrected: bool) -> Outcome:
    """Every arm on every case, and the best measured one wins: at once, or if a test agrees."""
    cases = range(len(world.chances))
    for text in world.shares:
        world.write(text, cases)

    def run(text):
        return [Fraction(sum(world.passes(text, c) for _ in range(TRIALS)), TRIALS) for c in cases]

    before = run(BASELINE_TEXT)
    changes = {t: [a - b for a, b in zip(run(t), before, strict=True)] for t in world.shares}
    best = max(changes, key=lambda text: sum(changes[text]))
    p, truth = sign_flip_p(changes[best]), world.true_gain(best)
    own = gain(changes[best], p)
    applied = p <= ALPHA / CANDIDATES if corrected else own.estimate > 0
    return Outcome(applied, world.calls, truth, own.estimate, own.low <= truth <= own.high)


def gepa(world: World) -> Outcome:
    """Its rewriter deals out the world's candidates in turn. A changed winner counts as apply."""
    from benchmarks.gepa_peer import run_gepa

    texts, shown, rewrites = list(world.shares), set(), iter(range(10**9))

    def rewrite(_, batch):
        shown.update(case for case, _ in batch)
        text = texts[next(rewrites) % len(texts)]
        world.write(text, sorted(shown))
        return {"tool": text}

    cases = range(len(world.chances))
    result = run_gepa(
        {"tool": BASELINE_TEXT},
        cases,
        lambda own, case: world.passes(own["tool"], case),
        rewrite,
        GEPA_CALLS_PER_CASE * len(cases),
        seed=world.seed,
    )
    truth = world.true_gain(result.winner["tool"])
    return Outcome(result.changed, result.calls, truth, result.claimed_gain)


METHODS = {
    "toolhone": toolhone,
    "best measured wins": partial(on_all_cases, corrected=False),
    "corrected test alone": partial(on_all_cases, corrected=True),
    "GEPA 0.1.4": gepa,
    "toolhone, 1 trial": partial(toolhone, trials=1),
    "toolhone, race: false": partial(toolhone, race=False),
    "toolhone, one a round": partial(toolhone, at_once=1),
}


def rows():
    for cases in (50, 100, 200):
        for kind in FIXES:
            yield from ((cases, kind, method) for method in list(METHODS)[:4])
    for kind in ("no gain", "memorisers"):
        yield 30, kind, "toolhone"
        yield from ((cases, kind, "toolhone, 1 trial") for cases in (30, 50, 100))
    yield from ((100, "one good", method) for method in list(METHODS)[4:])


def measure(row, repeats: int) -> str:
    cases, kind, method = row
    # Only toolhone's rows at 100 cases carry a promise, so the others get fewer repeats.
    repeats = repeats if (method, cases) == ("toolhone", 100) else max(1, repeats * 3 // 10)
    outcomes = [METHODS[method](World(kind, cases, seed)) for seed in range(repeats)]
    won = [own for own in outcomes if own.claimed is not None]
    bias = f"{100 * fmean(own.claimed - own.true_gain for own in won):+.1f}" if won else ""
    covered = [own.covered for own in won if own.covered is not None]
    cells = (
        cases,
        kind,
        method,
        f"{fmean(own.applied for own in outcomes):.1%}",
        bias,
        f"{fmean(covered):.1%}" if covered else "",
        f"{fmean(own.calls for own in outcomes):,.0f}",
        repeats,
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    print("| cases | world | method | apply | bias | coverage | calls | repeats |")
    print("|--:|---|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(options.processes) as pool:
        for line in pool.map(partial(measure, repeats=options.repeats), rows()):
            print(line, flush=True)


if __name__ == "__main__":
    main()
