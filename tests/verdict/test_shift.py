from fractions import Fraction

import pytest

from tests.verdict.histories import add, add_round, fixed, lost, measure, passing, started
from toolhone.verdict.shift import (
    FIRST_PROBE,
    WIDER_PROBE,
    Probe,
    baseline_before,
    baseline_for,
    baseline_run,
    each_round_has_a_baseline,
    probe,
    probe_order,
)

A_LITTLE = Fraction(1, 10**6)


def at(p):
    return Probe(then=1, now=0, p=p)


def test_a_probe_is_of_sixteen_cases_and_a_wider_one_of_a_hundred():
    assert (FIRST_PROBE, WIDER_PROBE) == (16, 100)


def test_a_probe_is_widened_at_one_eighth():
    assert at(Fraction(1, 8)).is_suspicious
    assert not at(Fraction(1, 8) + A_LITTLE).is_suspicious


def test_a_probe_shows_a_shift_at_one_in_a_hundred():
    assert at(Fraction(1, 100)).shows_shift
    assert not at(Fraction(1, 100) + A_LITTLE).shows_shift


def test_a_round_is_compared_with_the_latest_whole_baseline_up_to_its_time():
    seen = fixed(1)
    history = started(seen)
    first = add_round(history, {"a": seen})
    add_round(history, {"b": seen}, baseline=seen, status="failed")
    shifted = add_round(history, {"c": seen}, baseline=seen)
    last = add_round(history, {"d": seen})
    assert (
        baseline_for(history, first) is baseline_before(history, shifted) is baseline_run(history)
    )
    assert baseline_for(history, shifted) is baseline_for(history, last) is shifted


@pytest.mark.parametrize(("families", "probed"), [(6, 0), (7, 7)])
def test_families_too_few_to_show_a_shift_are_not_probed(families, probed):
    history = started(passing(families - 1) + passing(3, family="f"), passing(5))
    assert len(probe_order(history)) == probed


def test_a_deterministic_client_is_not_probed():
    assert probe_order(started(passing(9), measure=measure(deterministic=True))) == []


def test_the_order_of_a_probe_does_not_follow_the_order_of_the_cases():
    seen = passing(9)
    assert probe_order(started(seen)) == probe_order(started(seen[::-1]))


@pytest.mark.parametrize(("changed", "now"), [(lost, 0.25), (fixed, 1)])
def test_a_probe_finds_a_change_either_way_on_the_cases_that_both_runs_have(changed, now):
    probed, unprobed, unknown = changed(3) + passing(1), passing(1), passing(1)
    history = started(probed + unprobed)
    round = add_round(history, {"a": probed})
    for one in probed + unknown:
        add(round, one.after, phase="probe")
    cases = [one.case for one in probed + unprobed + unknown]
    assert probe(history, round, cases) == Probe(then=1.25 - now, now=now, p=Fraction(1, 8))


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ({"held_out_share": 0}, True),
        ({"held_out_share": 0.4}, False),
        ({"held_out_share": 0, "held": passing(1)}, False),
        ({"held_out_share": 0, "measure": measure(deterministic=True)}, False),
    ],
)
def test_with_nothing_held_out_each_round_has_its_baseline(setup, expected):
    assert each_round_has_a_baseline(started(passing(9), **setup)) == expected


def test_a_round_that_has_a_baseline_anyway_is_not_probed():
    assert probe_order(started(passing(9), held_out_share=0)) == []
