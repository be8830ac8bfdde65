from fractions import Fraction

import pytest

from tests.verdict.histories import (
    CUT,
    add,
    add_finish,
    add_grouping,
    add_round,
    candidate,
    case,
    catalog,
    comparison,
    failing,
    finished,
    fixed,
    ids,
    lost,
    pair,
    passing,
    slipped,
    started,
    trials,
    under,
    with_arguments,
    with_p,
)
from toolhone.candidates.edits import INSTRUCTIONS, Candidate
from toolhone.record.formats import TokenCounts
from toolhone.verdict import standings as module
from toolhone.verdict.standings import (
    Standing,
    added_tokens,
    leader,
    racing_score,
    standings,
    untested_tools,
)


def standing_of(results, **setup):
    history = started(results, **setup)
    add_round(history, {"new": results})
    return standings(history)[0]


def entry(status, seen=None, **fields):
    return Standing(candidate=candidate("new"), status=status, seen=seen, **fields)


@pytest.mark.parametrize(
    ("results", "status", "why"),
    [
        (fixed(1) + slipped(1), "allowed", ""),
        (fixed(1) + slipped(2), "worse", "it loses more than it gains"),
        (fixed(9) + lost(1), "disqualified", "it breaks 1 of the 1"),
    ],
)
def test_a_candidate_is_allowed_unless_it_loses_or_the_guard_objects(results, status, why):
    found = standing_of(results)
    assert (found.status, found.does_harm) == (status, status != "allowed")
    assert found.why.startswith(why)
    assert found.fixed == ids(one for one in results if one.change > 0)


def test_the_grouping_run_counts_only_with_the_baseline_of_its_time():
    seen = lost(1) + fixed(2)
    history = started(seen)
    add_grouping(history, [pair("0", "0", of=one.case) for one in seen])
    add_round(history, {"early": seen})
    shifted = add_round(history, {"late": seen}, baseline=seen)
    early, late = standings(history)
    assert (early.status, late.status) == ("allowed", "disqualified")
    assert late.baseline == shifted.header.id


def test_a_candidate_that_was_only_screened_is_stopped_with_what_it_fixed():
    screened = fixed(1) + failing(1) + passing(1)
    history = started(screened + fixed(1))
    round = add_round(history, {"new": []}, stopped={"new": "behind"})
    for one in screened:
        add(round, one.after, "new", "screen")
    [found] = standings(history)
    assert (found.status, found.why, found.seen) == ("stopped", "behind", None)
    assert (found.fixed, found.does_harm) == (ids(screened[:1]), False)


def test_a_candidate_of_an_incomplete_round_is_pending_and_then_abandoned():
    seen = fixed(1)
    history = started(seen)
    add_round(history, {"new": seen}, status="failed")
    assert standings(history)[0].status == "pending"
    add_finish(history, winner=None)
    assert standings(history)[0].status == "abandoned"


def test_a_candidate_sets_the_pace_unless_disqualified_or_significantly_worse():
    assert entry("allowed", comparison(fixed(1))).sets_the_pace
    assert entry("worse", comparison(slipped(5))).sets_the_pace
    assert not entry("worse", comparison(slipped(6))).sets_the_pace
    assert not entry("worse", with_p(comparison(slipped(1)), Fraction(1, 40))).sets_the_pace
    assert not entry("disqualified", comparison(fixed(1))).sets_the_pace
    assert not entry("stopped").sets_the_pace


def test_a_case_is_failing_unless_every_trial_passed():
    seen = [pair("1110", "0"), pair("1111", "0"), pair("0", "0")]
    assert module.failing(started(seen)) == [seen[0].case, seen[2].case]


@pytest.mark.parametrize(
    ("marks", "lengths", "expected"),
    [
        (["1001", "1101", "0101"], [1, 99, 1], "c1"),
        (["1001", "0101"], [99, 1], "c1"),
        (["1001", "0101"], [1, 1], "c0"),
        (["1110", "1001"], [1, 1], "c1"),
        (["0001"], [1], None),
    ],
)
def test_the_largest_allowed_gain_leads_then_the_shortest_then_the_first(marks, lengths, expected):
    seen = failing(3) + passing(1)
    history = started(seen)
    for number, (its_marks, length) in enumerate(zip(marks, lengths, strict=True)):
        new = candidate(f"c{number}", "x" * length)
        add_round(history, {new.id: under(seen, its_marks)}, candidates=[new])
    best = leader(history, [*standings(history), entry("stopped")])
    assert (best and best.candidate.id) == expected


def test_four_more_characters_are_one_more_token():
    assert added_tokens(catalog(), candidate("new", "Old." + "x" * 40)) == 10


def test_an_edited_tool_that_no_case_asks_for_is_untested():
    assert untested_tools(catalog(), candidate("new", tools=["alpha", "beta"]), [case()]) == [
        "beta"
    ]


@pytest.mark.parametrize(("deterministic", "elsewhere"), [(False, -1), (True, -2)])
@pytest.mark.parametrize(("screen", "best"), [("100", 2), ("111", 3)])
def test_racing_takes_the_better_score_on_the_screen_less_what_is_known_to_be_lost(
    deterministic, elsewhere, screen, best
):
    screened = fixed(2) + failing(1)
    seen = screened + lost(1) + slipped(1) + passing(4)
    history, cases = started(seen), [one.case for one in screened]
    results = {c.id: trials(c, mark) for c, mark in zip(cases, screen, strict=True)}
    full = entry("allowed", comparison(seen, deterministic=deterministic), screen=results)
    assert racing_score(history, full, cases) == best + elsewhere
    assert racing_score(history, entry("stopped", screen=results), cases) == screen.count("1")


def test_under_tokens_a_candidate_is_worse_only_beyond_the_margin():
    assert standing_of(slipped(1) + passing(9), goal="tokens", margin=0.1).status == "allowed"
    found = standing_of(slipped(1) + passing(8), goal="tokens", margin=0.1)
    assert (found.status, found.why) == ("worse", "it loses more than the margin")


def test_under_tokens_the_shortest_leads_by_the_count_of_its_round():
    seen = passing(1)
    history = started(seen, goal="tokens")
    add_round(history, {"a": seen, "b": seen})
    assert leader(history, standings(history)) is None
    history.record.rounds[0].tokens = TokenCounts(counted_by="", before=9, after={"a": 8, "b": 7})
    assert leader(history, standings(history)).candidate.id == "b"


def test_a_cut_that_spoils_the_arguments_is_disqualified():
    seen = [with_arguments({"n": 1}, {})]
    assert standings(finished(seen, text=CUT, goal="tokens"))[0].status == "disqualified"


def test_a_servers_instructions_are_no_untested_tool():
    new = Candidate(id="new", tools={INSTRUCTIONS: {"kit": "New."}})
    assert untested_tools(catalog(), new, [case()]) == []
