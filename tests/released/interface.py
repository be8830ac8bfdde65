"""Describes the interface of whichever toolhone is on the path, in the snapshot's terms."""

import inspect
import shutil

import click
from mcp import Client

from toolhone_server.service.server import build_server
from toolhone_server.service.site import Site

_FREE_FORM = {"next.arguments"}
"""Objects whose keys depend on the advice given."""


def commands(command, path="toolhone"):
    """Each command's arguments in order, and its options by every spelling."""
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    options = [p for p in command.params if isinstance(p, click.Option)]
    found = {
        path: {
            "arguments": [
                {"name": p.name, "required": p.required, "many": p.nargs == -1} for p in arguments
            ],
            "options": {
                spelling: "flag" if p.is_flag else "values" if p.multiple else "value"
                for p in options
                for spelling in [*p.opts, *p.secondary_opts]
            },
            "required": [p.opts[0] for p in options if p.required],
        }
    }
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), f"{path} {name}")
    return found


async def mcp_tools(root):
    async with Client(build_server(Site(root=root), 1)) as client:
        listed = await client.list_tools()
    return {
        tool.name: {
            "arguments": list(tool.input_schema["properties"]),
            "required": tool.input_schema.get("required", []),
        }
        for tool in listed.tools
    }


def parameters(function):
    """As in a `def`, less types and values: ["a", "b=", "*", "c=", "**more"]."""
    found = []
    for p in inspect.signature(function).parameters.values():
        if p.kind is p.KEYWORD_ONLY and not any(name.startswith("*") for name in found):
            found.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        found.append(stars + p.name + "=" * (p.default is not p.empty))
    return found


def key_paths(value, path=""):
    """The keys at every depth, as in "gain.low". A list's items count as one."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if not isinstance(value, dict) or path in _FREE_FORM:
        return set()
    below = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
    return {*below, *(found for name, item in below.items() for found in key_paths(item, name))}


def result_keys(cli_json, project, root):
    """Takes every step on a copy of a project, without its record."""
    shutil.copytree(project, root, ignore=shutil.ignore_patterns("record"))
    eval, candidates, results = root / "eval.json", root / "candidates.json", {}

    def take(name, *arguments):
        command, *flags = name.split()
        results[name] = cli_json(command, *arguments, *flags, "--root", root)
        return results[name]

    take("inspect", eval)
    take("start --dry-run", eval)
    id = take("start", eval)["id"]
    take("evidence", id)
    take("try --dry-run", id, candidates)
    take("try", id, candidates)
    take("propose --dry-run", id)
    take("propose", id, "--out", root / "draft.json")
    take("cancel", id)
    take("finish --dry-run", id)
    take("finish", id)
    take("finish --confirm", id)
    take("status", id)
    results["status, with no id"] = cli_json("status", "--root", root)
    take("run --dry-run", eval)
    take("run", eval)
    results["run, again"] = cli_json("run", eval, "--root", root)
    return {name: sorted(key_paths(result)) for name, result in results.items()}
