from fractions import Fraction

import pytest

from tests.verdict.histories import (
    add,
    case,
    fixed,
    give_up,
    guard,
    ids,
    lost,
    on_a_sheet,
    pair,
    run,
    trial,
    trials,
)
from toolhone.verdict.pairs import (
    by_family,
    by_sheet,
    group,
    in_families,
    mean,
    paired,
    passes,
    score,
    with_rechecks,
)

CASE = case()


@pytest.mark.parametrize(
    ("values", "expected"),
    [([], 0), ([3], 3), ([1, 2], Fraction(3, 2)), ([1, 0, 0], Fraction(1, 3))],
)
def test_a_mean_is_exact(values, expected):
    assert mean(values) == expected


@pytest.mark.parametrize("marks", ["", "0", "1", "00", "10", "11", "100", "110", "111"])
def test_a_case_scores_the_share_of_its_trials_that_passed(marks):
    assert score(trials(CASE, marks)) == Fraction(marks.count("1"), len(marks) or 1)


def test_a_whole_score_is_a_plain_integer_since_fractions_are_slow():
    assert {type(score(trials(CASE, marks))) for marks in ("00", "11")} == {int}


def test_another_metric_is_the_mean_of_the_trials_scores():
    both = [trial(CASE, False, recall=(1, 2)), trial(CASE, True, recall=(2, 2))]
    assert score(both, "tool_recall") == Fraction(3, 4)


@pytest.mark.parametrize(
    ("threshold", "marks", "expected"),
    [
        (None, "1100", False),
        (None, "11100", True),
        (0.5, "1100", True),
        (0.5, "11000", False),
        (1, "1110", False),
        (1, "1111", True),
    ],
)
def test_a_case_passes_on_most_trials_or_at_its_threshold(threshold, marks, expected):
    assert passes(case(passThreshold=threshold), trials(CASE, marks)) == expected


def test_a_tagged_case_is_protected_and_one_that_passed_is_inferred():
    results = [pair("0", "0", protected=True), pair("1", "0"), pair("0", "1")]
    assert [group(one.case, run(results)) for one in results] == ["protected", "inferred", None]


def test_the_grouping_run_decides_the_group_where_there_is_one():
    results, again = [pair("1", "0", of=CASE)], run([pair("0", "0", of=CASE)])
    both = run(results, {"new": results})
    assert paired([CASE], both, both, "new", "pass_rate")[0].group == "inferred"
    assert paired([CASE], both, both, "new", "pass_rate", again)[0].group is None


def test_only_planned_trials_enter_a_change():
    results = [pair("111", "100", recheck=("0000", "1111"), of=CASE)]
    round = run(arms={"new": results})
    add(round, trials(CASE, "11"), "new", "screen")
    [made] = paired([CASE], run(results), round, "new", "pass_rate")
    assert made.change == Fraction(-2, 3)
    assert (score(made.recheck_before), score(made.recheck_after)) == (0, 1)


def test_a_case_that_lacks_either_arm_has_no_pair():
    a, b, c = fixed(3)
    made = paired([a.case, b.case, c.case], run([a, b]), run(arms={"x": [b, c]}), "x", "pass_rate")
    assert ids(made) == ids([b])


def test_a_case_that_cannot_be_run_under_a_candidate_counts_as_lost():
    both = run([pair("1", "1", of=CASE)])
    give_up(both, CASE, "new")
    assert paired([CASE], both, both, "new", "pass_rate")[0].change == -1


def test_a_case_with_no_named_family_goes_by_its_wording():
    results = [pair("0", "1", id="a"), pair("0", "1", id="b", input="Hello, there")]
    both, cases = run(results, {"new": results}), [one.case for one in results]
    made = paired(cases, both, both, "new", "pass_rate", None, {"a": "named"})
    assert [one.family for one in made] == ["named", "hello there"]


def test_each_family_weighs_as_much_as_one_case():
    results = fixed(3, family="f") + lost(1, family="f") + fixed(2)
    assert [len(family) for family in by_family(results)] == [4, 1, 1]
    assert in_families(results, lambda one: one.change) == Fraction(1, 2) + 2


def test_a_protected_case_that_cannot_be_run_under_a_deterministic_candidate_is_broken():
    one = pair("1", "1", protected=True)
    both = run([one])
    give_up(both, one.case, "new")
    made = paired([one.case], both, both, "new", "pass_rate")
    assert guard(deterministic=True).broken(made) == made != []


def test_a_later_run_gives_its_rechecks_to_the_cases_that_had_them_there():
    late, early = pair("1", "0", of=CASE), pair("1", "0", recheck=("1", "0"))
    later = run(arms={"new": [pair("1", "0", recheck=("1111", "1100"), of=CASE)]})
    updated, kept = with_rechecks([late, early], later, "new")
    assert (score(updated.recheck_before), score(updated.recheck_after)) == (1, Fraction(1, 2))
    assert (updated.change, kept) == (-1, early)


def test_pairs_go_by_the_sheet_of_their_first_trial_and_else_by_family():
    [first], second = on_a_sheet(fixed(1)), on_a_sheet(fixed(3))
    second[0].after.extend(first.after)
    groups = by_sheet([first, *second, *fixed(2, family="f"), *fixed(1)])
    assert [len(group) for group in groups] == [1, 3, 2, 1]


def test_a_later_recheck_that_lacks_the_baseline_clears_nothing():
    fallen = [pair("1", "0", of=CASE)]
    later = run(arms={"new": [pair("1", "0", recheck=("", "0000"), of=CASE)]})
    assert guard().broken(with_rechecks(fallen, later, "new")) == fallen
