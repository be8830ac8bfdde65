import pytest

from tests.verdict.histories import add_confirmation, failing, finished, fixed, pair, pairs, passing
from toolhone.verdict.diagnosis import diagnose
from toolhone.verdict.recommendation import decide


def findings(seen, held=()):
    history = finished(seen, held)
    return diagnose(history, decide(history))


def overlaps(seen, held):
    return [(finding.tool, finding.rival) for finding in findings(seen, held)]


def taken(count):
    """Cases of alpha that beta takes, before and after."""
    return pairs(count, "b", "b")


@pytest.mark.parametrize(
    ("mixed_up", "cases", "named"),
    [(2, 8, True), (2, 7, False), (1, 8, False), (5, 20, True), (5, 21, False)],
)
def test_a_tool_is_named_with_eight_held_out_cases_of_which_a_quarter_are_mixed_up(
    mixed_up, cases, named
):
    assert (
        overlaps(fixed(1), taken(mixed_up) + passing(cases - mixed_up))
        == [("alpha", "beta")] * named
    )


@pytest.mark.parametrize(("stolen", "named"), [(2, True), (1, False)])
def test_calls_that_the_tool_takes_from_its_rival_are_mix_ups_too(stolen, named):
    held = passing(8) + pairs(stolen, "a", "a", expect="beta")
    assert overlaps(fixed(1), held) == [("alpha", "beta")] * named


@pytest.mark.parametrize(("unfixed", "named"), [(8, False), (7, True)])
def test_the_seen_gain_must_be_over_twenty_points_of_f1(unfixed, named):
    # From no hit to one, F1 rises to 2 / (2 + unfixed).
    assert bool(overlaps(fixed(1) + failing(unfixed), taken(8))) == named


def test_a_seen_gain_just_over_twenty_points_is_enough():
    assert overlaps(fixed(4) + failing(31), taken(8))  # 8 / 39


@pytest.mark.parametrize(("unfixed", "named"), [(38, False), (39, True)])
def test_the_held_out_gain_must_be_under_five_points_of_f1(unfixed, named):
    assert bool(overlaps(fixed(1), fixed(1) + taken(unfixed))) == named


def test_misses_with_no_rival_are_no_overlap():
    assert overlaps(fixed(1), failing(8)) == []


def test_two_tools_that_take_each_others_calls_are_reported_once():
    seen, held = fixed(1) + fixed(1, expect="beta"), taken(8) + pairs(8, "a", "a", expect="beta")
    assert overlaps(seen, held) == [("alpha", "beta")]


def test_without_held_out_cases_there_is_no_overlap_to_find():
    assert findings(fixed(8) + taken(8)) == []


def test_a_finding_gives_both_gains_in_points():
    [finding] = findings(fixed(1), pairs(8, "1", "b"))
    assert "gained 100 points of F1 on seen cases but -100 on its 8 held-out ones" in finding.text


def test_ten_clashes_of_labels_are_reported_with_six_cases_each():
    seen = [
        pair("0", "1", id=f"c{group}x{n}", input=f"ask{group}", expect=["alpha", "beta"][n % 2])
        for group in range(11)
        for n in range(7)
    ]
    found = findings(seen)
    assert len(found) == 10
    assert "c0x5 and 1 more are near-identical" in found[0].text


def test_only_the_latest_diagnosis_is_kept_for_the_reports():
    history = finished(fixed(1))
    verdict = decide(history)
    first = diagnose(history, verdict)
    assert diagnose(history, verdict) is first
    diagnose(history, decide(history))
    assert diagnose(history, verdict) is not first


def test_a_gain_that_is_judged_in_sample_shows_no_overlap_even_with_added_cases():
    seen = fixed(6, expect="beta") + fixed(1)
    history = finished(seen, held_out_share=0)
    add_confirmation(history, seen, taken(50))
    assert diagnose(history, decide(history)) == []
