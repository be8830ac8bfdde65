import random
from collections import Counter

from tests.kit import case
from toolhone.inputs.cases import Case
from toolhone.verdict.duplicates import conflicts
from toolhone.verdict.split import held_out, unseen


def cases(count):
    return [Case.model_validate(case(n)) for n in range(count)]


def says(id, text, tool="alpha"):
    return Case(id=id, input=text, expect=[tool])


def test_a_seeded_share_is_held_out_and_balanced_by_tool():
    own = cases(100)
    held = held_out(own, 0.4)
    assert Counter(c.required for c in own if c.id in held) == {("alpha",): 20, ("beta",): 20}
    assert held == held_out(random.Random(1).sample(own, 100), 0.4) != held_out(own, 0.4, seed=1)


def test_under_thirty_cases_none_is_held_out():
    assert (held_out(cases(29), 0.4), len(held_out(cases(30), 0.4))) == ([], 12)


def test_tagged_cases_are_the_held_out_ones_however_the_tag_is_typed():
    own = [
        *cases(50),
        *(Case.model_validate(case(n, t)) for n, t in [(50, "Held Out"), (51, "held_out")]),
    ]
    assert held_out(own, 0.4) == ["id50x", "id51x"]


def test_near_duplicates_fall_on_one_side():
    own = []
    for n in range(40):
        text = f"show{n} the{n} open{n} tickets{n} now{n}"
        own += [
            says(f"{n}-a", text),
            says(f"{n}-b", f"{text.upper()}!"),
            says(f"{n}-c", f"please {text}"),
        ]
    assert set(Counter(id.partition("-")[0] for id in held_out(own, 0.4)).values()) == {3}


def test_cases_from_one_template_stay_on_one_side():
    own = [
        says(str(n), f"please would you kindly look up the state of my order number {n}")
        for n in range(50)
    ]
    assert held_out(own, 0.4) == []


def test_cases_that_were_seen_stay_seen():
    own = cases(100)
    held = held_out(own, 0.4, known={c.wording for c in own[:50]})
    assert len(held) == 40
    assert not set(held) & {c.id for c in own[:50]}


def test_a_seen_request_under_a_new_id_is_not_a_new_case():
    seen = [says("a", "reset my password for the vpn")]
    new = [says("b", "Please reset my password for the VPN"), says("c", "who runs payroll")]
    assert [c.id for c in unseen(new, seen)] == ["c"]


def test_near_identical_cases_with_different_labels_are_found():
    own = [
        says("a", "list all my storage accounts"),
        says("b", "list my storage accounts", "beta"),
        says("c", "hi"),
    ]
    assert [{c.id for c in group} for group in conflicts(own)] == [{"a", "b"}]
