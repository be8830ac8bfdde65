"""Going on after an interruption buys only what is missing."""

import sys
from contextlib import contextmanager

import anyio
import pytest

from tests.kit import RAW_SERVER, asked, cli, cli_json
from tests.loop import helpdesk
from tests.loop.helpdesk import Helpdesk, mended
from tests.scripted import calls, error, in_turn, scripted
from tests.server.test_mcp import agent_at
from toolhone.errors import InfrastructureError
from toolhone.inputs.evals import Source
from toolhone.loop.steps.ordinary import run_eval
from toolhone.loop.steps.resume import resume
from toolhone.loop.steps.rounds import try_candidates
from toolhone.loop.steps.status import optimizations

pytestmark = pytest.mark.anyio

CONCURRENCY = 8


@contextmanager
def interrupted_after(count):
    """Cancel the block when the client gets one request more than this."""
    last = len(asked) + count

    async def interrupt(input, descriptions):
        if len(asked) > last:
            scope.cancel()
            await anyio.sleep_forever()

    with pytest.MonkeyPatch.context() as patch, anyio.CancelScope() as scope:
        patch.setattr(helpdesk, "interfere", interrupt)
        yield
    assert scope.cancelled_caught


@contextmanager
def down_after(count):
    last = len(asked) + count

    async def fail(input, descriptions):
        if len(asked) > last:
            raise ConnectionError("the line is dead")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(helpdesk, "interfere", fail)
        yield


@pytest.mark.parametrize("way", ["resume", "repeat"])
async def test_only_the_trials_in_flight_are_bought_again(tmp_path, way):
    whole = await Helpdesk(tmp_path / "whole").optimize(mended())
    desk = Helpdesk(tmp_path / "cut")
    sent = [helpdesk.candidate("c0", mended())]
    steps = [(desk.start, 96), (lambda: try_candidates(desk.at, desk.id, sent), 48)]

    for step, trials in [*steps, (desk.finish, 64)]:
        before = len(asked)
        with interrupted_after(trials - 10):
            await step()
        (row,) = optimizations(desk.at.store)
        desk.id = row["id"]
        assert (row["state"], desk.status().next.step) == ("interrupted", "resume")
        result = await (resume(desk.at, desk.id) if way == "resume" else step())
        assert trials < len(asked) - before <= trials + CONCURRENCY

    assert (result.recommendation, result.gain) == ("apply", whole.gain)
    assert (result.candidates, result.spent.trials) == (whole.candidates, whole.spent.trials)


async def test_an_interrupted_confirmation_is_resumed(tmp_path):
    desk = Helpdesk(tmp_path)
    spent = (await desk.optimize(mended())).spent.trials
    with interrupted_after(150):
        await desk.finish(confirm=True)
    result = await resume(desk.at, desk.id)
    assert [confirmation.passed for confirmation in result.confirmations] == [True]
    assert len(asked) <= spent + 160 + CONCURRENCY


async def test_an_agent_resumes_a_failed_round_by_following_next(tmp_path):
    desk = Helpdesk(tmp_path)
    await desk.start()
    with down_after(40), pytest.raises(InfrastructureError, match="the line is dead"):
        await desk.try_(mended())

    async with agent_at(tmp_path) as agent:
        failed = await agent.call("optimize_status", id=desk.id)
        resumed = await agent.call(failed["next"]["tool"], **failed["next"]["arguments"])

    assert (failed["state"], failed["next"]["tool"]) == ("failed", "optimize_resume")
    assert (resumed["state"], resumed["leader"]) == ("ready", "c0")
    assert resumed["spent"]["trials"] == 96 + 48


@pytest.mark.parametrize(("command", "trials"), [("start", 96), ("run", 80)])
def test_a_failed_command_names_the_command_that_resumes_it(tmp_path, command, trials):
    desk, at = Helpdesk(tmp_path, concurrency=1), ["--root", tmp_path]
    with down_after(trials - 20):
        failed = cli(command, desk.path, *at)
    advice = failed.stderr.splitlines()[-1].removeprefix("Next: toolhone ").split()
    assert (failed.exit_code, advice[0]) == (3, "resume")
    asked.clear()

    assert cli_json(*advice, "--dry-run", *at)["price"]["trials"] == 20
    assert cli_json(*advice, *at)["spent"]["trials"] == trials
    assert cli_json(*advice, *at)["spent"]["trials"] == trials
    assert len(asked) == 20


@pytest.mark.parametrize("tools_change", [False, True])
async def test_repeating_an_ordinary_run_goes_on_with_it_unless_something_changed(
    tmp_path, tools_change
):
    replies = in_turn(*[calls("find_invoice")] * 15, error(402), calls("find_invoice"))
    with scripted(replies) as endpoint:
        desk = Helpdesk(tmp_path, 20, client=endpoint.client(), concurrency=1)
        with pytest.raises(InfrastructureError, match="no credit"):
            await run_eval(desk.at, Source.trusted(desk.path))
        desk.write(tools=helpdesk.TOOLS[: 6 + tools_change])

        second = await run_eval(desk.at, Source.trusted(desk.path))
        assert (second.cases, len(endpoint.requests) - 16) == (20, 20 if tools_change else 5)
        assert (await run_eval(desk.at, Source.trusted(desk.path))).id != second.id


async def test_a_run_of_the_users_own_code_begins_anew_since_that_may_have_changed(tmp_path):
    desk = Helpdesk(tmp_path)
    with interrupted_after(70):
        await run_eval(desk.at, Source.trusted(desk.path))
    asked.clear()
    await run_eval(desk.at, Source.trusted(desk.path))
    assert len(asked) == 80


@pytest.mark.parametrize(("execute", "in_full"), [("none", False), ("all", True)])
async def test_a_run_whose_calls_reached_a_live_server_is_run_again_in_full(
    tmp_path, execute, in_full
):
    server = {"command": sys.executable, "args": [RAW_SERVER, "tools.json"]}
    desk = Helpdesk(tmp_path, 20, servers={"kit": server}, execute=execute, concurrency=1)
    await desk.start()
    with interrupted_after(15):
        await desk.try_(mended())
    asked.clear()

    assert (await resume(desk.at, desk.id)).leader == "c0"
    assert len(asked) == (20 if in_full else 5)
