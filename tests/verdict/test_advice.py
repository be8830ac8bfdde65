from dataclasses import replace
from fractions import Fraction

import pytest

from tests.verdict.histories import (
    WINNER,
    comparison,
    failing,
    finished,
    fixed,
    lost,
    pair,
    passing,
    started,
)
from toolhone.verdict.advice import after_no_gain, new_cases, to_settle
from toolhone.verdict.goal import Tokens
from toolhone.verdict.looks import judge
from toolhone.verdict.power import cases_for_margin, cases_to_prove, power

SEEN = fixed(5)


def settle(held, **changes):
    history = finished(SEEN, held)
    return to_settle(history, replace(judge(history, WINNER, comparison(SEEN)), **changes))


@pytest.mark.parametrize("held", [failing(3), lost(1)])
def test_more_cases_cannot_prove_a_gain_that_is_not_there(held):
    assert settle(held) == "Add new cases, and start anew from opt with better text."


def test_more_cases_cannot_help_once_the_level_is_spent():
    assert "start anew" in settle(fixed(1), next_level=Fraction(0))


def test_the_fresh_families_at_hand_count_towards_those_needed():
    needed = cases_to_prove(0.1, noise=0, alpha=0.02)
    assert settle(fixed(1) + failing(9)).startswith(f"Add about {needed - 10} new cases")


def test_changes_that_cancel_out_are_noise():
    measured = comparison([*fixed(3), *lost(1), pair("00", "10"), pair("11", "10"), *failing(4)])
    needed = cases_to_prove(0.2, noise=0.45 - 0.2, alpha=0.01)
    assert new_cases(started(SEEN), measured, 0.01, 0).startswith(f"Add about {needed} new")


def test_at_least_ten_cases_are_asked_for():
    assert settle(fixed(5)).startswith("Add about 10 new cases")
    assert "Begin with" not in settle(fixed(5))


def test_eight_tools_that_lack_cases_are_named():
    history = started(passing(1), editable=list("abcdefghi"))
    advice = new_cases(history, comparison(SEEN), 0.02, 0)
    assert advice.endswith("Begin with a, b, c, d, e, f, g, h.")


def test_after_no_gain_the_advice_says_what_the_cases_can_prove():
    history = started(SEEN)
    assert after_no_gain(history).endswith(power(history).summary)


def test_partial_gains_are_not_taken_for_less_than_no_noise():
    measured = comparison([pair("00", "10"), *failing(4)])
    needed = cases_to_prove(0.1, noise=0, alpha=0.01)
    assert new_cases(started(SEEN), measured, 0.01, 0).startswith(f"Add about {needed} new")


def test_under_tokens_the_cases_needed_are_those_that_rule_out_the_margin():
    measured = comparison(fixed(1) + lost(2) + passing(97))
    measured = replace(measured, goal=Tokens(Fraction(3, 100)))
    needed = cases_for_margin(0.03, noise=0.03, alpha=0.01, room=0.02)
    advice = new_cases(started(SEEN, goal="tokens"), measured, 0.01, 100)
    assert advice.startswith(f"Add about {needed - 100} new")


@pytest.mark.parametrize("goal", ["accuracy", "tokens"])
def test_there_is_advice_however_little_of_the_level_is_left(goal):
    history = finished(SEEN, fixed(1), goal=goal)
    looks = judge(history, WINNER, comparison(SEEN))
    assert "Add about" in to_settle(history, replace(looks, next_level=Fraction(1, 5**30)))
    assert "start anew" in to_settle(history, replace(looks, next_level=Fraction(1, 5**500)))
