"""Step 1: which cases are held out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from toolhone.inputs.cases import HELD_OUT, PROTECTED, Case
from toolhone.inputs.families import Request, family_names, family_numbers
from toolhone.values import digest

FEWEST_TO_SPLIT = 30

Family = list[Case]


def held_out(
    cases: Sequence[Case],
    share: float,
    seed: int = 0,
    known: Collection[str] = (),
    last_choice: Collection[str] = (),
    families: Mapping[str, str] | None = None,
) -> list[str]:
    """The ids of the cases to hold out: the tagged ones, or else a share of the families.

    A family is never chosen if it has a wording in `known`, and only to make up the share if it
    has one in `last_choice`. `families` is what `family_names` gives, if that is at hand.
    """
    if tagged := [case.id for case in cases if case.tagged(HELD_OUT)]:
        return tagged
    if len(cases) < FEWEST_TO_SPLIT:
        return []
    return seeded_share(cases, share, seed, known, last_choice, families or family_names(cases))


def seeded_share(
    cases: Sequence[Case],
    share: float,
    seed: int,
    known: Collection[str],
    last_choice: Collection[str],
    families: Mapping[str, str],
) -> list[str]:
    """The ids of a share of the cases, balanced by tool, with each family whole or not at all."""
    by_name: dict[str, Family] = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.wording, case.id)):
        by_name[families[case.id]].append(case)
    first: list[Family] = []
    last: list[Family] = []
    for family in by_name.values():
        wordings = [case.wording for case in family]
        if not any(wording in known for wording in wordings):
            (last if any(wording in last_choice for wording in wordings) else first).append(family)
    wanted = share * len(cases)
    chosen = _balanced(first, wanted, seed)
    chosen += _balanced(last, wanted - sum(map(len, first)), seed)
    return sorted(chosen)


def unseen(cases: Sequence[Case], seen: Sequence[Case]) -> list[Case]:
    """Those of `cases` that are of no seen case's family."""
    numbers = family_numbers([Request.of(case) for case in (*cases, *seen)])
    taken = set(numbers[len(cases) :])
    return [case for case, number in zip(cases, numbers, strict=False) if number not in taken]


def _balanced(families: Sequence[Family], wanted: float, seed: int) -> list[str]:
    """About `wanted` cases, with the same share of each tool's."""
    strata: dict[str, list[Family]] = defaultdict(list)
    for family in families:
        first = family[0]
        label = min(first.required, default=""), first.tagged(PROTECTED)
        strata[digest([seed, label])].append(family)
    rate = min(1.0, wanted / max(sum(map(len, families)), 1))
    chosen: list[str] = []
    # Each tool's remainder carries over to the next, so the total comes out right as well.
    owed = 0.0
    for _, stratum in sorted(strata.items()):
        owed += rate * sum(map(len, stratum))
        for family in sorted(stratum, key=lambda family: digest([seed, family[0].wording])):
            if len(family) < 2 * owed:
                chosen += [case.id for case in family]
                owed -= len(family)
    return chosen
