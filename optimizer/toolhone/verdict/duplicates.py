"""Finds cases that say nearly the same thing, whatever their labels. Unlike a family's, their names
and numbers must be the same too.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from toolhone.inputs.cases import Case

_ALIKE = 0.8
"""The share of two requests' words that they must have in common."""
_LOOK_BACK = 50
"""Bounds the comparisons for each word, which keeps the search linear in the cases."""


def near_duplicates(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases in groups, most of them alone. The order of the cases makes no difference."""
    by_words: dict[frozenset[str], list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.wording, case.id)):
        by_words[frozenset(case.wording.split())].append(case)
    bags = list(by_words)
    uses = Counter(word for bag in bags for word in bag)
    leader = list(range(len(bags)))

    def head(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    # Two alike requests must share one of their few rarest words, so only those are indexed.
    holders: dict[str, list[int]] = defaultdict(list)
    for index, bag in enumerate(bags):
        rarest = sorted(bag, key=lambda word: (uses[word], word))
        rarest = rarest[: max(2, len(bag) - math.ceil(_ALIKE * len(bag)) + 1)]
        for other in {other for word in rarest for other in holders[word][-_LOOK_BACK:]}:
            if _alike(bag, bags[other]):
                leader[head(index)] = head(other)
        for word in rarest:
            holders[word].append(index)
    groups: dict[int, list[Case]] = defaultdict(list)
    for index, bag in enumerate(bags):
        groups[head(index)] += by_words[bag]
    return list(groups.values())


def _alike(a: frozenset[str], b: frozenset[str]) -> bool:
    shared = len(a & b)
    either = len(a) + len(b) - shared
    return shared >= _ALIKE * either or (shared >= 3 and either == shared + 1)


def conflicts(cases: Sequence[Case]) -> list[list[Case]]:
    """Near-identical cases that expect different tools."""
    groups = near_duplicates([case for case in cases if case.triggered and case.pool is None])
    return [group for group in groups if len({frozenset(case.required) for case in group}) > 1]
