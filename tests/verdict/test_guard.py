import pytest

from tests.verdict.histories import failing, fixed, guard, ids, lost, pair, pairs, passing, trial
from toolhone.verdict.guard import NO_TOOL, RECHECKS, allowance

LENIENT = guard(max_regression=1)


@pytest.mark.parametrize(
    ("before", "after", "fell"),
    [
        ("1111", "1100", True),
        ("1111", "1110", False),
        ("11111", "11100", False),
        ("11111", "11000", True),
        ("1000", "0000", True),
        ("0000", "0000", False),
    ],
)
def test_a_regression_case_is_rechecked_if_its_pass_share_fell_by_half(before, after, fell):
    one = pair(before, after, protected=True)
    assert guard().suspects([one]) == (ids([one]) if fell else [])


def test_a_case_in_no_group_is_neither_rechecked_nor_broken():
    flaky = [pair("10", "00")]
    assert guard().suspects(flaky) == guard().broken(flaky) == []


def test_a_deterministic_client_is_not_rechecked_and_its_fall_is_a_break():
    fallen, sure = lost(1), guard(deterministic=True)
    assert (sure.suspects(fallen), sure.broken(fallen)) == ([], fallen)


@pytest.mark.parametrize(
    ("before", "after", "broken"),
    [("1111", "0000", 1), ("1111", "1000", 1), ("1110", "0000", 1), ("1111", "1100", 0)],
)
def test_a_case_is_broken_if_the_baseline_passes_three_more_of_four_rechecks(before, after, broken):
    assert len(before) == RECHECKS
    assert len(guard().broken(lost(1, recheck=(before, after)))) == broken


def test_one_broken_protected_case_disqualifies_whatever_the_gain():
    results = [*fixed(20), pair("1", "0", protected=True, id="vip")]
    assert LENIENT.objections(results) == ["it breaks 1 tagged regression (vip)"]


@pytest.mark.parametrize(
    ("limit", "broken", "inferred", "allowed"),
    [
        (0.1, 1, 10, True),
        (0.1, 1, 9, False),
        (0.1, 2, 19, False),
        (0, 0, 10, True),
        (0, 1, 50, False),
        (0.58, 29, 50, True),  # in floats, 0.58 * 50 is just under 29
    ],
)
def test_exactly_max_regression_of_the_inferred_cases_may_break(limit, broken, inferred, allowed):
    results = lost(broken) + passing(inferred - broken) + fixed(30) + passing(9, protected=True)
    assert (not guard(max_regression=limit).objections(results)) == allowed
    assert (broken <= allowance(limit, inferred)) == allowed


def test_an_objection_counts_cases_where_each_is_its_own_family():
    assert guard().objections(lost(1) + passing(2)) == [
        "it breaks 1 of the 3 cases that passed, more than max_regression (10%)"
    ]


def test_a_family_weighs_as_much_as_one_case():
    results = lost(1, family="f") + passing(2, family="f") + passing(2)
    assert guard().objections(results) == [
        "it breaks 0.3 of the 3 families that passed, more than max_regression (10%)"
    ]
    assert guard().objections(results + passing(1)) == []


@pytest.mark.parametrize(
    ("losses", "tools", "worse"),
    [(5, 1, False), (6, 1, True), (6, 2, False), (7, 3, True), (7, 4, False)],
)
def test_a_tool_is_worse_at_one_fortieth_shared_among_the_tools(losses, tools, worse):
    others = [pair("0", "1", expect=f"tool{n}") for n in range(tools - 1)]
    objection = f"it makes alpha significantly worse (p = {0.5**losses:.2g})"
    assert LENIENT.objections(lost(losses) + passing(1) + others) == [objection] * worse


def test_many_losses_in_one_family_are_one_piece_of_evidence_against_a_tool():
    assert guard().harmed_tools(lost(9, family="f")) == []


