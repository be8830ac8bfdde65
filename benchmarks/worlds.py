"""Simulated worlds in which the true gain of every candidate is known.

A case passes with probability 0.97, 0.5 or 0.05, in shares of 55, 15 and 30 in 100. To fix a case
is to raise it to 0.97. toolhone itself runs unchanged, with the world as its `python` client.
"""

import random
from dataclasses import dataclass

from toolhone import run_tool_optimization

CHANCES = (0.97, 0.5, 0.05)
SHARES = (0.55, 0.15, 0.30)
CANDIDATES = 6
TOOLS = [f"tool{number}" for number in range(5)]
BASELINE_TEXT = "The first text."

FIXES = {
    "no gain": (),
    "memorisers": (),
    "one good": (0.6,),
    "several good": (0.6, 0.5, 0.4, 0.3),
}
"""For each world, the share of failing cases that each of its good candidates fixes."""
MEMORISED = 0.6
"""The share of the failing cases shown to it that a memoriser fixes. It fixes no other."""
HEADROOM = sum(share * (CHANCES[0] - chance) for share, chance in zip(SHARES, CHANCES, strict=True))


class World:
    def __init__(self, kind: str, cases: int, seed: int) -> None:
        self.kind, self.seed, self.calls = kind, seed, 0
        self.random = random.Random(f"{kind} {cases} {seed}")
        self.chances = self.random.choices(CHANCES, SHARES, k=cases)
        shares = [*FIXES[kind], *[0.0] * (CANDIDATES - len(FIXES[kind]))]
        self.random.shuffle(shares)
        self.shares = {f"Rewrite {number}.": share for number, share in enumerate(shares)}
        self.fixed = {text: self._some(range(cases), share) for text, share in self.shares.items()}

    def _some(self, cases, share):
        return {case for case in cases if self.random.random() < share}

    def write(self, text: str, shown) -> None:
        """A proposer writes this text, having seen these cases."""
        if self.kind == "memorisers":
            self.fixed[text] = self._some(shown, MEMORISED)

    def true_gain(self, text: str) -> float:
        """On new cases from the same population."""
        return self.shares.get(text, 0) * HEADROOM

    def passes(self, text: str, case: int) -> bool:
        self.calls += 1
        chance = CHANCES[0] if case in self.fixed.get(text, ()) else self.chances[case]
        return self.random.random() < chance


@dataclass(frozen=True)
class Outcome:
    applied: bool
    calls: int
    true_gain: float | None = None
    """The winner's. None where there is no winner."""
    claimed: float | None = None
    covered: bool | None = None


_current: list[World] = []


async def client(input, tools):
    case = int(input.removeprefix("request"))
    hit = _current[0].passes(tools[0]["description"], case)
    return [{"name": TOOLS[(case + (not hit)) % len(TOOLS)], "arguments": {}}]


async def with_toolhone(
    world: World, trials: int = 3, race: bool = True, at_once: int = 6
) -> Outcome:
    """`at_once` is how many candidates go into each round."""
    _current[:] = [world]
    tools = [
        {"name": n, "description": BASELINE_TEXT, "inputSchema": {"type": "object"}} for n in TOOLS
    ]
    cases = [
        {"id": str(case), "input": f"request{case}", "expect": [TOOLS[case % len(TOOLS)]]}
        for case in range(len(world.chances))
    ]

    def propose(evidence):
        texts = list(world.shares)[len(evidence.candidates) :][:at_once]
        for text in texts:
            world.write(text, [int(case.id) for case in evidence.cases])
        return [{"id": text, "tools": {TOOLS[0]: {"description": text}}} for text in texts]

    eval = {
        "servers": {"world": {"tools": tools}},
        "cases": cases,
        "client": {"type": "python", "target": f"{__name__}:client"},
        "trials": trials,
        "concurrency": 1,
        "optimize": {"max_variants": CANDIDATES, "race": race, "seed": world.seed},
    }
    result = await run_tool_optimization(eval, propose)
    if result.winner is None:
        return Outcome(False, world.calls)
    truth, gain = world.true_gain(result.winner.id), result.gain
    covered = gain.low <= truth <= gain.high
    return Outcome(result.recommendation == "apply", world.calls, truth, gain.estimate, covered)
