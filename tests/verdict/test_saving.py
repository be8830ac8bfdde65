from dataclasses import replace

import pytest

from tests.verdict.histories import (
    add_confirmation,
    add_round,
    candidate,
    comparison,
    measure,
    pair,
    passing,
    started,
    trial,
)
from toolhone.candidates.token_counts import ROUGHLY
from toolhone.record.formats import TokenCounts
from toolhone.trials.trial import Usage
from toolhone.verdict.saving import Saving, counted_saving, saving

LONGER = candidate("new", "Old." + "x" * 40)


def tried(counts=None, **setup):
    seen = passing(1)
    history = started(seen, **setup)
    add_round(history, {"new": seen}, candidates=[LONGER])
    history.record.rounds[0].tokens = counts and TokenCounts(
        counted_by="a tokenizer", before=200, after=counts
    )
    return history


def billed(before, after, requests=(1, 1), **fields):
    """A pair whose request is two tokens long, with the input tokens of each arm."""
    one = pair("1", "1", input="Hello!", **fields)
    old, new = (
        [trial(one.case, True, usage=Usage(count, tokens))]
        for count, tokens in zip(requests, (before, after), strict=True)
    )
    return replace(one, before=old, after=new)


def saved(results, client="openai", **fields):
    history = tried({"new": 150}, measure=measure(client, "small", **fields))
    return saving(history, LONGER, comparison(results))


@pytest.mark.parametrize(("before", "after", "share"), [(8, 6, 0.25), (1, 0, 1), (0, 2, -2)])
def test_the_share_is_of_the_baselines_tokens(before, after, share):
    assert Saving.of(before, after, "").share == share


def test_a_rounds_count_is_only_of_the_very_candidate_that_it_ran():
    assert counted_saving(tried({"new": 150}), LONGER) == Saving.of(200, 150, "a tokenizer")
    assert counted_saving(tried({"new": 150}), candidate("new")) is None
    assert counted_saving(tried({"other": 150}), LONGER) is None


def test_with_no_count_four_characters_are_a_token():
    found = saving(tried(), LONGER, None)
    assert (found.after - found.before, found.counted_by) == (10, ROUGHLY.name)


@pytest.mark.parametrize(("system", "rest"), [(None, 2), ("x" * 38, 12)])
def test_a_providers_usage_comes_first_less_the_request_and_the_system_prompt(system, rest):
    found = saved([billed(100, 60), billed(120, 80)], options={"system": system})
    assert found == Saving.of(110 - rest, 70 - rest, "the usage that small reports")


@pytest.mark.parametrize(
    "found",
    [
        lambda: saved([billed(100, 60)], "python"),
        lambda: saved([billed(100, 60)], judges=["polite"]),
        lambda: saved([billed(100, 100)]),
        lambda: saved([billed(100, 60, (1, 2)), billed(100, 60, (2, 2)), billed(9, 6, (0, 0))]),
        lambda: saved([billed(100, 60, history=[{"role": "user", "content": "Hi"}])]),
    ],
)
def test_usage_that_holds_more_or_less_than_the_catalog_is_not_used(found):
    assert found().counted_by == "a tokenizer"


def test_usage_is_read_from_the_first_trial_of_each_arm():
    first, second = billed(102, 62), billed(500, 400)
    both = replace(first, before=first.before + second.before, after=first.after + second.after)
    assert saved([both]).share == 0.4


@pytest.mark.parametrize(
    ("again", "before"),
    [
        (measure("openai", "small"), 200),
        (measure("openai", "large"), 100),
        (measure("openai", "small", options={"system": "Be brief."}), 100),
    ],
)
def test_a_confirmations_usage_counts_only_on_the_same_client(again, before):
    history = tried({"new": 150}, measure=measure("openai", "small"))
    held, added = billed(102, 62), billed(302, 162)
    add_confirmation(history, [held], [added], measure=again)
    assert saving(history, LONGER, comparison([held, added])).before == before
