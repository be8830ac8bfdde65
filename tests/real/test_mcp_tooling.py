"""toolhone's server against MCP's own Inspector and conformance suite."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kit import serving_http
from tests.real.node import PATH, REAL, npm_install

pytestmark = pytest.mark.real

TOOLHONE = str(Path(sys.executable).with_name("toolhone"))
FOLDER = REAL / "mcp-tooling"
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "dns-rebinding-protection",
]


@pytest.fixture
def run(tmp_path):
    npm_install(FOLDER, ["@modelcontextprotocol/inspector", "@modelcontextprotocol/conformance"])

    def run(program, *arguments):
        env = {"PATH": PATH, "HOME": str(tmp_path), "MCP_INSPECTOR_SECRET_STORE": "memory"}
        command = [FOLDER / "node_modules/.bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serving_http(tmp_path_factory.mktemp("root")) as url:
        yield url


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_inspector_lists_strictly_and_completes_an_optimization(run, url, transport):
    target = [
        "--cli",
        *([TOOLHONE, "serve"] if transport == "stdio" else [url, "--transport", "http"]),
    ]
    assert (
        "warning"
        not in run("mcp-inspector", *target, "--method", "tools/list", "--strict").stderr.lower()
    )
    # With no wait, each step has to outlive the server that began it.
    step, result = {"tool": "optimize_start", "arguments": {"eval": "demo", "wait_s": 0}}, {}
    for _ in range(20):
        call = ["--tool-name", step["tool"], "--tool-args-json", json.dumps(step["arguments"])]
        answer = json.loads(
            run(
                "mcp-inspector", *target, "--method", "tools/call", *call, "--format", "json"
            ).stdout
        )
        result = answer["result"]["structuredContent"]
        if not (step := result["next"])["tool"]:
            break
    assert (result["state"], result["basis"]) == ("finished", "held-out")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_generic_conformance_scenarios_pass(run, url, scenario):
    assert " 0 failed" in run("conformance", "server", "--url", url, "--scenario", scenario).stdout
