import random
from fractions import Fraction
from itertools import combinations

import pytest

from tests.verdict.histories import case
from toolhone.verdict.duplicates import conflicts, near_duplicates


def saying(*words, **fields):
    return case(input=" ".join(words), **fields)


def words(stem, count):
    return [f"{stem}{n}" for n in range(count)]


def grouped(cases):
    return {frozenset(one.id for one in group) for group in near_duplicates(cases)}


@pytest.mark.parametrize(
    ("shared", "extra", "alike"),
    [
        (8, 2, True),
        (7, 2, False),
        (16, 4, True),
        (15, 4, False),
        (3, 1, True),
        (2, 1, False),
        (3, 2, False),
    ],
)
def test_requests_are_alike_at_four_fifths_of_their_words_or_one_word_past_three(
    shared, extra, alike
):
    short, long = saying(*words("s", shared)), saying(*words("s", shared), *words("x", extra))
    assert len(near_duplicates([short, long])) == (1 if alike else 2)


@pytest.mark.parametrize("seed", range(10))
def test_the_groups_equal_those_from_comparing_every_two_requests(seed):
    draw = random.Random(seed)
    vocabulary = words("w", 6 + seed)
    cases = [
        saying(*draw.sample(vocabulary, len(vocabulary) - draw.randint(2, 4))) for _ in range(14)
    ]
    groups = {one.id: {one.id} for one in cases}
    for a, b in combinations(cases, 2):
        first, second = set(a.input.split()), set(b.input.split())
        shared, either = len(first & second), len(first | second)
        if Fraction(shared, either) >= Fraction(4, 5) or (shared, either) == (3, 4):
            joined = groups[a.id] | groups[b.id]
            groups |= dict.fromkeys(joined, joined)
    assert grouped(cases) == grouped(cases[::-1]) == set(map(frozenset, groups.values()))


@pytest.mark.parametrize(("between", "found"), [(49, True), (50, False)])
def test_a_request_is_compared_with_the_last_fifty_that_share_a_rare_word(between, found):
    common = words("x", 7)
    ends = [saying(*common, "rare"), saying("z", "rare", *common)]
    crowd = [saying(f"y{n}", "rare", common[0]) for n in range(between)]
    # These make the other words common, so that only "rare" can bring the two together.
    filler = [saying(*words(f"f{n}x", 6), *common) for n in range(between + 1)]
    groups = grouped(ends + crowd + filler)
    assert (frozenset(one.id for one in ends) in groups) == found


def test_alike_requests_conflict_only_if_they_expect_different_tools():
    a, same, other = saying("hello"), saying("Hello!"), saying("hello", expect="beta")
    assert conflicts([a, same, saying("bye", expect="beta")]) == []
    assert [{one.id for one in group} for group in conflicts([a, other])] == [{a.id, other.id}]


def test_a_case_with_a_pool_or_with_no_label_conflicts_with_none():
    others = [saying("hello", expect="beta", pool=["beta"]), saying("hello", expect=None)]
    assert conflicts([saying("hello"), *others]) == []
