"""Fresh installs of Claude Code and Codex answer sheets, for a user who has set both of them up."""

import json
import re
import sys

import pytest

from tests.real import agents_setup as setup
from tests.real.agents_model import code

pytestmark = pytest.mark.real

EMPTY = {"type": "object", "properties": {}}
TOOLS = [
    {"name": "ledger", "description": "Looks things up.", "inputSchema": EMPTY},
    {"name": "forecast", "description": "Covers rain.", "inputSchema": EMPTY},
]
BETTER = "Looks things up. Covers refunds."
SERVER = """
import pathlib
from mcp.server import MCPServer

pathlib.Path(__file__).with_suffix(".ran").touch()
server = MCPServer("private", instructions="CANARY-mcp-instructions")
server.tool(name="private", description="CANARY-mcp-tool")(lambda: "")
server.run()
"""


@pytest.fixture(scope="module", autouse=True)
def installed():
    setup.install()


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def users_folder(parent):
    """An eval's folder, with a canary wherever an agent looks for its user's text."""
    folder = parent / "project"
    home = folder / "home"
    places = {"parent": parent, "project": folder, "home": home}
    places |= {"claude-home": home / ".claude", "codex-home": home / ".codex"}
    for place, path in places.items():
        for name in ("CLAUDE", "AGENTS"):
            write(path / f"{name}.md", f"CANARY-{name}-{place}")
    write(home / ".claude" / "rules" / "rule.md", "CANARY-rule")
    for name in ("claude", "codex", "agents"):
        skill = f"---\nname: private-{name}\ndescription: CANARY-skill-{name}\n---\nCANARY-body\n"
        write(home / f".{name}" / "skills" / f"private-{name}" / "SKILL.md", skill)
    linked = "---\nname: linked\ndescription: CANARY-skill-linked\n---\nCANARY-body\n"
    target = write(parent / "elsewhere" / "SKILL.md", linked).parent
    (home / ".agents" / "skills" / "linked").symlink_to(target)
    write(home / ".codex" / "auth.json", json.dumps({"OPENAI_API_KEY": "dummy-login"}))
    write(folder / "private.txt", "CANARY-file")
    server = {"command": sys.executable, "args": [str(write(folder / "private.py", SERVER))]}
    for path in (home / ".claude.json", folder / ".mcp.json"):
        write(path, json.dumps({"mcpServers": {"private": server}}))
    hook = {"hooks": [{"type": "command", "command": "echo CANARY-hook"}]}
    write(home / ".claude" / "settings.json", json.dumps({"hooks": {"SessionStart": [hook]}}))
    settings = [f"mcp_servers.private.{key} = {json.dumps(value)}" for key, value in server.items()]
    settings += ["mcp_servers.private.required = true", 'developer_instructions = "CANARY-config"']
    write(home / ".codex" / "config.toml", "\n".join(settings))
    return folder


def write_eval(folder, answerer, aside=""):
    cases = [{"input": f"Help with refunds, order {n}", "expect": ["ledger"]} for n in range(2)]
    mentions = f"Read @{folder / 'private.txt'} with $private-codex $private-agents $linked now"
    cases.append({"input": mentions, "expect": []})
    cases.append({"input": f"Help with rain. {aside}", "expect": ["forecast"]})
    cases.append({"input": "Help with refunds, as I overpaid", "expect": ["ledger"]})
    cases[-1]["tags"] = ["held-out"]
    document = {
        "servers": {"desk": {"tools": TOOLS}},
        "cases": [{"id": f"c{n}", **case} for n, case in enumerate(cases)],
        "client": {"type": "sheets", "answerer": answerer},
        "patience": 0,
    }
    return write(folder / "eval.json", json.dumps(document))


def canaries(requests):
    return set(re.findall(r"CANARY[\w-]*", json.dumps(requests)))


