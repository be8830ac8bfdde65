"""Evals whose client is the fake agent, and the events that it prints to pass for a real one."""

import json
import sys
from pathlib import Path

AGENT = str(Path(__file__).with_name("agent.py"))
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("find", "close")]
LIST, HANG = ["list"], ["hang"]


def eval_of(client, *cases, **more):
    cases = [{"id": f"c{n}", "input": "Help.", **case} for n, case in enumerate(cases)]
    return {"servers": {"desk": {"tools": TOOLS}}, "client": client, "cases": cases, **more}


def command(*steps, arguments=("{mcp_url}", "{input}"), **options):
    """With no steps, each case's request lists its own."""
    env = {"STEPS": json.dumps(steps)} if steps else {}
    program = [sys.executable, "-S", AGENT, *arguments]
    return {"type": "command", "command": program, "env": env, **options}


def agent(kind, folder, *steps, **options):
    path = folder / "fake-agent"
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{AGENT}" "$@"\n')
    path.chmod(0o755)
    env = {"STEPS": json.dumps(steps)}
    return {"type": kind, "executable": "./fake-agent", "env": env, "timeout": 20, **options}


def event(kind, **fields):
    return ["say", {"type": kind, **fields}]


def claude_init(*built_in, tools=("find", "close"), skills=(), status="connected"):
    return event(
        "system",
        subtype="init",
        tools=[*built_in, *(f"mcp__tools__{name}" for name in tools)],
        skills=skills,
        mcp_servers=[{"name": "tools", "status": status}],
        model="opus",
        claude_code_version="2.3.4",
    )


def claude_turn(*names, **arguments):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": arguments} for name in names]
    return [
        event("stream_event", event={"type": "message_start"}),
        *(event("assistant", message={"content": [use]}) for use in uses),
        event("stream_event", event={"type": "message_stop"}),
    ]


def claude_result(**fields):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    return event("result", subtype="success", usage=usage, total_cost_usd=0.25, **fields)


def codex_item(kind, **fields):
    return event("item.completed", item={"type": kind, **fields})
