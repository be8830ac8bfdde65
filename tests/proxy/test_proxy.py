import json
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters

from tests.agent_fakes import server as live_server
from toolhone.candidates.edits import applied
from toolhone.errors import InfrastructureError, InputError
from toolhone.inputs.catalog import Catalog, Listing
from toolhone.inputs.evals import Source, load_eval
from toolhone.proxy.http import open_proxy
from toolhone.proxy.server import catalog_server
from toolhone.proxy.stdio import serve_in_front

pytestmark = pytest.mark.anyio

NOTION = Path(__file__).parents[3] / "shared" / "data" / "notion" / "tools.json"
VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
ODD_TOOLS = [
    {"name": "bare", "inputSchema": {}},
    {"name": "no_schema", "description": None},
    {"name": "new", "inputSchema": {"type": "object", "default": None}, "x-cost": [1, 2.5, None]},
]
SERVE = """
import anyio, json, sys
from toolhone.inputs.evals import Source, load_eval
from toolhone.proxy.stdio import serve_in_front
anyio.run(serve_in_front, load_eval(Source.trusted(sys.argv[1])), json.loads(sys.argv[2]))
"""


def server_of(catalog, calls=None):
    async def call(name, arguments):
        calls.append((name, arguments))
        return {"content": [{"type": "text", "text": f"ran {name}"}]}

    return catalog_server(lambda: catalog.tools, catalog.instructions, call)


def named(name):
    return Catalog.of({"s": Listing([{"name": name, "inputSchema": {"type": "object"}}])})


@asynccontextmanager
async def serving(server):
    async with open_proxy() as proxy, proxy.serving(server) as url:
        yield url


async def post(url, method, version="2025-11-25", headers=None, **params):
    """With no SDK between the test and the wire, which would drop unknown fields."""
    sent = {"accept": "application/json, text/event-stream", "mcp-protocol-version": version}
    if version >= "2026":
        sent |= {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    async with httpx2.AsyncClient(trust_env=False, verify=False) as http:
        return await http.post(url, json=message, headers=sent | (headers or {}))


@pytest.mark.skipif(not NOTION.exists(), reason="needs ../shared/data/notion/tools.json")
async def test_every_notion_tool_passes_through_unchanged_but_for_the_edit():
    catalog = Catalog.of({"notion": Listing(json.loads(NOTION.read_text())["tools"])})
    pointer = "/properties/user_id/description"
    edit = {"name": "get_user", "description": "One user.", "schemaText": {pointer: "Whose."}}
    expected = json.loads(NOTION.read_text())["tools"]
    expected[0] |= {"name": "get_user", "description": "One user."}
    expected[0]["inputSchema"]["properties"]["user_id"]["description"] = "Whose."

    async with serving(server_of(applied(catalog, {"API-get-user": edit}))) as url:
        for version in VERSIONS:
            listed = (await post(url, "tools/list", version)).json()["result"]["tools"]
            assert json.dumps(listed) == json.dumps(expected), version


async def test_odd_tools_and_unknown_fields_pass_through_on_every_protocol_version():
    async with serving(server_of(Catalog.of({"s": Listing(ODD_TOOLS)}))) as url:
        for version in VERSIONS:
            assert (await post(url, "tools/list", version)).json()["result"]["tools"] == ODD_TOOLS


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_a_client_gets_every_servers_instructions_and_can_call(mode, version):
    tool = {"name": "find", "inputSchema": {"type": "object"}}
    catalog = Catalog.of({"a": Listing([tool], "Try a."), "b": Listing([tool], "Then b.")})
    calls = []

    async with serving(server_of(catalog, calls)) as url, Client(url, mode=mode) as client:
        assert (client.protocol_version, client.instructions) == (version, "Try a.\n\nThen b.")
        assert [tool.name for tool in (await client.list_tools()).tools] == ["a.find", "b.find"]
        assert (await client.call_tool("b.find", {"q": 1})).content[0].text == "ran b.find"

    assert calls == [("b.find", {"q": 1})]


@pytest.mark.parametrize("version", VERSIONS[-2:])
async def test_a_call_whose_arguments_are_no_object_is_passed_on_and_refused(version):
    calls = []

    async with serving(server_of(named("find"), calls)) as url:
        reply = await post(url, "tools/call", version, name="find", arguments='{"q": ')

    assert calls == [("find", '{"q": ')]
    assert "error" in reply.json()


async def test_concurrent_trials_share_a_port_and_nothing_else():
    calls, ports, tools = {f"t{n}": [] for n in range(12)}, set(), {}

    async def trial(proxy, name):
        async with proxy.serving(server_of(named(name), calls[name])) as url:
            ports.add(httpx2.URL(url).port)
            tools[name] = (await post(url, "tools/list")).json()["result"]["tools"]
            await post(url, "tools/call", name=name)

    async with open_proxy() as proxy, anyio.create_task_group() as group:
        for name in calls:
            group.start_soon(trial, proxy, name)

    assert len(ports) == 1
    assert calls == {name: [(name, {})] for name in calls}
    assert all([tool["name"] for tool in tools[name]] == [name] for name in calls)


async def test_an_endpoint_answers_only_at_its_own_address_and_while_its_trial_runs():
    calls = []
    async with open_proxy() as proxy:
        async with proxy.serving(server_of(named("find"), calls)) as url:
            guessed = await post(httpx2.URL(url).join("/mcp"), "tools/call", name="find")
            page = await post(url, "tools/call", headers={"origin": "http://a.test"}, name="find")
        late = await post(url, "tools/call", name="find")

    assert [reply.status_code for reply in (guessed, page, late)] == [404, 403, 404]
    assert calls == []


@pytest.mark.parametrize("version", VERSIONS[-2:])
async def test_a_call_does_not_outlive_its_trial(version, caplog):
    started, ended = anyio.Event(), anyio.Event()

    async def call(name, arguments):
        started.set()
        try:
            await anyio.sleep_forever()
        finally:
            ended.set()

    with anyio.fail_after(20):
        async with open_proxy() as proxy, anyio.create_task_group() as group:
            async with proxy.serving(catalog_server(list, {}, call)) as url:
                group.start_soon(lambda: post(url, "tools/call", version, name="find"))
                await started.wait()
            await ended.wait()

    assert caplog.text == ""


async def test_the_proxy_leaves_signals_stdout_and_errors_to_its_caller(capfd):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    with pytest.raises(InfrastructureError, match="its own"):
        async with serving(server_of(named("find"))) as url:
            await post(url, "tools/list")
            assert [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)] == handlers
            raise InfrastructureError("its own")

    assert capfd.readouterr() == ("", "")
    with pytest.raises(httpx2.ConnectError):
        await post(url, "tools/list")


