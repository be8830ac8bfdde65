"""The helper that answers sheets, as a fresh install of Claude Code loads it."""

import json
import shutil
import sys

import pytest

from tests.real import agents_setup as setup
from tests.real.agents_model import use
from tests.real.node import REPOSITORY

pytestmark = pytest.mark.real

SERVE = {"command": sys.executable, "args": ["-m", "toolhone_server", "serve"]}
TASK = "Answer one toolhone sheet of ID."
OTHER_TASK = "Say hello."


def as_a_plugin(folder):
    """Only the server's command differs, as uvx would need a network."""
    plugin = folder / "plugin"
    for name in (".claude-plugin", "agents", "skill"):
        shutil.copytree(REPOSITORY / name, plugin / name)
    path = plugin / ".claude-plugin" / "plugin.json"
    manifest = json.loads(path.read_text())
    (server,) = manifest["mcpServers"]
    path.write_text(json.dumps(manifest | {"mcpServers": {server: SERVE}}))
    return "toolhone:toolhone-answerer", "mcp__plugin_toolhone_toolhone__", ["--plugin-dir", plugin]


def as_a_copy(folder):
    shutil.copytree(REPOSITORY / "agents", folder / "home" / ".claude" / "agents")
    servers = json.dumps({"mcpServers": {"toolhone": SERVE}})
    return "toolhone-answerer", "mcp__toolhone__", ["--mcp-config", servers]


def request_for(task, requests):
    """The first request of the subagent that was given this task."""
    return next(r for r in requests if f'"{task}"' in json.dumps(r["messages"][0]))


@pytest.mark.parametrize("install", [as_a_plugin, as_a_copy])
def test_the_helper_gets_the_two_sheet_tools_and_no_instructions(tmp_path, install):
    setup.install()
    name, prefix, flags = install(tmp_path)
    (tmp_path / "home" / ".claude").mkdir(parents=True, exist_ok=True)
    for folder in (tmp_path, tmp_path / "home" / ".claude"):
        (folder / "CLAUDE.md").write_text("CANARY")
    wait_for_the_server = use("ToolSearch", query=f"select:{prefix}sheet_take")
    starts = [
        use("Agent", subagent_type=kind, description="Help", prompt=task)
        for kind, task in ((name, TASK), ("general-purpose", OTHER_TASK))
    ]
    play = f"Play {json.dumps([[wait_for_the_server], starts])}"
    claude = setup.client("claude-code")["executable"]

    _, requests = setup.isolated(tmp_path, "program", claude, "--print", play, *flags)

    helper, other = (request_for(task, requests) for task in (TASK, OTHER_TASK))
    assert "exactly one toolhone sheet" in json.dumps(helper["system"])
    tools = {tool["name"] for tool in helper["tools"]} - {"DeferredToolPlaceholder"}
    assert tools == {f"{prefix}sheet_take", f"{prefix}sheet_answer"}
    assert ("CANARY" in json.dumps(helper), "CANARY" in json.dumps(other)) == (False, True)
