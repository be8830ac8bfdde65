import pytest

from tests.verdict.histories import (
    CUT,
    WINNER,
    add_confirmation,
    add_finish,
    add_round,
    candidate,
    case,
    catalog,
    finished,
    fixed,
    give_up,
    measure,
    on_a_sheet,
    on_sheets,
    pair,
    passing,
    run,
    source,
    started,
)
from toolhone.candidates.edits import BASELINE
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.record.formats import Ruling
from toolhone.verdict.cautions import cautions, unrunnable_cases, untested
from toolhone.verdict.recommendation import decide

INLINE = source("inline", {"cases": []})


def warned(history):
    return cautions(history, decide(history) if history.record.finish else None)


def doubts_the_author(history):
    return any("may have written the held-out cases" in warning for warning in warned(history))


def test_a_plain_optimization_has_no_caution():
    assert warned(started(fixed(1))) == warned(finished(fixed(1), fixed(1))) == []


def test_the_warnings_of_the_setup_and_the_latest_round_are_given_once():
    seen = fixed(1)
    history = started(seen, warnings=["setup"])
    for name in "abc":
        add_round(history, {name: seen})
        history.record.rounds[-1].warnings = ["setup", name]
    assert warned(history) == ["setup", "c"]


def test_a_ruling_is_printed_with_its_reason():
    history = started(fixed(1))
    history.record.rulings.append(Ruling(case="c", wording="", reason="it is a typo"))
    assert warned(history)[0].endswith('the guard ignores it: "it is a typo"')


def test_fifty_edited_tools_that_no_case_asks_for_are_named():
    seen, tools = fixed(1), [f"t{n:02}" for n in range(51)]
    history = started(seen)
    history.catalog = catalog("alpha", *tools)
    add_round(history, {WINNER: seen}, candidates=[candidate(WINNER, tools=["alpha", *tools])])
    add_finish(history)
    assert untested(history, decide(history)) == tools
    assert "t49 and 1 more, whose text" in warned(history)[0]


def test_with_no_winner_nothing_is_untested():
    history = started(fixed(1))
    add_finish(history, winner=None)
    assert warned(history) == []


def test_three_of_those_that_showed_held_out_cases_are_named():
    history = finished(fixed(1), fixed(1), look={"opened_by": ["a", "b"]})
    add_confirmation(history, fixed(1), opened_by=["c", "d"])
    assert "shown by a, b, c and 1 more." in warned(history)[0]


@pytest.mark.parametrize(
    ("author", "labelled_by", "doubted"),
    [
        ("mcp-agent", "model", True),
        ("big", "model", True),
        ("other", "model", False),
        ("big", "user", False),
    ],
)
def test_cases_that_the_proposer_labelled_are_doubted(author, labelled_by, doubted):
    theirs = fixed(1, author=author, labelled_by=labelled_by)
    assert doubts_the_author(finished(fixed(1), theirs, proposer_model="big")) == doubted
    assert doubts_the_author(started(theirs, fixed(1), proposer_model="big")) == doubted
    assert not doubts_the_author(started(fixed(1), theirs, proposer_model="big"))


@pytest.mark.parametrize(
    ("origin", "doubted"),
    [
        (INLINE, True),
        (source("inline", {"name": "x"}), False),
        (source("inline"), False),
        (source("dict", {"cases": []}), False),
    ],
)
def test_cases_that_came_inline_are_doubted(origin, doubted):
    assert doubts_the_author(started(fixed(1), fixed(1), source=origin)) == doubted


def test_authors_matter_only_once_some_case_is_held_out():
    history = finished(fixed(1), source=INLINE)
    assert not doubts_the_author(history)
    add_confirmation(history, new=fixed(1))
    assert doubts_the_author(history)


def test_a_case_that_cannot_be_run_is_set_aside_or_counts_against_a_candidate():
    never, once = case("never"), case("once")
    made = run([pair("1", "1", of=once)])
    for one in (never, once):
        give_up(made, one, BASELINE)
        give_up(made, one, "new", "x" * 301)
    assert list(unrunnable_cases(made)) == [
        "Case never cannot be run, and is set aside: too long",
        f'Case once cannot be run under "new", which counts against it: {"x" * 300}[+1 characters]',
    ]


