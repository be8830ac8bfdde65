"""An eval's servers, live or saved, as one catalog."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolhone.errors import InputError
from toolhone.inputs.catalog import Catalog, Listing, Tool
from toolhone.inputs.documents import read_document
from toolhone.inputs.skills import list_skills
from toolhone.inputs.spec import SavedServer, Server, SkillsServer
from toolhone.values import Json

if TYPE_CHECKING:
    from toolhone.inputs.connection import Connection


@dataclass(frozen=True)
class Servers:
    """The catalog, and a connection to each live server behind it."""

    catalog: Catalog
    connections: Mapping[str, "Connection"]

    async def call(self, tool: Tool, arguments: Json) -> Json | None:
        """Run a tool and return its MCP result, or None if no live server stands behind it."""
        connection = self.connections.get(tool.server)
        return await connection.call(tool.name, arguments) if connection else None


@asynccontextmanager
async def open_servers(servers: Mapping[str, Server], folder: Path) -> AsyncIterator[Servers]:
    """Read the saved servers, and stay connected to the live ones until the block ends."""
    listings, connections = {}, {}
    async with AsyncExitStack() as stack:
        for label, server in servers.items():
            if isinstance(server, SavedServer):
                listings[label] = _saved(label, server.tools, folder)
            elif isinstance(server, SkillsServer):
                listings[label] = list_skills(folder / server.skills)
            else:
                from toolhone.inputs.connection import connect

                opened = await stack.enter_async_context(connect(label, server, folder))
                connections[label], listings[label] = opened
        yield Servers(Catalog.of(listings), connections)


def _saved(label: str, tools: Any, folder: Path) -> Listing:
    saved = read_document(folder / tools) if isinstance(tools, str) else tools
    saved = saved.get("result", saved) if isinstance(saved, dict) else {"tools": saved}
    if not isinstance(saved, dict) or not isinstance(saved.get("tools"), list):
        raise InputError(f'server {label}: expected a list of tools, or {{"tools": [...]}}.')
    listed, responses = [], {}
    for raw in saved["tools"]:
        if isinstance(raw, dict) and isinstance(raw.get("response"), str):
            raw = dict(raw)
            responses[str(raw.get("name"))] = raw.pop("response")
        listed.append(raw)
    instructions = saved.get("instructions")
    return Listing(listed, str(instructions) if instructions else None, responses=responses)
