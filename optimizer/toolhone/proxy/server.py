"""An MCP server that lists tools as raw JSON, whatever the transport."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp_types import CallToolRequestParams, CallToolResult, ListToolsResult

from toolhone.inputs.catalog import Tool
from toolhone.values import Json

NAME = "tools"
"""A model sees it in front of each tool's name, so it says nothing of being measured."""

Context = ServerRequestContext[Any, Any]


def catalog_server(
    listing: Callable[[], Sequence[Tool]],
    instructions: Mapping[str, str],
    call: Callable[[str, object], Awaitable[Json]],
) -> Server[Any]:
    """Build a server that lists the tools from `listing` and passes each call to `call`.

    `call` gets the served name and the arguments as sent, which may be no object.
    """

    async def list_nothing(ctx: Context, params: object) -> ListToolsResult:
        return ListToolsResult(tools=[])

    async def call_tool(ctx: Context, params: CallToolRequestParams) -> CallToolResult:
        return CallToolResult.model_validate(await call(params.name, params.arguments or {}))

    async def keep_raw(ctx: Context, call_next: CallNext) -> HandlerResult:
        """Pass tools and malformed calls on as they are.

        The SDK's types drop unknown fields, and refuse odd tools and malformed calls.
        """
        params = ctx.params or {}
        name, arguments = params.get("name"), params.get("arguments")
        malformed = arguments is not None and not isinstance(arguments, dict)
        if ctx.method == "tools/call" and isinstance(name, str) and malformed:
            await call(name, arguments)
        result = await call_next(ctx)
        if ctx.method == "tools/list" and isinstance(result, dict):
            return result | {"tools": [tool.served for tool in listing()]}
        return result

    server: Server[Any] = Server(
        NAME,
        version="1",
        instructions="\n\n".join(instructions.values()) or None,
        # Without it the SDK lists the tools itself, which would pass for the client doing so.
        get_tool_input_schema=lambda name: None,
        on_list_tools=list_nothing,
        on_call_tool=call_tool,
    )
    server.middleware.append(keep_raw)
    return server