def shifted(fallen, steady, **setup):
    seen = passing(fallen + steady)
    history = started(seen, **setup)
    now = [pair("0", "0", of=one.case) for one in seen[:fallen]] + seen[fallen:]
    add_round(history, {"new": []}, baseline=now)
    return history


@pytest.mark.parametrize(("fallen", "warnings"), [(6, 0), (7, 1)])
def test_a_baseline_that_every_round_has_is_no_shift_unless_it_shows_one(fallen, warnings):
    assert len(warned(shifted(fallen, steady=1, held_out_share=0))) == warnings


def test_a_shift_is_reported_with_both_scores():
    history = shifted(fallen=1, steady=1)
    assert "it scored 100%, and now scores 50%. From new on" in warned(history)[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"old": fixed(2), "abandoned": True},
            "A confirmation on python was dropped after 4 trials",
        ),
        ({"abandoned": True}, ""),
        ({"new": fixed(1)}, ""),
        ({"old": fixed(1), "measure": measure("openai", "small")}, ""),
        (
            {"new": fixed(1), "measure": measure("openai", "small")},
            "New cases were measured on small",
        ),
    ],
)
def test_a_confirmation_is_noted_if_dropped_or_if_another_client_ran_new_cases(options, expected):
    history = finished(fixed(1))
    add_confirmation(history, status="cancelled", **options)
    assert [warning[: len(expected)] for warning in warned(history)] == [expected] * bool(expected)


def test_an_incomplete_round_can_be_resumed_until_finish():
    seen = fixed(1)
    history = started(seen)
    add_round(history, {"new": seen}, status="failed", moved=["alpha"])
    assert warned(history) == ["The round with new is incomplete, and is not scored yet."]
    add_finish(history, winner=None)
    assert warned(history) == ["The round with new is incomplete, and was abandoned."]


def test_once_there_is_a_winner_only_moved_text_that_it_edits_is_named():
    seen = fixed(1)
    history = started(seen)
    add_round(history, {WINNER: seen}, moved=["alpha", "beta"])
    assert warned(history)[0].startswith("The live text of alpha, beta has moved")
    add_finish(history)
    assert warned(history)[0].startswith("The live text of alpha has moved")


def test_a_client_that_changed_is_reported_unless_that_was_in_a_confirmation():
    seen = fixed(1)
    history = started(seen)
    add_round(history, {"a": seen}, measure=measure(facts={"model": ["m1"]}))
    add_confirmation(history, seen, measure=measure(facts={"model": ["m3"]}))
    assert warned(history) == []
    add_round(history, {"b": seen}, measure=measure(facts={"model": ["m2"]}))
    assert warned(history) == ["The client's model changed between trials: m1, m2."]


def test_sheets_without_a_fresh_answerer_are_counted():
    assert warned(started(on_a_sheet(passing(1)))) == []
    [warning] = warned(started(on_sheets(passing(2), fresh=False) + on_a_sheet(passing(1))))
    assert warning.startswith("2 sheets were answered by someone who had seen more")


def test_a_sheet_with_no_call_on_five_cases_that_want_one_is_doubted():
    assert warned(started(on_a_sheet(fixed(4) + fixed(3, expect=[])))) == []
    assert warned(started(on_a_sheet(fixed(5) + passing(1)))) == []
    [warning] = warned(started([one for _ in range(6) for one in on_a_sheet(fixed(5))]))
    assert warning.endswith(" and 1 more. Was the answerer lazy?")


def test_eight_edited_parameters_that_no_case_filled_are_named():
    schema = {
        "type": "object",
        "properties": {name: {"description": "Old."} for name in "abcdefghi"},
    }
    cut = {
        "alpha": {"schemaText": {f"/properties/{name}/description": "N." for name in "abcdefghi"}}
    }
    history = finished(fixed(1), text=CUT.model_copy(update={"tools": cut}))
    history.catalog = Catalog.of({"kit": Listing(tools=[{"name": "alpha", "inputSchema": schema}])})
    [warning] = warned(history)
    assert warning.startswith("Untested: no case filled 9 parameters")
    assert warning.endswith("alpha.h and 1 more).")
