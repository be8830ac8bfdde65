"""Installs copies of the agents for the tests, and runs them where they can reach nothing.

No agent, setting or key of the machine's own is ever used: every run has an empty environment
and home, a dummy key, and a network namespace with only loopback in it.
"""

import json
import os
import subprocess
import sys

from tests.real.node import NODE, REAL, REPOSITORY, npm_install

MODULES = REAL / "agents" / "node_modules"
MODEL_PORT = 8642
"""The same in each step, as a client's options must be. Each namespace has its own."""

_URL = f"http://127.0.0.1:{MODEL_PORT}"
_PROVIDER = f'name="scripted", base_url="{_URL}/v1", wire_api="responses", env_key="DUMMY_KEY"'
_CODEX_SETTINGS = (
    'model_provider="scripted"',
    f"model_providers.scripted={{{_PROVIDER}, request_max_retries=0, stream_max_retries=0}}",
    "analytics.enabled=false",
    "feedback.enabled=false",
    'otel.metrics_exporter="none"',
)
_ENV = {
    "PATH": str(NODE),
    "PYTHONPATH": os.pathsep.join(str(REPOSITORY / part) for part in ("", "optimizer", "server")),
    "DUMMY_KEY": "dummy-key",
    "ANTHROPIC_API_KEY": "dummy-key",
    "ANTHROPIC_BASE_URL": _URL,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
}
_PACKAGES = {"claude-code": "@anthropic-ai/claude-code", "codex": "@openai/codex"}


def install():
    npm_install(MODULES.parent, _PACKAGES.values())


def version(agent):
    return json.loads((MODULES / _PACKAGES[agent] / "package.json").read_text())["version"]


def client(agent, args=(), **options):
    if agent == "codex":
        executable = MODULES / ".bin" / "codex"
        args = [*(part for setting in _CODEX_SETTINGS for part in ("-c", setting)), *args]
    else:
        # With install scripts off, the binary stays in the platform's own package.
        executable = min(MODULES.glob("@anthropic-ai/claude-code-linux-*/claude"))
    settings = {"type": agent, "executable": str(executable), "args": list(args), "timeout": 60}
    return settings | options


def isolated(folder, *arguments):
    """The JSON that the job printed, and the requests that the model got."""
    home, log = folder / "home", folder / "requests.json"
    home.mkdir(exist_ok=True)
    env = [f"{name}={value}" for name, value in (_ENV | {"HOME": home}).items()]
    inside = [sys.executable, "-m", "tests.real.agents_inside", log, *arguments]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", "env", "-i", *env, *inside],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), json.loads(log.read_text())
