"""Whether what a client did is what a case expects."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toolhone.inputs.cases import Case
from toolhone.inputs.expectation import Assertions, Expectation, ExpectedCall, ToolsTriggered
from toolhone.inputs.patterns import found
from toolhone.trials.trial import Call
from toolhone.values import same, shown


class Grade(NamedTuple):
    """How one trial did."""

    reason: str
    """Why the trial failed; empty if it passed."""
    recall: tuple[int, int]
    precision: tuple[int, int]


def grade(case: Case, calls: Sequence[Call], answer: str) -> Grade:
    """Grade a client's calls and final text. A failure is explained against the case's label."""
    expectation = case.expectation
    grades = [_against(expectation, option, calls, answer) for option in _options(expectation)]
    return next((result for result in grades if not result.reason), grades[0])


def overstepped(case: Case, calls: Sequence[Call]) -> list[str]:
    """The failures that no later call can mend. Empty while any answer is within reach."""
    expectation = case.expectation
    return min(
        (_oversteps(expectation, option, calls) for option in _options(expectation)), key=bool
    )


def awaits_calls(case: Case, calls: Sequence[Call]) -> bool:
    """Whether every answer that is still within reach lacks a call."""
    expectation, made = case.expectation, Counter(call.name for call in calls)
    count = expectation.assertions.call_count
    if count is not None and len(calls) < count.least:
        return True
    return all(
        Counter(option.required if option else ()) - made
        for option in _options(expectation)
        if not _oversteps(expectation, option, calls)
    )


def _options(expectation: Expectation) -> Sequence[ToolsTriggered | None]:
    return expectation.answers or [None]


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
