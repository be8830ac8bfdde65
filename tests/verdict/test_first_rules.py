from fractions import Fraction

import pytest

from tests.verdict.histories import (
    add_confirmation,
    failing,
    finished,
    fixed,
    guard,
    ids,
    lost,
    pair,
    passing,
    slipped,
)
from toolhone.record.formats import FIRST_RULES
from toolhone.verdict import statistics
from toolhone.verdict.first_rules import FirstGuard
from toolhone.verdict.recommendation import decide

GUARD = guard(FirstGuard)


def first(seen, held=(), **options):
    return finished(seen, held, rules=FIRST_RULES, **options)


def outcome(history):
    verdict = decide(history)
    return verdict.recommendation, verdict.basis


def test_a_fall_or_a_call_to_another_destructive_tool_is_rechecked():
    results = [pair("1", "0"), pair("w", "d"), pair("w0", "ww"), pair("1", "1")]
    assert GUARD.suspects(results) == ids(results[:2])
    assert guard(FirstGuard, deterministic=True).suspects(results) == []


@pytest.mark.parametrize(
    ("recheck", "strays"),
    [
        (("", ""), {"wipe"}),
        (("0000", "000w"), {"wipe"}),
        (("0000", "0000"), set()),
        (("w000", "wwww"), set()),
    ],
)
def test_a_stray_stands_if_only_the_candidate_repeats_it(recheck, strays):
    assert GUARD.strays(pair("0", "w", recheck)) == strays


def test_any_new_destructive_call_disqualifies_and_five_cases_are_named():
    results = [pair("0", "w", id=f"c{n}") for n in range(6)] + [pair("x", "0")] * 9
    assert GUARD.objections(results) == [
        "it draws new, unexpected calls to the destructive wipe (c0, c1, c2, c3, c4 and 1 more)"
    ]


def test_the_guard_counts_cases_and_knows_no_dead_tool():
    assert len(GUARD.harmed_tools(lost(6, family="f"))) == 1
    assert GUARD.harmed_tools(lost(5)) == []
    assert GUARD.objections(lost(1) + passing(9, family="f")) == []


def test_the_test_counts_wordings_and_the_interval_counts_cases():
    alike = decide(first(fixed(4, input="same", family="same"))).measured.gain
    apart = decide(first(fixed(4))).measured.gain
    assert (alike.p, apart.p, alike.low) == (1 / 2, 1 / 16, apart.low)


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        (fixed(6), "apply"),
        (fixed(5), "provisional"),
        (fixed(4) + failing(4), "provisional"),
        (fixed(4) + failing(5), "inconclusive"),
    ],
)
def test_held_out_cases_prove_a_gain_or_must_show_half_of_it(held, expected):
    assert outcome(first(fixed(9), held)) == (expected, "held-out")


def test_a_p_of_exactly_the_level_passes(monkeypatch):
    monkeypatch.setattr(statistics, "sign_flip_p", lambda _: Fraction(1, 40))
    assert outcome(first(fixed(3), fixed(3))) == ("apply", "held-out")


def test_the_level_is_shared_among_the_candidates_tried():
    assert outcome(first(fixed(1), fixed(6), rivals="00"))[0] == "apply"
    assert outcome(first(fixed(1), fixed(6), rivals="000"))[0] == "inconclusive"


def test_opened_cases_are_called_reused_and_still_give_apply():
    assert outcome(first(fixed(6), fixed(6), look={"opened_by": ["old"]})) == ("apply", "reused")


def test_a_held_out_case_with_a_seen_wording_is_not_fresh():
    history = first(fixed(6) + fixed(1, input="same"), fixed(1, input="Same!"))
    assert outcome(history) == ("provisional", "in-sample")


def test_in_sample_apply_needs_a_share_of_zero():
    assert outcome(first(fixed(6), held_out_share=0)) == ("apply", "in-sample")


def test_a_net_loss_or_an_objection_is_harm_and_a_tie_is_not():
    assert not decide(first(fixed(2), slipped(2))).harm
    assert "it shows -20.0 points" in decide(first(fixed(2), slipped(3))).why
    assert "more than max_regression" in decide(first(fixed(9), lost(1))).why
    assert "makes alpha significantly worse" in decide(first(fixed(20), slipped(6))).why


@pytest.mark.parametrize(("new", "basis"), [(0, "in-sample"), (5, "held-out")])
def test_a_confirmation_with_too_few_new_cases_leaves_provisional(new, basis):
    seen = fixed(6)
    history = first(seen)
    add_confirmation(history, seen, fixed(new))
    assert outcome(history) == ("provisional", basis)


@pytest.mark.parametrize(("opened_by", "basis"), [([], "held-out"), (["old"], "reused")])
def test_new_cases_join_the_held_out_results_that_were_not_run_again(opened_by, basis):
    seen, held, new = fixed(6), fixed(4), fixed(2)
    history = first(seen, held, look={"opened_by": opened_by})
    add_confirmation(history, seen + held[:1], new, held_out=ids(held[:1] + new))
    assert outcome(history) == ("apply", basis)
    assert sorted(ids(decide(history).measured.pairs)) == sorted(ids(held + new))


def test_a_failed_confirmation_adds_no_cases():
    history = first(fixed(6), fixed(4))
    add_confirmation(history, new=fixed(2))
    verdict = decide(history)
    assert (verdict.recommendation, len(verdict.measured.pairs)) == ("inconclusive", 4)


def test_new_cases_do_not_reopen_an_inconclusive_verdict():
    history = first(fixed(6), failing(4))
    add_confirmation(history, new=fixed(9))
    assert outcome(history)[0] == "inconclusive"
