"""A client that changes on its own between the baseline and a round."""

import random

import pytest

from tests.loop import helpdesk
from tests.loop.helpdesk import Helpdesk, client, mended, requests, warned

pytestmark = pytest.mark.anyio


@pytest.fixture
def skill(monkeypatch):
    """The client's pass rate, to which mended text adds 15 points. Some requests are harder."""
    skill = {"now": 0.8}

    async def answer(input, descriptions):
        bonus = 0.15 * ("bill" in descriptions["find_invoice"])
        return None if random.Random(input).random() < skill["now"] + bonus else "ask_a_human"

    monkeypatch.setattr(helpdesk, "interfere", answer)
    return skill


@pytest.fixture
def desk(tmp_path):
    return Helpdesk(tmp_path, requests(200, passes=True), client=client(deterministic=False))


async def test_a_good_edit_is_not_blamed_for_a_client_that_got_worse(desk, skill):
    await desk.start()
    skill["now"] = 0.5
    tried = await desk.try_(mended())
    finished = await desk.finish()

    assert warned(tried, "client has shifted")
    assert tried.candidates[0].gain.estimate == pytest.approx(0.15, abs=0.07)
    assert finished.recommendation == "apply"
    assert "client has shifted" in desk.report("recommendation.md")


async def test_an_idle_edit_gets_no_credit_for_a_client_that_got_better(desk, skill):
    skill["now"] = 0.5
    await desk.start()
    skill["now"] = 0.8
    tried = await desk.try_({"ask_a_human": "Hands the request over."})

    assert warned(tried, "client has shifted")
    assert tried.candidates[0].gain.estimate == 0


async def test_a_steady_client_is_not_charged_for_a_second_baseline(desk, skill):
    started = await desk.start()
    tried = await desk.try_(mended())
    assert not warned(tried, "shifted")
    assert tried.spent.trials - started.spent.trials == started.cases.seen + 16
