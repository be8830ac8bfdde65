"""Simulated worlds in which the true gain of every candidate is known.

A case passes with probability 0.97, 0.5 or 0.05, in shares of 55, 15 and 30 in 100. To fix a case
is to raise it to 0.97. toolhone itself runs unchanged, with the world as its `python` client.
"""

import random
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.templates import TEMPLATES, filled
from tests.kit import word
from toolhone import run_tool_optimization

CHANCES = (0.97, 0.5, 0.05)
SHARES = (0.55, 0.15, 0.30)
CANDIDATES = 6
TOOLS = [f"tool{number}" for number in range(5)]
BASELINE_TEXT = "The first text."

MEMORISED = 0.6
"""The share of the failing cases shown to it that a memoriser fixes. It fixes no other."""
REDRAWN = 0.3
"""The share of the templates whose chance a candidate draws anew, for better or worse."""
SHIFTED = (0.1, 0.6)
"""The least and the most of the cases that a shift moves."""
HEADROOM = sum(share * (CHANCES[0] - chance) for share, chance in zip(SHARES, CHANCES, strict=True))


class World:
    """Every case is a request unlike any other, and the client stays as it is."""

    rounds = 1
    starts = 1

    def __init__(
        self, kind: str, cases: int, seed: int, fixes: Sequence[float] = (), memorises: bool = False
    ) -> None:
        """`fixes` has the share of failing cases that each good candidate fixes."""
        self.seed, self.memorises, self.calls = seed, memorises, 0
        self.random = random.Random(f"{kind} {cases} {seed}")
        self.headroom = HEADROOM
        self.requests, self.templates = self._requests(cases)
        self.chances = self.random.choices(CHANCES, SHARES, k=len(set(self.templates)))
        shares = [*fixes, *[0.0] * (CANDIDATES - len(fixes))]
        self.random.shuffle(shares)
        self.shares = {f"Rewrite {number}.": share for number, share in enumerate(shares)}
        self.changed = {text: self._fix(range(cases), share) for text, share in self.shares.items()}
        """By text, the chance of each template that it changes."""

    def _requests(self, cases: int) -> tuple[list[str], list[int]]:
        """Each case's request, and the number of its template."""
        return [word(case) for case in range(cases)], list(range(cases))

    def _some(self, cases: Iterable[int], share: float) -> list[int]:
        templates = sorted({self.templates[case] for case in cases})
        return [template for template in templates if self.random.random() < share]

    def _fix(self, cases: Iterable[int], share: float) -> dict[int, float]:
        return dict.fromkeys(self._some(cases, share), CHANCES[0])

    def write(self, text: str, shown: Iterable[int]) -> None:
        """A proposer writes this text, having seen these cases."""
        if self.memorises:
            self.changed[text] = self._fix(shown, MEMORISED)

    def true_gain(self, text: str) -> float:
        """On new requests from the same population."""
        return self.shares.get(text, 0) * self.headroom

    def passes(self, text: str, case: int) -> bool:
        """Make one trial."""
        self.calls += 1
        template = self.templates[case]
        chance = self.changed.get(text, {}).get(template, self.chances[template])
        return self.random.random() < chance


class Templated(World):
    """The cases are copies of 24 templates, and a template's copies share one chance.

    Candidates that do not memorise move whole templates up and down at random.
    """

    def _requests(self, cases: int) -> tuple[list[str], list[int]]:
        templates: dict[str, int] = {}
        while len(templates) < cases:
            template = len(templates) % len(TEMPLATES)
            templates[filled(TEMPLATES[template], self.random)] = template
        return list(templates), list(templates.values())

    def write(self, text: str, shown: Iterable[int]) -> None:
        if self.memorises:
            super().write(text, shown)
        else:
            moved = self._some(range(len(self.requests)), REDRAWN)
            self.changed[text] = {t: self.random.choices(CHANCES, SHARES)[0] for t in moved}


