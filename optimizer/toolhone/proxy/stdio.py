"""Serves a winner's text over stdio, in front of the real servers."""

from collections.abc import Mapping
from functools import partial

from mcp.server.stdio import stdio_server

from toolhone.candidates.edits import applied
from toolhone.errors import InfrastructureError, InputError, nearest
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.servers import Servers, open_servers
from toolhone.proxy.server import catalog_server
from toolhone.values import Json


async def serve_in_front(eval: Eval, text: Mapping[str, Json]) -> None:
    """Serve the eval's tools with `text` applied, until stdin closes.

    Every call is run, whatever the eval's `execute` says.
    """
    async with open_servers(eval.spec.servers, eval.folder) as servers:
        catalog = _with_text(_with_text(servers.catalog, eval.base_text), text)
        call = partial(_call, servers, catalog)
        server = catalog_server(lambda: catalog.tools, catalog.instructions, call)
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


def _with_text(catalog: Catalog, text: Mapping[str, Json]) -> Catalog:
    """Apply text, or say why it no longer fits.

    The text was checked against the baseline, which the live servers may have left.
    """
    try:
        edited = applied(catalog, text)
    except InputError as error:
        problem = str(error)
    except KeyError as error:
        problem = f"no schema has {error} any more."
    else:
        if len(edited.by_served_name) == len(edited.tools):
            return edited
        problem = "a new name is now another tool's."
    raise InputError(
        f"The text no longer fits the servers' tools: {problem} Start a new optimization."
    )


async def _call(servers: Servers, catalog: Catalog, name: str, arguments: object) -> Json:
    tool = catalog.by_served_name.get(name)
    if tool is None:
        return _error(f"There is no tool called {name}. {nearest(name, catalog.by_served_name)}")
    if not isinstance(arguments, dict):
        return _error("The arguments are not a valid JSON object.")
    if tool.skill:
        return {"content": [{"type": "text", "text": tool.response or ""}]}
    try:
        result = await servers.call(tool, arguments)
    except InfrastructureError as error:
        return _error(str(error))
    # A saved reply would tell the user that something was done.
    return result or _error(f"{name} was not run: server {tool.server} is a saved list of tools.")


def _error(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}