async def test_the_winner_is_served_over_stdio_and_its_calls_really_run(tmp_path):
    saved = {"name": "pay", "inputSchema": {"type": "object"}, "response": "Paid."}
    base = {"find": {"description": "Base."}, "close": {"name": "shut", "description": "Base."}}
    eval = {
        "servers": {
            "desk": {"command": sys.executable, "args": [live_server.__file__]},
            "bank": {"tools": [saved]},
        },
        "variants": {"base": {"tools": base}},
        "baseline": "base",
    }
    (tmp_path / "eval.json").write_text(json.dumps(eval))
    winner = json.dumps({"close": {"name": "resolve", "description": "Winner."}})
    args = ["-c", SERVE, str(tmp_path / "eval.json"), winner]

    async with Client(StdioServerParameters(command=sys.executable, args=args)) as client:
        tools = {tool.name: tool.description for tool in (await client.list_tools()).tools}
        assert client.instructions == "Look before you close."
        ran, old, unreal, lost = [
            await client.call_tool(name, {}) for name in ("resolve", "close", "pay", "crash")
        ]

    assert (tools["find"], tools["resolve"]) == ("Base.", "Winner.")
    assert (ran.is_error, ran.structured_content) == (False, {"result": "closed"})
    assert old.is_error and "no tool called close" in old.content[0].text
    assert unreal.is_error and "was not run" in unreal.content[0].text
    assert lost.is_error and "server desk did not answer" in lost.content[0].text


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ({"gone": {"description": "New."}}, 'no tool is called "gone"'),
        ({"bare": {"schemaText": {"/properties/q/description": "New."}}}, "/properties/q"),
        ({"bare": {"name": "new"}}, "another tool's"),
    ],
)
async def test_text_that_no_longer_fits_the_live_tools_is_refused(text, problem):
    eval = load_eval(Source.trusted({"servers": {"s": {"tools": ODD_TOOLS}}}))

    with pytest.raises(InputError, match=f"no longer fits.*{problem}"):
        await serve_in_front(eval, text)
