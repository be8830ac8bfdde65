"""A provider that is down for a while, or that will never answer one request."""

from itertools import count

import anyio
import pytest

from tests.kit import cli, until
from tests.loop.helpdesk import Helpdesk, mended, model, requests, warned
from tests.scripted import HANG, Raw, error, scripted
from tests.scripted_answers import INPUT_TOKENS, OUTPUT_TOKENS, Answer
from toolhone.errors import BudgetError, StepCancelled
from toolhone.loop.running import locking
from toolhone.loop.steps.resume import resume
from toolhone.loop.steps.status import cancel, optimizations
from toolhone.scheduling import health

pytestmark = pytest.mark.anyio

CUT_OFF = Answer(ending="cut off")
ONE_RUN = {"tags": ["regression"]}
"""Where a case is tagged so, start makes no grouping run."""


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(health, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(health, "_LONGEST_PAUSE", 0.005)
    monkeypatch.setattr(locking, "_TICK_SECONDS", 0.01)


def failing(reply, when):
    """A model that gives this reply to the requests whose number passes the test."""
    numbers = count(1)
    return lambda sent: reply if when(next(numbers)) else model(sent)


@pytest.mark.parametrize("status", [503, 429])
def test_an_outage_near_the_end_is_waited_out_and_nothing_is_bought_twice(tmp_path, status):
    with scripted(failing(error(status), lambda n: 79 <= n < 79 + 25)) as endpoint:
        desk = Helpdesk(tmp_path, requests(100), client=endpoint.client(), patience=60)
        ran = cli("run", desk.path, "--root", tmp_path)

    assert ran.exit_code == 0, ran.stderr
    assert len(endpoint.requests) == 100 + 25
    assert "set aside" not in ran.stdout


async def test_a_wait_is_announced_and_can_be_cancelled(tmp_path):
    down = error(503, wait="200")
    with scripted(failing(down, lambda n: n == 10)) as endpoint:
        cases = requests(20, **ONE_RUN)
        desk = Helpdesk(tmp_path, cases, client=endpoint.client(), patience=300)

        def why_it_waits():
            for row in optimizations(desk.at.store):
                desk.id = row["id"]
            progress = desk.id and desk.status().progress
            return progress and progress.waiting

        async def start():
            with pytest.raises(StepCancelled):
                await desk.start()

        async with anyio.create_task_group() as group:
            group.start_soon(start)
            await until(why_it_waits)
            assert "HTTP 503" in why_it_waits()
            assert (await cancel(desk.at.store, desk.id))["state"] == "interrupted"

        assert (await resume(desk.at, desk.id)).state == "ready"
    assert len(endpoint.requests) == 20 + 1


@pytest.mark.parametrize(
    "reply", [error(400), CUT_OFF, HANG, error(500)], ids=["400", "cut-off", "timeout", "500"]
)
async def test_a_case_that_can_never_be_run_is_set_aside_and_named(tmp_path, reply):
    cases = requests(20)
    bad = cases[6]
    with scripted(lambda sent: reply if sent.prompt == bad["input"] else model(sent)) as endpoint:
        client = endpoint.client(timeout=0.25 if reply is HANG else 60)
        desk = Helpdesk(tmp_path, cases, client=client, patience=60)
        started = await desk.start()
        sent_at_start = len(endpoint.requests)
        tried = await desk.try_(mended())

    assert warned(started, bad["id"], "set aside")
    assert started.baseline == 12 / 19
    assert tried.candidates[0].status == "allowed"
    assert bad["input"] not in [sent.prompt for sent in endpoint.requests[sent_at_start:]]


async def test_a_case_that_fails_only_under_a_candidate_counts_against_it(tmp_path):
    cases = requests(20, **ONE_RUN)

    def script(sent):
        edited = "bill" in sent.tools["find_invoice"]["description"]
        return error(400) if edited and sent.prompt == cases[0]["input"] else model(sent)

    with scripted(script) as endpoint:
        desk = Helpdesk(tmp_path, cases, client=endpoint.client())
        await desk.start()
        tried = await desk.try_(mended())

    assert warned(tried, cases[0]["id"], "counts against it")
    assert tried.candidates[0].broken == [cases[0]["id"]]


@pytest.mark.parametrize("reply", [CUT_OFF, Raw({"a": "b"}, torn=True)], ids=["cut off", "torn"])
async def test_spoilt_replies_are_paid_for_and_the_cap_holds_over_three_starts(tmp_path, reply):
    rate = 70
    each = (INPUT_TOKENS + OUTPUT_TOKENS) * rate / 1e6
    price = {"input": rate, "output": rate, "cached_input": rate}
    with scripted(failing(reply, lambda n: n % 10 == 0)) as endpoint:
        # With this, a request is about as long as the endpoint says, which the estimate needs.
        client = endpoint.client(price=price, max_tokens=100, system="Be of help. " * 210)
        settings = {"limits": {"max_usd": 5}, "optimize": {"held_out": 0}, "patience": 60}
        desk = Helpdesk(tmp_path, 32, client=client, **settings)
        for _ in range(3):
            with pytest.raises(BudgetError, match="max_usd"):
                await desk.start()

    (row,) = optimizations(desk.at.store)
    desk.id = row["id"]
    spent, billed = desk.status().spent, len(endpoint.requests) * each
    assert spent.requests == len(endpoint.requests)
    assert spent.usd == pytest.approx(billed, rel=0.05)
    assert 2 < billed <= 5