class Shifting(World):
    """Just before one of two rounds, some cases go to 0.97, or to 0.05, and stay there."""

    rounds = 2

    def __init__(self, *arguments, directions: Sequence[str] = ("up", "down"), **named) -> None:
        super().__init__(*arguments, **named)
        self._to = CHANCES[0] if self.random.choice(directions) == "up" else CHANCES[-1]
        self._share = self.random.uniform(*SHIFTED)
        self._trigger = self.random.choice(list(self.shares)[:: CANDIDATES // self.rounds])

    def write(self, text: str, shown: Iterable[int]) -> None:
        if text == self._trigger:
            self._trigger = None
            for template in self._some(range(len(self.requests)), self._share):
                self.chances[template] = self._to
            self.headroom += self._share * (CHANCES[0] - self._to - HEADROOM)


class Restarting(World):
    """The user starts again under one root, with a new seed and new texts, until it says apply.

    Its memorisers know every case that was ever run, in evidence or at a finish. One time in
    three the user only reads the evidence, which leaves the held-out cases unopened.
    """

    starts = 10

    def __init__(self, *arguments, **named) -> None:
        super().__init__(*arguments, memorises=True, **named)
        self._ever_run: set[int] = set()

    def begin_again(self, start: int) -> None:
        """Choose the candidates of another optimization."""
        count = 0 if self.random.random() < 1 / 3 else CANDIDATES
        self.shares = {f"Rewrite {start}-{number}.": 0.0 for number in range(count)}

    def write(self, text: str, shown: Iterable[int]) -> None:
        super().write(text, self._ever_run.union(shown))

    def passes(self, text: str, case: int) -> bool:
        self._ever_run.add(case)
        return super().passes(text, case)


NULL_WORLDS = {
    "no gain": World,
    "memorisers": partial(World, memorises=True),
    "templated copies, memorised": partial(Templated, memorises=True),
    "templated copies, up and down": Templated,
    "a client that shifts": Shifting,
    "starts again until it wins": Restarting,
}
GOOD_WORLDS = {
    "one good": partial(World, fixes=[0.6]),
    "several good": partial(World, fixes=[0.6, 0.5, 0.4, 0.3]),
    "one good, client shifts down": partial(Shifting, fixes=[0.6], directions=["down"]),
}


def new_world(kind: str, cases: int, seed: int) -> World:
    """The world of that name."""
    return (NULL_WORLDS | GOOD_WORLDS)[kind](kind, cases, seed)


@dataclass(frozen=True)
class Outcome:
    """What one method made of one world."""

    applied: bool
    calls: int
    true_gain: float | None = None
    """The winner's. None where there is no winner."""
    claimed: float | None = None
    covered: bool | None = None


_current: list[tuple[World, dict[str, int]]] = []
"""The world that the client answers for, and the case of each of its requests."""


async def client(input, tools):
    """Call the right tool if the world says that the trial passes, and the next one if not."""
    world, cases = _current[0]
    case = cases[input]
    hit = world.passes(tools[0]["description"], case)
    return [{"name": TOOLS[(world.templates[case] + (not hit)) % len(TOOLS)], "arguments": {}}]


async def with_toolhone(
    world: World, trials: int = 3, rounds: int | None = None, **optimize
) -> Outcome:
    """Optimize in a world. `optimize` goes into the eval. Of many starts, the last one counts."""
    _current[:] = [(world, {request: case for case, request in enumerate(world.requests)})]
    optimization = partial(_optimization, world, trials, rounds or world.rounds)
    if not isinstance(world, Restarting):
        return await optimization(optimize | {"seed": world.seed})
    with tempfile.TemporaryDirectory() as root:
        for start in range(world.starts):
            world.begin_again(start)
            outcome = await optimization(
                optimize | {"seed": world.seed * world.starts + start}, root
            )
            if outcome.applied:
                break
    return outcome


async def _optimization(
    world: World, trials: int, rounds: int, optimize: dict, root: str | None = None
) -> Outcome:
    tools = [
        {"name": n, "description": BASELINE_TEXT, "inputSchema": {"type": "object"}} for n in TOOLS
    ]
    cases = [
        {"id": str(case), "input": request, "expect": [TOOLS[world.templates[case] % len(TOOLS)]]}
        for case, request in enumerate(world.requests)
    ]

    def propose(evidence):
        texts = list(world.shares)[len(evidence.candidates) :][: CANDIDATES // rounds]
        for text in texts:
            world.write(text, [int(case.id) for case in evidence.cases])
        return [{"id": text, "tools": {TOOLS[0]: {"description": text}}} for text in texts]

    eval = {
        "servers": {"world": {"tools": tools}},
        "cases": cases,
        "client": {"type": "python", "target": f"{__name__}:client"},
        "trials": trials,
        "concurrency": 1,
        "optimize": {"max_variants": CANDIDATES} | optimize,
    }
    result = await run_tool_optimization(eval, propose, root)
    if result.winner is None:
        return Outcome(False, world.calls)
    truth, gain = world.true_gain(result.winner.id), result.gain
    covered = gain.low <= truth <= gain.high
    return Outcome(result.recommendation == "apply", world.calls, truth, gain.estimate, covered)
