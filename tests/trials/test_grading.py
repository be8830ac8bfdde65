from fractions import Fraction

import pytest

from toolhone.inputs.cases import Case
from toolhone.trials.grading import grade, matches
from toolhone.trials.trial import Call, Trial


def long(*calls, **more):
    return {"assertions": {"toolsTriggered": {"calls": list(calls)} | more}}


def graded(expectation, *calls, answer=""):
    made = [Call(c, {}) if isinstance(c, str) else Call(*c) for c in calls]
    return grade(Case.model_validate({"id": "c", "input": "x"} | expectation), made, answer)


A, B = {"name": "a"}, {"name": "b"}


@pytest.mark.parametrize(
    ("expectation", "calls", "passed"),
    [
        ({"expect": ["a"]}, "a", True),
        ({"expect": ["a"]}, "aa", True),
        ({"expect": ["a"]}, "ab", False),
        ({"expect": ["a", "b"]}, "ba", True),
        ({"expect": ["a", "a"]}, "a", False),
        ({"expect": []}, "", True),
        ({"expect": []}, "a", False),
        ({"forbid": ["a"]}, "b", True),
        ({"forbid": ["a"]}, "ba", False),
        (long(A), "ba", True),
        (long(A, exclusive=True), "ba", False),
        (long(A, B | {"required": False}, exclusive=True), "ba", True),
        (long(A, B | {"required": False}), "a", True),
        (long(A, B, order="strict"), "acb", True),
        (long(A, B, order="strict"), "ba", False),
        ({"assertions": {"toolCallCount": {"min": 2, "max": 3}}}, "ab", True),
        ({"assertions": {"toolCallCount": {"min": 2, "max": 3}}}, "a", False),
        ({"assertions": {"toolCallCount": {"exact": 1}}}, "ab", False),
    ],
)
def test_calls_are_graded_as_the_case_asks(expectation, calls, passed):
    assert (not graded(expectation, *calls).reason) == passed


@pytest.mark.parametrize(
    ("expected", "observed", "result"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 1.0, "c": 2}, "d": 3}, True),
        ({"a": True}, {"a": 1}, False),
        ({"a": None}, {}, False),
        ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}]}, True),
        ({"a": {"$pattern": "^vpn", "$flags": "i"}}, {"a": "VPN down"}, True),
        ({"a": {"$pattern": "^vpn"}}, {"a": "VPN down"}, False),
        ({"a": {"$pattern": "1"}}, {"a": 1}, False),
    ],
)
def test_arguments_match_partially_and_recursively(expected, observed, result):
    assert matches(expected, observed) == result


def test_a_loose_expectation_does_not_take_the_call_that_a_strict_one_needs():
    expectation = long(A, A | {"arguments": {"q": 1}})
    assert not graded(expectation, ("a", {"q": 1}), ("a", {"q": 2})).reason
    assert graded(expectation, ("a", {"q": 1})).recall == (1, 2)


def test_broken_arguments_fail_only_an_argument_assertion():
    assert not graded({"expect": ["a"]}, ("a", None)).reason
    assert "was not called with" in graded(long(A | {"arguments": {"q": 1}}), ("a", None)).reason


def test_a_failure_on_the_answer_never_quotes_it():
    expectation = {"assertions": {"containsText": "41 minutes", "matchesPattern": r"inc-\d+"}}
    assert not graded(expectation, answer="inc-4 took 41 minutes").reason
    assert "private" not in graded(expectation, answer="private").reason != ""


def test_the_four_metrics():
    own = graded(long(A, B), "a", "c", "c")
    trial = Trial("c", "baseline", "planned", False, recall=own.recall, precision=own.precision)
    scores = [trial.score(m) for m in ("pass_rate", "tool_recall", "tool_precision", "tool_f1")]
    assert scores == [0, Fraction(1, 2), Fraction(1, 3), Fraction(2, 5)]
