import json
import sys

import psutil
import pytest

from tests import kit
from tests.kit import RAW_SERVER, TOOLS, Project, tool
from toolhone import InfrastructureError, InputError, ToolhoneError
from toolhone.errors import DriftError
from toolhone.inputs.servers import open_servers
from toolhone.inputs.spec import CommandServer
from toolhone.loop.steps.evidence import evidence_page
from toolhone.loop.steps.rounds import try_candidates

pytestmark = pytest.mark.anyio

ODD = [
    {"name": "ping", "inputSchema": {"type": "object"}, "x-vendor": {"b": 1, "a": None}},
    {"name": "either", "inputSchema": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}},
    {"name": "empty", "description": None, "inputSchema": {}},
    {"name": "no_schema"},
]


def raw(habit="", **more):
    return {"command": sys.executable, "args": [RAW_SERVER, "tools.json", habit]} | more


async def listed(folder, habit, **more):
    (folder / "tools.json").write_text(json.dumps({"tools": ODD}))
    async with open_servers({"desk": CommandServer(**raw(habit, **more))}, folder) as servers:
        return servers.catalog


@pytest.mark.parametrize("habit", ["", "noisy", "old", "paged", "empty-cursor"])
async def test_a_noisy_old_or_paged_servers_tools_are_kept_as_raw_json(tmp_path, habit):
    catalog = await listed(tmp_path, habit)
    assert json.dumps([served.raw for served in catalog.tools]) == json.dumps(ODD)
    assert "No input schema for empty, no_schema." in catalog.warnings()


@pytest.mark.parametrize("habit", ["dies", "hangs", "hangs-listing", "loops", "endless"])
async def test_a_server_that_cannot_list_is_named_with_the_end_of_its_stderr_and_is_ended(
    tmp_path, habit
):
    with pytest.raises(ToolhoneError, match=rf"(?s)server desk .*raw server: {habit}"):
        await listed(tmp_path, habit, timeout=1 if "hangs" in habit else 30)
    assert not any(
        psutil.pid_exists(int(pid)) for pid in (tmp_path / "tools.starts").read_text().split()
    )


async def test_a_server_that_will_not_start_leaves_no_record(tmp_path):
    with pytest.raises(InfrastructureError, match=r'server desk .* Check its "command"'):
        await Project(tmp_path, servers={"desk": {"command": "no-such-program"}}).start()
    assert not (tmp_path / ".toolhone").exists()


async def test_a_server_that_lists_in_a_new_order_each_time_is_seen_in_one_order(tmp_path):
    result = await Project(tmp_path, servers={"kit": raw("shuffles")}).optimize("fix=all")
    assert result.recommendation == "apply"


async def test_text_that_changes_by_itself_points_to_ignore_drift_and_then_keeps_the_baselines(
    tmp_path,
):
    project = Project(tmp_path, servers={"kit": raw("counts")})
    with pytest.raises(DriftError, match=r"(?s)41 nodes.*42 nodes.*ignore_drift"):
        await project.start()
    assert not kit.asked
    project.write(ignore_drift=["alpha"])
    result = await project.optimize("fix=all")
    assert result.recommendation == "apply"
    assert (
        len(
            {project.at.store.catalog(f).tools[0].description for f in project.at.store.runs("kit")}
        )
        == 1
    )
    assert (
        "live text of alpha has moved"
        in (project.record_path.parent / "recommendation.md").read_text()
    )


@pytest.mark.parametrize(
    ("execute", "run"), [("none", set()), ("read-only", {"alpha"}), ("all", {"alpha", "beta"})]
)
async def test_calls_reach_the_server_as_execute_allows_under_their_original_names(
    tmp_path, execute, run
):
    project = Project(tmp_path, 8, servers={"kit": raw()}, execute=execute)
    project.write(tools=[tool("alpha", annotations={"readOnlyHint": True}), *TOOLS[1:]])
    await project.start()
    calls = tmp_path / "tools.calls"
    calls.write_text("")
    rename = {"id": "r", "tools": {"alpha": {"name": "first", "description": "fix=all"}}}
    assert (await try_candidates(project.at, project.id, [rename])).candidates[0].fixed == 4
    assert set(calls.read_text().split()) == run
    assert "private response" not in str(evidence_page(project.at.store, project.id))


async def test_two_servers_with_one_tool_name_are_told_apart_by_label(tmp_path):
    servers = {
        "mail": {"tools": [tool("search", "Finds email.")]},
        "wiki": {"tools": [tool("search", "Finds pages.")]},
    }
    long = {"toolsTriggered": {"calls": [{"name": "search", "server": "wiki"}]}}
    cases = [{"input": "email", "expect": "mail.search"}, {"input": "pages", "assertions": long}]
    project = Project(tmp_path, cases, servers=servers, client="search")
    assert (await project.start()).baseline == 1
    project.write(cases=[{"input": "email", "expect": "search"}])
    with pytest.raises(InputError, match=r"Write one of mail\.search, wiki\.search"):
        await project.start()


async def test_a_folder_of_skills_is_a_catalog_and_takes_a_trigger_list(tmp_path):
    (tmp_path / "skills/pdf").mkdir(parents=True)
    text = (
        "\ufeff---\r\nname: pdf\r\ndescription: >\r\n  Fills in\r\n  forms.\r\n---\r\nThe body.\r\n"
    )
    (tmp_path / "skills/pdf/SKILL.md").write_text(text, newline="")
    triggers = [
        {"query": "fill this form", "should_trigger": True},
        {"query": "a form of art", "should_trigger": False},
    ]
    project = Project(tmp_path, triggers, servers={"team": {"skills": "skills"}}, client="search")
    assert (await project.start()).baseline == 0.5
    assert project.history.catalog.tools[0].description == "Fills in forms."


@pytest.mark.parametrize("written", ["${DESK_TOKEN}", "tok-typed-in-123456"])
async def test_a_secret_reaches_the_server_but_no_record_report_or_error(
    tmp_path, monkeypatch, written
):
    monkeypatch.setenv("DESK_TOKEN", "tok-from-env-123456")
    project = Project(tmp_path, servers={"kit": raw(env={"API_TOKEN": written})})
    result = await project.optimize("fix=all")
    project.write(servers={"kit": raw("dies", env={"API_TOKEN": written})})
    with pytest.raises(
        InfrastructureError, match=r"raw server: dies (\$\{DESK_TOKEN\}|\[secret\])"
    ) as error:
        await project.start()
    assert "123456" not in f"{error.value}{result}{project.files()}"


NEW_ONLY = """
from mcp import MCPError
from mcp.server import MCPServer

async def no_handshake(context, call_next):
    if context.method == "initialize":
        raise MCPError(-32601, "Method not found")
    return await call_next(context)

server = MCPServer("new", middleware=[no_handshake])
server.add_tool(lambda: "", name="modern")
server.run()
"""


async def test_a_server_that_speaks_only_the_newest_protocol_is_listed(tmp_path):
    server = CommandServer(command=sys.executable, args=["-c", NEW_ONLY])
    async with open_servers({"new": server}, tmp_path) as servers:
        assert list(servers.catalog.by_key) == ["modern"]
