"""The demo: a real MCP client takes the example server through toolhone's MCP server."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp_types import TextContent

from toolhone import bundle
from toolhone.errors import ToolhoneError
from toolhone.values import Json

OPENING = "This demo runs the search client (BM25), which needs no key. No model is tested.\n"
CLOSING = (
    "\nThat was the search client: no model was tested, and a model's gain will differ.\n"
    "To run the same on your own model, with no key: `toolhone start demo --variant model`, or ask "
    'an agent that has toolhone to "optimize the demo, variant model".'
)


async def run_demo(root: Path, say: Callable[[str], None]) -> Json:
    """Returns the finished result."""
    arguments = ["-P", "-m", "toolhone_server", "serve", "--root", str(root)]
    # The SDK passes on few variables, and the server must import the same toolhone as we did.
    env = {"PYTHONPATH": os.environ["PYTHONPATH"]} if "PYTHONPATH" in os.environ else None
    server = StdioServerParameters(command=sys.executable, args=arguments, env=env)
    async with Client(server) as client:

        async def call(tool: str, arguments: Json) -> Json:
            answer = await client.call_tool(tool, arguments)
            if answer.is_error:
                raise ToolhoneError(
                    "".join(p.text for p in answer.content if isinstance(p, TextContent))
                )
            result: Json = answer.structured_content
            step = result["next"]
            return (
                await call(step["tool"], step["arguments"])
                if result["state"] == "running"
                else result
            )

        started = await call("optimize_start", {"eval": "demo"})
        id, cases = {"id": started["id"]}, started["cases"]
        say(
            f"optimize_start     the baseline passes {started['baseline']:.0%} of "
            f"{cases['seen']} seen cases; {cases['held_out']} are held out"
        )
        worst = (await call("optimize_evidence", id))["tools"][0]
        say(f'optimize_evidence  worst is {worst["name"]}: "{worst["description"]}"')
        rewrites = json.loads(bundle.DEMO_CANDIDATES.read_text(encoding="utf-8"))
        for candidate in (await call("optimize_try", id | {"candidates": rewrites}))["candidates"]:
            say(f"optimize_try       {candidate['id']} fixes {candidate['fixed']} seen cases")
        finished = await call("optimize_finish", id)
        say(f"optimize_finish    {finished['recommendation']}\n")
        return finished
