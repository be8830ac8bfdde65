from dataclasses import replace
from fractions import Fraction

import pytest

from tests.verdict.histories import case, catalog, lost, measure, pair, passing, run, with_p
from toolhone.verdict.change import compare_runs


def changed(results, new_cases=None, tools=("alpha",), **header):
    cases = [one.case for one in results]
    old = run(results, cases=cases, id="old")
    new = run(
        [replace(one, before=one.after) for one in results], cases=new_cases or cases, **header
    )
    return compare_runs(old, catalog("alpha"), new, catalog(*tools), "pass_rate")


def losses(count):
    return [pair("1", "0", of=case(family=f"family {n}")) for n in range(count)]


@pytest.mark.parametrize(("count", "regression"), [(5, False), (6, True)])
def test_a_run_is_a_regression_if_it_is_worse_at_one_fortieth(count, regression):
    change = changed(losses(count))
    assert (change.regression, change.earlier, change.warnings) == (regression, "old", [])


def test_a_p_of_exactly_one_fortieth_is_a_regression():
    change = changed(lost(1))
    with_p(change.comparison, Fraction(1, 40))
    assert change.regression


def test_broken_cases_are_listed_and_held_to_no_limit():
    comparison = changed(losses(2)).comparison
    assert (len(comparison.broken), comparison.objections) == (2, [])


def test_a_case_that_was_edited_is_not_compared():
    change = changed([pair("1", "0", id="c")], [case("c", expect="beta")])
    assert (change.comparison.pairs, change.warnings) == (
        [],
        ["Run old shares no case with this one."],
    )


def test_other_tools_and_another_client_are_reported():
    change = changed(passing(1), tools=["beta"], measure=measure("search"))
    assert (change.tools_added, change.tools_removed) == (["beta"], ["alpha"])
    assert "differ in their client" in change.warnings[0]
