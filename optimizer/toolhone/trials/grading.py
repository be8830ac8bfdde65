"""Whether what a client did is what a case expects."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toolhone.inputs.cases import Case
from toolhone.inputs.expectation import (
    NO_LOOKUPS,
    Assertions,
    Expectation,
    ExpectedCall,
    Lookups,
    ToolsTriggered,
)
from toolhone.inputs.patterns import found
from toolhone.trials.trial import Call
from toolhone.values import same, shown


class Grade(NamedTuple):
    """How one trial did."""

    reason: str
    """Why the trial failed; empty if it passed."""
    recall: tuple[int, int]
    precision: tuple[int, int]
    lookups: frozenset[int] = frozenset()
    """The places of the calls that were only lookups."""


class _Reading(NamedTuple):
    """A trial's calls, read as an attempt at one of the answers."""

    answer: ToolsTriggered | None
    calls: Sequence[Call]
    """Without the lookups."""
    lookups: set[int]


def grade(case: Case, calls: Sequence[Call], answer: str, lookups: Lookups = NO_LOOKUPS) -> Grade:
    """Grade a client's calls and final text. A failure is explained against the case's label."""
    expectation, grades = case.expectation, []
    for reading in _readings(expectation, calls, lookups):
        result = _against(expectation, reading.answer, reading.calls, answer)
        if result.reason and reading.lookups and not reading.calls:
            # Nothing followed, so they were not steps on the way but the client's choice.
            result = _against(expectation, reading.answer, calls, answer)
        elif reading.lookups:
            result = result._replace(lookups=frozenset(reading.lookups))
        grades.append(result)
    return next((result for result in grades if not result.reason), grades[0])


def overstepped(case: Case, calls: Sequence[Call], lookups: Lookups = NO_LOOKUPS) -> list[str]:
    """The failures that no later call can mend. Empty while any answer is within reach."""
    readings = _readings(case.expectation, calls, lookups)
    return min((_oversteps(case.expectation, r.answer, r.calls) for r in readings), key=bool)


def awaits_calls(case: Case, calls: Sequence[Call], lookups: Lookups = NO_LOOKUPS) -> bool:
    """Whether every answer that is still within reach lacks a call, or has had only lookups."""
    expectation = case.expectation
    count = expectation.assertions.call_count

    def lacks_a_call(reading: _Reading) -> bool:
        required = Counter(reading.answer.required if reading.answer else ())
        too_few = count is not None and len(reading.calls) < count.least
        only_lookups = bool(reading.lookups) and not reading.calls
        return too_few or only_lookups or bool(required - Counter(c.name for c in reading.calls))

    return all(
        lacks_a_call(reading)
        for reading in _readings(expectation, calls, lookups)
        if not _oversteps(expectation, reading.answer, reading.calls)
    )


def ends_in_a_lookup(case: Case, calls: Sequence[Call], lookups: Lookups) -> bool:
    """Whether the last call is a lookup on the way to some answer."""
    return any(len(calls) - 1 in r.lookups for r in _readings(case.expectation, calls, lookups))


def _readings(expectation: Expectation, calls: Sequence[Call], lookups: Lookups) -> list[_Reading]:
    names, readings = [call.name for call in calls], []
    for answer in expectation.answers or [None]:
        places = expectation.lookups_among(names, answer, lookups)
        rest = [call for place, call in enumerate(calls) if place not in places]
        readings.append(_Reading(answer, rest, places))
    return readings


def _against(
    expectation: Expectation, expected: ToolsTriggered | None, calls: Sequence[Call], answer: str
) -> Grade:
    required = [call for call in expected.calls if call.required] if expected else []
    unmatched = _unmatched(required, calls)
    reasons = [_why_unmatched(call, calls) for call in unmatched]
    reasons += _oversteps(expectation, expected, calls)
    if expected and expected.order == "strict" and not unmatched and not _in_order(required, calls):
        reasons.append(f"the calls were not in the order {', '.join(expected.required)}")
    if (count := expectation.assertions.call_count) and len(calls) < count.least:
        reasons.append(f"{len(calls)} calls, but at least {count.least} are expected")
    reasons += _answer_problems(expectation.assertions, answer)
    reason = "; ".join(reasons)
    if expected is None:
        return Grade(reason, (int(not reason), 1), (int(not reason), 1))
    listed = sum(call.name in expected.listed for call in calls)
    return Grade(
        reason,
        recall=(len(required) - len(unmatched), len(required)) if required else (1, 1),
        precision=(listed, len(calls)) if calls else (int(not required), 1),
    )


def _oversteps(
    expectation: Expectation, expected: ToolsTriggered | None, calls: Sequence[Call]
) -> list[str]:
    reasons = []
    for name in dict.fromkeys(call.name for call in calls):
        if name in expectation.forbid:
            reasons.append(f"{name} was called, but is forbidden")
        elif expected and expected.exclusive and name not in expected.listed:
            reasons.append(f"{name} was called, but is not expected")
    count = expectation.assertions.call_count
    if count and count.most is not None and len(calls) > count.most:
        reasons.append(f"{len(calls)} calls, but at most {count.most} are expected")
    return reasons


def matches(expected: object, observed: object) -> bool:
    """Partial and recursive: what `expected` leaves out may be anything."""
    if isinstance(expected, dict) and "$pattern" in expected:
        flags = str(expected.get("$flags", ""))
        return isinstance(observed, str) and found(str(expected["$pattern"]), flags, observed)
    if isinstance(expected, dict):
        return isinstance(observed, dict) and all(
            key in observed and matches(value, observed[key]) for key, value in expected.items()
        )
    if isinstance(expected, list) and isinstance(observed, list):
        return len(expected) == len(observed) and all(map(matches, expected, observed))
    return same(expected, observed)


def _satisfies(call: Call, expected: ExpectedCall) -> bool:
    if call.name != expected.name:
        return False
    return not expected.arguments or matches(expected.arguments, call.arguments)


def _unmatched(required: list[ExpectedCall], calls: Sequence[Call]) -> list[ExpectedCall]:
    """One call satisfies one expectation, so a loose one must not take a strict one's call."""
    fits = [[_satisfies(call, expected) for call in calls] for expected in required]
    if all(sum(column) <= 1 for column in zip(*fits, strict=True)):
        return [expected for expected, row in zip(required, fits, strict=True) if not any(row)]
    from scipy.optimize import linear_sum_assignment

    pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    matched = {int(row) for row, column in pairs if fits[row][column]}
    return [expected for row, expected in enumerate(required) if row not in matched]


def _in_order(required: list[ExpectedCall], calls: Sequence[Call]) -> bool:
    rest = iter(calls)
    return all(any(_satisfies(call, expected) for call in rest) for expected in required)


def _why_unmatched(expected: ExpectedCall, calls: Sequence[Call]) -> str:
    if not any(call.name == expected.name for call in calls):
        return f"{expected.name} was not called"
    if expected.arguments:
        return f"{expected.name} was not called with {shown(expected.arguments)}"
    return f"{expected.name} was called too few times"


def _answer_problems(assertions: Assertions, answer: str) -> list[str]:
    """These name what was wanted and never quote the answer, since evidence shows them."""
    texts, patterns = assertions.contains_text, assertions.matches_pattern
    return [f"the answer lacks {shown(text)}" for text in texts if text not in answer] + [
        f"the answer does not match {shown(p)}" for p in patterns if not found(p, "", answer)
    ]
