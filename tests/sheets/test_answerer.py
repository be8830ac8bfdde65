"""Sheets that toolhone has a client answer."""

import json
import re
import sys

import pytest

from tests.kit import REPO
from tests.scripted import APIS, calls, error, says, scripted
from tests.sheets.desk import Desk, picks
from toolhone import InfrastructureError, InputError, run_tool_optimization
from toolhone.errors import BudgetError
from toolhone.loop.steps.resume import resume

pytestmark = pytest.mark.anyio

PRICE = {"input": 1, "output": 1}


def sheet_in(prompt):
    tools, requests = (json.loads(block) for block in re.findall(r"<data>\n(.*)\n</data>", prompt))
    return tools | requests


def obliging(request):
    return says(f"Here you are:\n```json\n{json.dumps(picks(sheet_in(request.prompt)))}\n```")


def desk_with(root, endpoint, api="chat", **settings):
    answerer = endpoint.client(api, price=PRICE, max_tokens=1000)
    return Desk(root, client={"type": "sheets", "answerer": answerer}, **settings)


@pytest.mark.parametrize("api", APIS)
async def test_a_model_answers_each_sheet_in_one_request_with_no_tools(tmp_path, api):
    with scripted(obliging) as endpoint:
        result = await desk_with(tmp_path, endpoint, api).up_to_finish()
    assert (result.recommendation, result.measured_on.model) == ("apply", "scripted")
    assert result.spent.sheets == result.spent.requests == len(endpoint.requests) == 22
    assert result.spent.usd == pytest.approx(22 * 1050 / 1e6)
    assert not any(request.tools for request in endpoint.requests)


async def test_the_one_call_api_refuses_an_eval_with_no_proposer_before_it_pays(tmp_path):
    with scripted(obliging) as endpoint:
        desk = desk_with(tmp_path, endpoint)
        with pytest.raises(InputError, match=r"names no proposer.*Pass propose_variants"):
            await run_tool_optimization(desk.path, root=tmp_path)
    assert not endpoint.requests
    assert not list(tmp_path.rglob("optimization.json"))


@pytest.mark.parametrize(
    ("settings", "propose_variants"),
    [
        ({"proposer": "keywords", "optimize": {"max_variants": 1}}, None),
        ({"optimize": {"goal": "tokens", "max_variants": 1}}, None),
        ({}, lambda evidence: []),
    ],
)
async def test_the_one_call_api_runs_on_sheets_if_something_proposes(
    tmp_path, settings, propose_variants
):
    with scripted(obliging) as endpoint:
        desk = desk_with(tmp_path, endpoint, **settings)
        result = await run_tool_optimization(desk.path, propose_variants, root=tmp_path)
    assert result.state == "finished"


async def test_a_gain_on_sheets_is_confirmed_with_real_calls(tmp_path):
    def real(request):
        tools = [{"name": name} | tool for name, tool in request.tools.items()]
        [answer] = picks({"tools": tools, "requests": [{"n": 1, "input": request.prompt}]})
        return calls(answer["calls"][0]["name"])

    with scripted(lambda request: (real if request.tools else obliging)(request)) as endpoint:
        desk = desk_with(tmp_path, endpoint)
        await desk.up_to_finish()
        result = await desk.finish(confirm_eval=desk.other_eval(client=endpoint.client()))
    assert (result.recommendation, result.confirmations[0].passed) == ("apply", True)
    assert "confirmation" not in result.next.why


async def test_a_short_reply_and_an_outage_are_retried_and_are_no_miss(tmp_path):
    faults = [says("[]"), error(503)]
    with scripted(lambda request: faults.pop() if faults else obliging(request)) as endpoint:
        desk = desk_with(tmp_path, endpoint)
        result = await desk.start()
    assert result.baseline == 1 - len(desk.odd(desk.history.seen)) / 60
    assert (result.spent.sheets, result.spent.requests) == (1, 3)


async def test_resume_asks_only_for_the_sheets_that_have_no_answer(tmp_path):
    key_works = [True] * 9

    def script(request):
        return obliging(request) if key_works and key_works.pop() else error(401)

    with scripted(script) as endpoint:
        desk = desk_with(tmp_path, endpoint, concurrency=1)
        with pytest.raises(InfrastructureError, match="API key"):
            await desk.up_to_finish()
        key_works += [True] * 100
        assert (await resume(desk.at, desk.id)).recommendation == "apply"
    assert len(endpoint.requests) == 22 + 1


async def test_max_usd_holds_though_sheets_go_side_by_side(tmp_path):
    with scripted(obliging) as endpoint:
        desk = desk_with(tmp_path, endpoint)
        await desk.start()
        await desk.try_("fix=all")
        desk.write(limits={"max_usd": 0.012})
        with pytest.raises(BudgetError, match="one more sheet"):
            await desk.finish()
    assert desk.status().spent.usd == pytest.approx(len(endpoint.requests) * 1050 / 1e6)
    assert 0.008 < desk.status().spent.usd <= 0.012


async def test_a_command_gets_the_sheet_on_stdin_and_prints_the_answer(tmp_path):
    program = (
        "import json, re, sys\n"
        "blocks = re.findall(r'<data>\\n(.*)\\n</data>', sys.stdin.read())\n"
        "requests = json.loads(blocks[1])['requests']\n"
        "print(json.dumps([{'n': r['n'], 'calls': [{'name': 'alpha'}]} for r in requests]))"
    )
    answerer = {"type": "command", "command": [sys.executable, "-S", "-c", program]}
    desk = Desk(tmp_path, client={"type": "sheets", "answerer": answerer})
    assert (await desk.start()).baseline == 0.5


def test_the_helper_definition_can_only_take_and_answer_sheets():
    text = (REPO / "agents/toolhone-answerer.md").read_text()
    tools = re.search(r"^tools: (.*)", text, re.M)[1].split(", ")
    assert {name.rpartition("__")[2] for name in tools} == {"sheet_take", "sheet_answer"}
