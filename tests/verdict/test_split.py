import random
from collections import Counter

import pytest

from tests.verdict.histories import case
from toolhone.verdict.split import held_out, seeded_share, unseen


def cases(count):
    return [case(f"ask{n}x", ["alpha", "beta"][n % 2]) for n in range(count)]


def says(id, text, tool="alpha"):
    return case(id, tool, input=text)


def test_a_seeded_share_is_held_out_and_balanced_by_tool():
    every = cases(100)
    held = held_out(every, 0.4)
    assert Counter(c.required for c in every if c.id in held) == {("alpha",): 20, ("beta",): 20}
    assert (
        held == held_out(random.Random(1).sample(every, 100), 0.4) != held_out(every, 0.4, seed=1)
    )


def test_under_thirty_cases_none_is_held_out():
    assert (held_out(cases(29), 0.4), len(held_out(cases(30), 0.4))) == ([], 12)


def test_tagged_cases_are_the_held_out_ones_however_the_tag_is_typed():
    every = [*cases(50), case("a", tags=["Held Out"]), case("b", tags=["held_out"])]
    assert held_out(every, 0.4) == ["a", "b"]


def test_near_duplicates_fall_on_one_side():
    every = []
    for n in range(40):
        text = f"show{n} the{n} open{n} tickets{n} now{n}"
        every += [
            says(f"{n}-a", text),
            says(f"{n}-b", f"{text.upper()}!"),
            says(f"{n}-c", f"please {text}"),
        ]
    assert set(Counter(id.partition("-")[0] for id in held_out(every, 0.4)).values()) == {3}


def test_cases_from_one_template_stay_on_one_side():
    every = [
        says(str(n), f"please would you kindly look up the state of my order number {n}")
        for n in range(50)
    ]
    assert held_out(every, 0.4) == []


def test_cases_that_were_seen_stay_seen():
    every = cases(100)
    held = held_out(every, 0.4, known={c.wording for c in every[:50]})
    assert len(held) == 40
    assert not set(held) & {c.id for c in every[:50]}


def test_a_seen_request_under_a_new_id_is_not_a_new_case():
    seen = [says("a", "reset my password for the vpn")]
    new = [says("b", "Please reset my password for the VPN"), says("c", "who runs payroll")]
    assert [c.id for c in unseen(new, seen)] == ["c"]


def share_of(every, share, known=(), last_choice=(), family=lambda one: one.id):
    return seeded_share(every, share, 0, known, last_choice, {one.id: family(one) for one in every})


def test_the_seed_is_zero_unless_one_is_given():
    assert held_out(cases(40), 0.4) == held_out(cases(40), 0.4, seed=0)


def test_families_that_are_given_are_not_guessed_again():
    assert held_out(cases(40), 0.4, families={one.id: "all" for one in cases(40)}) == []


@pytest.mark.parametrize(
    ("share", "held"), [(0, 0), (0.125, 0), (0.13, 1), (0.375, 1), (0.38, 2), (1, 4)]
)
def test_the_share_is_rounded_to_the_nearest_case_and_a_half_down(share, held):
    assert len(share_of(cases(4), share)) == held


def test_a_lone_case_is_held_out_if_it_is_mostly_owed():
    assert (share_of(cases(1), 0.4), share_of(cases(1), 0.6)) == ([], ["ask0x"])


def test_protected_cases_get_their_share_too():
    every = [case(f"c{n}", tags=["regression"] * (n < 20)) for n in range(100)]
    assert sum(int(id[1:]) < 20 for id in share_of(every, 0.5)) == 10


@pytest.mark.parametrize(("last", "from_last"), [(6, 0), (7, 1), (10, 4)])
def test_last_choices_only_make_up_the_share(last, from_last):
    every = cases(10)
    wordings = {one.wording for one in every[:last]}
    held = share_of(every, 0.4, last_choice=wordings)
    assert (len(held), len(wordings & set(held))) == (4, from_last)


def test_one_known_wording_keeps_its_whole_family_seen():
    held = share_of(cases(4), 1, known={"ask0x"}, family=lambda one: one.required)
    assert held == ["ask1x", "ask3x"]


def test_a_family_is_placed_by_its_first_wording_so_a_later_one_moves_nothing():
    def held(tails, tool):
        heads = [case(f"{n}-a", ["alpha", "beta"][n % 2]) for n in range(20)]
        rest = [case(f"{n}-{tail}", tool) for n in range(20) for tail in tails]
        found = share_of(heads + rest, 0.4, family=lambda one: one.id.partition("-")[0])
        return {id.partition("-")[0] for id in found}

    assert held("", "alpha") == held("b", "alpha") == held("c", "gamma")


def test_a_share_of_one_holds_out_every_case():
    assert len(share_of(cases(40), 1)) == 40
