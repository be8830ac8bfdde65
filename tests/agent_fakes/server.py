"""A live server that says what it was asked to do."""

import os

from mcp.server import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("desk", instructions="Look before you close.")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find(query: str = "") -> str:
    """Finds."""
    return f"found {query}"


@server.tool()
def close() -> str:
    """Closes."""
    return "closed"


@server.tool()
def crash() -> str:
    """Ends the server."""
    os._exit(1)


if __name__ == "__main__":
    server.run()