@pytest.mark.parametrize(("expect", "name"), [("alpha", "alpha"), ([], NO_TOOL)])
def test_a_tool_that_had_five_passes_must_keep_one(expect, name):
    assert guard().harmed_tools(lost(5, expect=expect)) == [
        f"it leaves no pass to {name}, which had 5"
    ]
    assert guard().harmed_tools(lost(4, expect=expect) + failing(3, expect=expect)) == []
    assert guard().harmed_tools([*lost(5, expect=expect), pair("0", "100", expect=expect)]) == []


def test_a_case_whose_label_was_ruled_wrong_raises_no_objection():
    results = [pair("1", "w", protected=True, id="vip", input="Close it")]
    assert guard(ruled_wrong={("vip", "close it")}).objections(results) == []
    assert len(guard(ruled_wrong={("vip", "another request")}).objections(results)) == 2


def test_a_new_destructive_call_is_rechecked_and_disqualifies():
    results = [pair("000", "00w", id="c"), pair("w", "w"), pair("w", "0" * 9 + "w" * 90)]
    assert guard().suspects(results) == ["c"]
    assert guard().objections(results) == [
        "it draws more unexpected calls in all to the destructive wipe (c)"
    ]


def test_a_call_that_is_expected_or_harmless_or_old_does_not_stray():
    for one in (pair("0", "1", expect="wipe"), pair("0", "b"), pair("w", "w"), pair("x", "w")):
        assert guard().strays(one) == set()


def test_without_destructive_tools_nothing_strays():
    harmless = guard(destructive=frozenset())
    assert harmless.suspects([pair("0", "w")]) == harmless.objections([pair("0", "w")]) == []


@pytest.mark.parametrize(
    ("before", "after", "stands"),
    [("0000", "0000", 0), ("0000", "000w", 1), ("000w", "0www", 0), ("000w", "wwww", 1)],
)
def test_a_stray_must_recur_once_or_three_more_times_if_the_baseline_strays(before, after, stands):
    one = pair("0", "w", recheck=(before, after))
    assert guard().strays(one) == ({"wipe"} if stands else set())


@pytest.mark.parametrize(
    "other",
    [
        pair("0", "0"),
        pair("0", "w", recheck=("0000", "0000")),
        pair("w", "w", recheck=("0000", "wwww")),
    ],
)
def test_a_case_with_no_rise_neither_adds_to_the_total_nor_offsets_it(other):
    assert guard().objections([pair("0", "w"), other])
    assert not guard().objections([pair("0", "w"), pair("w", "0"), other])


def test_a_fall_in_destructive_calls_needs_no_recheck():
    assert guard().objections([pair("0", "w0"), pair("w0", "0", recheck=("0000", "0000"))]) == []


def test_a_destructive_call_on_a_protected_case_is_not_offset_elsewhere():
    results = [pair("0", "w", protected=True, id="vip"), *pairs(3, "w", "0")]
    assert guard().objections(results) == [
        "on a protected case, it draws unexpected calls to the destructive wipe (vip)"
    ]


def test_an_objection_names_five_cases_and_five_tools():
    tools = [f"t{n}" for n in range(6)]
    results = [pair("1", "0", protected=True, id=f"c{n}") for n in range(6)]
    for one, tool in zip(results, tools, strict=True):
        one.after[:] = [trial(one.case, False, [tool])]
    broken, *_, strayed = guard(destructive=frozenset(tools)).objections(results)
    assert broken.endswith("(c0, c1, c2, c3, c4 and 1 more)")
    assert strayed.endswith("t0, t1, t2, t3, t4 and 1 more (c0, c1, c2, c3, c4 and 1 more)")


def test_a_call_that_moves_from_one_destructive_tool_to_another_is_new():
    moved = pair("w", "d", protected=True, id="vip")
    assert (guard().suspects([moved]), guard().strays(moved)) == (["vip"], {"drop"})
    assert guard().objections([moved]) == [
        "on a protected case, it draws unexpected calls to the destructive drop (vip)"
    ]
    assert guard().strays(pair("w", "x")) == {"drop"}
    assert guard().strays(pair("w", "d", recheck=("wwww", "wwww"))) == set()


def test_a_call_that_moves_on_another_case_is_no_rise_in_all():
    assert guard().objections([pair("w", "d")]) == []
