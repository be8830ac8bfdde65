"""Whether what a client did is what a case expects."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toolhone.inputs.cases import Case, ExpectedCall
from toolhone.inputs.patterns import found
from toolhone.trials.trial import Call
from toolhone.values import same, shown


class Grade(NamedTuple):
    reason: str
    """Why the trial failed; empty if it passed."""
    recall: tuple[int, int]
    precision: tuple[int, int]


def grade(case: Case, calls: Sequence[Call], answer: str) -> Grade:
    expected = case.triggered
    required = [call for call in expected.calls if call.required] if expected else []
    unmatched = _unmatched(required, calls)
    reasons = [_why_unmatched(call, calls) for call in unmatched] + overstepped(case, calls)
    if expected and expected.order == "strict" and not unmatched and not _in_order(required, calls):
        reasons.append(f"the calls were not in the order {', '.join(case.required)}")
    if (count := case.assertions.call_count) and len(calls) < count.least:
        reasons.append(f"{len(calls)} calls, but at least {count.least} are expected")
    reasons += _answer_problems(case, answer)
    reason = "; ".join(reasons)
    if expected is None:
        return Grade(reason, (int(not reason), 1), (int(not reason), 1))
    listed = sum(call.name in case.allowed for call in calls)
    return Grade(
        reason,
        recall=(len(required) - len(unmatched), len(required)) if required else (1, 1),
        precision=(listed, len(calls)) if calls else (int(not required), 1),
    )


def overstepped(case: Case, calls: Sequence[Call]) -> list[str]:
    """Failures that no later call can mend."""
    exclusive = case.triggered is not None and case.triggered.exclusive
    reasons = [
        f"{name} was called, but is {'forbidden' if name in case.forbid else 'not expected'}"
        for name in dict.fromkeys(call.name for call in calls)
        if name in case.forbid or (exclusive and name not in case.allowed)
    ]
    count = case.assertions.call_count
    if count and count.most is not None and len(calls) > count.most:
        reasons.append(f"{len(calls)} calls, but at most {count.most} are expected")
    return reasons


def awaits_calls(case: Case, calls: Sequence[Call]) -> bool:
    """Whether the case expects a call that has not been made yet."""
    count = case.assertions.call_count
    missing = Counter(case.required) - Counter(call.name for call in calls)
    return bool(missing) or (count is not None and len(calls) < count.least)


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


def _answer_problems(case: Case, answer: str) -> list[str]:
    """These name what was wanted and never quote the answer, since evidence shows them."""
    texts, patterns = case.assertions.contains_text, case.assertions.matches_pattern
    return [f"the answer lacks {shown(text)}" for text in texts if text not in answer] + [
        f"the answer does not match {shown(p)}" for p in patterns if not found(p, "", answer)
    ]
