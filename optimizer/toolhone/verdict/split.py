"""Step 1: which cases are held out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from toolhone.inputs.cases import HELD_OUT, PROTECTED, Case
from toolhone.values import digest
from toolhone.verdict.duplicates import near_duplicates

FEWEST_TO_SPLIT = 30
_LARGEST_SMALL_GROUP = 5


def held_out(
    cases: Sequence[Case], share: float, seed: int = 0, known: Collection[str] = ()
) -> list[str]:
    """The held-out ids. `known` holds the wording of cases that a proposer has already seen."""
    if tagged := [case for case in cases if case.tagged(HELD_OUT)]:
        return [case.id for case in tagged]
    if len(cases) < FEWEST_TO_SPLIT or not share:
        return []
    strata: dict[str, list[list[Case]]] = defaultdict(list)
    for group in _inseparable(cases):
        if not any(case.wording in known for case in group):
            strata[digest([seed, _label(group[0])])].append(group)
    free = sum(len(group) for groups in strata.values() for group in groups)
    rate = min(1.0, share * len(cases) / max(free, 1))
    chosen: list[str] = []
    # Each tool's remainder carries over to the next, so the total comes out right as well.
    owed = 0.0
    for _, groups in sorted(strata.items()):
        owed += rate * sum(map(len, groups))
        for group in sorted(groups, key=lambda group: digest([seed, group[0].wording])):
            if len(group) < 2 * owed:
                chosen += [case.id for case in group]
                owed -= len(group)
    return sorted(chosen)


def unseen(cases: Sequence[Case], seen: Sequence[Case]) -> list[Case]:
    """Those of `cases` that are no near-duplicate of a seen case."""
    known = {case.wording for case in seen}
    fresh = [case for case in cases if case.wording not in known]
    groups = _inseparable([*seen, *fresh])
    return [c for group in groups if not any(c.wording in known for c in group) for c in group]


def _inseparable(cases: Sequence[Case]) -> Iterator[list[Case]]:
    """Near-duplicates stay together, unless they are a template that most of a tool's cases share.

    Such a tool would be all seen or all held out. Then only identical requests stay together.
    """
    totals = Counter(map(_label, cases))
    for group in near_duplicates(cases):
        label, count = Counter(map(_label, group)).most_common(1)[0]
        if len(group) <= _LARGEST_SMALL_GROUP or 2 * count <= totals[label]:
            yield group
        else:
            same: dict[str, list[Case]] = defaultdict(list)
            for case in group:
                same[case.wording].append(case)
            yield from same.values()


def _label(case: Case) -> tuple[str, bool]:
    return min(case.required, default=""), case.tagged(PROTECTED)
