"""Deals cases onto sheets. The same cases always fall the same way, so arms can be paired."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from toolhone.inputs.cases import Case
from toolhone.trials.trial import Job, Phase
from toolhone.values import digest

PAIRS_FOR_A_TEST = 10
"""Six pairs can prove a gain only if every one shows it. Ten leave room for a tie or a loss."""

_MORE_FOR_A_TEST = 1.5
"""An answerer's lean averages out only over sheets, so tested cases go on shorter ones."""
_REQUEST_CHARS = 12_000
"""On one sheet, so that its requests fit the first page and its answer fits one call."""


def sheet_count(cases: int, size: int, tested: bool) -> int:
    """The sheets that one arm needs. `tested`: a verdict will rest on these alone."""
    if not tested:
        return math.ceil(cases / size)
    return min(cases, max(PAIRS_FOR_A_TEST, math.ceil(cases / size * _MORE_FOR_A_TEST)))


def deal(
    cases: Sequence[Case], size: int, tested: bool, families: Mapping[str, str]
) -> list[list[Case]]:
    """Spread each tool and family over the sheets, in an order that tells nothing."""

    def by_tool_and_family(case: Case) -> tuple[str, str, str]:
        family = families.get(case.id, case.wording)
        return digest(sorted(case.required)), digest(family), case.id

    ordered = sorted(cases, key=by_tool_and_family)
    lengths = {case.id: request_length(case) for case in cases}
    count = sheet_count(len(cases), size, tested)
    count = min(len(cases), max(count, math.ceil(sum(lengths.values()) / _REQUEST_CHARS)))
    while True:
        hands = [ordered[first::count] for first in range(count)]
        too_long = (sum(lengths[c.id] for c in hand) > _REQUEST_CHARS for hand in hands if hand[1:])
        if not any(too_long):
            return [sorted(hand, key=lambda case: digest([case.id, "place"])) for hand in hands]
        count = min(len(cases), count + 1 + count // 10)


def batches(jobs: Sequence[Job]) -> list[tuple[str, Phase, list[str]]]:
    """The arm, phase and cases of each set of jobs that is dealt together.

    A case's second trial goes into another set, and so to another answerer.
    """
    repeats: Counter[Job] = Counter()
    sets: dict[tuple[str, Phase, int], list[str]] = defaultdict(list)
    for job in jobs:
        repeats[job] += 1
        sets[job.arm, job.phase, repeats[job]].append(job.case)
    return [(arm, phase, cases) for (arm, phase, _), cases in sets.items()]


def request_length(case: Case) -> int:
    """About how many characters a case takes on a sheet."""
    earlier = sum(len(turn.model_dump_json(exclude_defaults=True)) for turn in case.history)
    return len(case.input) + earlier + sum(len(key) + 4 for key in case.pool or ()) + 25