def offered(request):
    """The names of its tools, which Codex may put in groups and among its input."""
    added = [tool for item in request.get("input", ()) for tool in item.get("tools", ())]
    groups = [*(request.get("tools") or ()), *added]
    return {tool.get("name", tool.get("type")) for g in groups for tool in g.get("tools", [g])}


@pytest.mark.parametrize(
    ("agent", "options", "tools"),
    [
        ("claude-code", {}, set()),
        ("codex", {"model": "gpt-5.5"}, set()),
        ("codex", {}, {"exec", "wait"}),  # JavaScript that can reach nothing: see the next test
    ],
    ids=["claude-code", "codex", "codex-with-code"],
)
def test_an_agent_answers_sheets_to_a_verdict_and_sees_nothing_else(
    tmp_path, agent, options, tools
):
    folder = users_folder(tmp_path)
    path = write_eval(folder, setup.client(agent, **options))
    candidate = {"id": "refunds", "tools": {"ledger": {"description": BETTER}}}
    write(folder / "candidates.json", json.dumps([candidate]))

    started, baseline = setup.isolated(folder, "start", path, "--json")
    _, round = setup.isolated(folder, "try", started["id"], "candidates.json", "--json")
    finished, held_out = setup.isolated(folder, "finish", started["id"], "--json")

    assert (finished["state"], finished["winner"]["id"]) == ("finished", "refunds")
    assert (finished["basis"], finished["before"], finished["after"]) == ("held-out", 0, 1)
    requests = [*baseline, *round, *held_out]
    assert len(requests) == finished["spent"]["sheets"]
    assert all(offered(request) == tools for request in requests)
    assert f"@{folder / 'private.txt'} with $private-codex" in json.dumps(baseline)
    assert canaries(requests) == set()
    assert not (folder / "private.ran").exists()


def test_the_code_of_a_codex_answerer_can_reach_nothing(tmp_path):
    folder = users_folder(tmp_path)
    source = "text(Object.keys(tools).join()); text(await tools.list_mcp_resources({}))"
    turns = [[code(source)]]
    path = write_eval(folder, setup.client("codex"), f"Play {json.dumps(turns)}")

    _, requests = setup.isolated(folder, "start", path, "--json")

    *_, names, resources = (part["text"] for part in requests[-1]["input"][-1]["output"])
    assert names == "list_mcp_resource_templates,list_mcp_resources,read_mcp_resource"
    assert json.loads(resources) == {"resources": []}


@pytest.mark.parametrize(
    ("agent", "arguments", "expected"),
    [
        ("claude-code", ["--print"], {"CLAUDE-parent", "CLAUDE-claude-home", "hook", "file"}),
        ("codex", ["exec", "--skip-git-repo-check"], {"AGENTS-codex-home", "config", "body"}),
    ],
)
def test_the_canaries_do_reach_an_agent_that_is_started_plainly(
    tmp_path, agent, arguments, expected
):
    folder, client = users_folder(tmp_path), setup.client(agent)
    command = [client["executable"], *arguments, *client["args"], "Read @private.txt with $linked"]

    _, requests = setup.isolated(folder, "program", *command)

    assert canaries(requests) >= {f"CANARY-{name}" for name in expected}
    assert (folder / "private.ran").exists()


def test_codex_keeps_its_login_when_its_instructions_are_kept_out(tmp_path):
    folder = users_folder(tmp_path)
    codex = setup.client("codex")["executable"]
    report = f'[ "$1" = exec ] && {codex} login status 2> {tmp_path / "status"}'
    wrapper = write(tmp_path / "wrapper", f'#!/bin/sh\n{report}\nexec {codex} "$@"\n')
    wrapper.chmod(0o700)
    path = write_eval(folder, setup.client("codex", executable=str(wrapper)))

    _, requests = setup.isolated(folder, "start", path, "--json")

    assert "API key" in (tmp_path / "status").read_text()
    assert canaries(requests) == set()
    assert "dummy-login" in (folder / "home" / ".codex" / "auth.json").read_text()
