import math
from fractions import Fraction
from statistics import NormalDist

import pytest

from tests.verdict.histories import (
    comparison,
    failing,
    fixed,
    lost,
    measure,
    on_a_sheet,
    on_sheets,
    pair,
    passing,
    started,
)
from toolhone.record.formats import FIRST_RULES, Ruling
from toolhone.verdict.comparison import compare, figures
from toolhone.verdict.margin import score_p
from toolhone.verdict.statistics import gain


def test_a_comparison_gives_both_scores_and_both_tails():
    found = comparison(fixed(4) + lost(1) + passing(2) + failing(3))
    assert (found.net, found.surplus, found.before, found.after) == (3, 3, 0.3, 0.6)
    assert (found.p, found.p_worse) == (Fraction(6, 32), Fraction(31, 32))


def test_the_family_is_the_unit_of_the_test_and_the_case_of_the_gain():
    found = comparison(fixed(9, family="f") + failing(1))
    assert (found.p, found.gain.estimate) == (Fraction(1, 2), 0.9)
    assert found.chance_of_fluke(Fraction(1, 40)) == 0


def test_fixed_broken_and_strayed_cases_are_listed():
    mended, broken, strayed = pair("100", "110"), pair("1", "0"), pair("0", "w")
    found = comparison([mended, broken, strayed, pair("110", "111"), pair("000", "100")])
    assert (found.fixed, found.broken, found.strayed) == ([mended], [broken], [strayed])
    assert len(found.objections) == 2


def test_a_comparison_of_other_pairs_keeps_no_figure_of_the_first():
    first = comparison(fixed(2))
    assert (first.net, first.on(lost(1)).net) == (2, -1)


def test_the_guard_takes_its_rules_from_the_optimization():
    history = started(fixed(1), max_regression=0.3)
    history.record.rulings.append(Ruling(case="c", wording="close it", reason="wrong"))
    guard = compare(history, []).guard
    assert (guard.max_regression, guard.destructive) == (0.3, {"wipe", "drop"})
    assert (guard.ruled_wrong, guard.deterministic) == ({("c", "close it")}, False)


def test_a_confirmation_is_guarded_as_its_client_needs():
    assert compare(started(fixed(1)), [], measure(deterministic=True)).guard.deterministic


def test_a_record_is_compared_by_the_rules_that_it_keeps():
    moved = [pair("0", "w"), pair("w", "0")]
    assert not compare(started(moved), moved).objections
    assert compare(started(moved, rules=FIRST_RULES), moved).objections


def test_figures_name_the_families_only_where_they_are_fewer_than_the_cases():
    assert figures(comparison(fixed(2))) == "+100.0 points on 2 cases (p = 0.25)"
    assert figures(comparison(lost(1) + passing(3, family="f"))) == (
        "-25.0 points on 4 cases in 2 families (p = 1)"
    )


def test_on_sheets_the_weaker_of_the_tests_by_sheet_and_by_family_stands():
    two_sheets = comparison(on_a_sheet(fixed(5)) + on_a_sheet(fixed(5)))
    one_family = comparison(on_sheets(fixed(6, family="f")))
    assert (two_sheets.p, one_family.p) == (Fraction(1, 4), Fraction(1, 2))
    assert comparison(on_a_sheet(lost(9))).p_worse == Fraction(1, 2)
    assert two_sheets.chance_of_fluke(Fraction(1, 50)) == Fraction(11, 1024)
    assert figures(two_sheets) == "+100.0 points on 10 cases, on 2 pairs of sheets (p = 0.25)"


def test_on_sheets_the_interval_is_the_wider_one():
    found = comparison(on_a_sheet(fixed(20)) + on_a_sheet(failing(20)))
    assert found.gain == gain([20, 0], Fraction(1, 2), [20, 20])


def test_under_tokens_families_take_the_score_test_and_sheets_the_t_test():
    def p(results):
        return compare(started(passing(1), goal="tokens", margin=0.25), results).p

    assert p(passing(12)) == pytest.approx(NormalDist().cdf(-2))
    assert p(fixed(1) + passing(1)) == score_p([1.25, 0.25], -0.75)
    assert p(on_sheets(passing(12))) == p(passing(12))
    two_sheets = on_a_sheet(passing(10)) + on_a_sheet(passing(30))
    assert p(two_sheets) == pytest.approx(1 / 2 - math.atan(2) / math.pi)
