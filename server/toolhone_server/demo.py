"""The demo: a real MCP client takes the example server through toolhone's MCP server."""

import sys
from collections.abc import Callable
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp_types import TextContent

from toolhone.errors import ToolhoneError
from toolhone.values import Json


async def run_demo(root: Path, say: Callable[[str], None]) -> Json:
    """Returns the finished result."""
    arguments = ["-P", "-m", "toolhone_server", "serve", "--root", str(root)]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:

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
        for candidate in (await call("optimize_propose", id))["candidates"]:
            say(f"optimize_propose   {candidate['id']} fixes {candidate['fixed']} seen cases")
        finished = await call("optimize_finish", id)
        say(f"optimize_finish    {finished['recommendation']}\n")
        return finished
