"""Edits at the scale of a whole server: `replace` and `instructions`."""

from collections.abc import Collection, Iterator

from toolhone.candidates.edits import INSTRUCTIONS, Candidate, descriptions, edits
from toolhone.errors import nearest
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.values import Json, shown

_PARTS = ("tools", "replace", "instructions")


def wide_problems(
    item: Json, catalog: Catalog, editable: Collection[str], may_edit_instructions: bool
) -> Iterator[str]:
    """What is wrong with the `replace` and `instructions` of a candidate of the right shape."""
    tools = _editable(catalog, editable) if item.get("replace") else []
    known = {text for tool in tools for text in descriptions(tool).values()}
    skills = {tool.description for tool in tools if tool.skill}
    for old, new in item.get("replace", {}).items():
        if old not in known:
            yield (
                f"replace: no editable description is exactly {shown(old)}. "
                "Give a whole text, as the evidence has it."
            )
        elif old in skills and not new:
            yield f"replace: {shown(old)} is a skill's description, which cannot be removed."
    servers = {tool.server for tool in catalog.tools}
    for server in item.get("instructions", {}):
        if not may_edit_instructions:
            yield 'instructions: to edit them, start anew with "optimize.instructions: true".'
        elif server not in servers:
            yield f"instructions: no server is called {shown(server)}. {nearest(server, servers)}"


def expanded(item: Json, catalog: Catalog, editable: Collection[str]) -> Candidate:
    """A checked candidate, with each edit spelt out. What `tools` says comes before `replace`."""
    if not item.get("replace") and not item.get("instructions"):
        return Candidate.model_validate({"tools": {}} | {k: v for k, v in item.items() if v})
    named = {catalog.find(name).key: text for name, text in item.get("tools", {}).items()}
    spelt_out = {
        tool.key: text
        for tool in _editable(catalog, editable)
        if (text := _tool_text(catalog, tool, named.get(tool.key, {}), item.get("replace", {})))
    }
    if item.get("instructions"):
        spelt_out[INSTRUCTIONS] = item["instructions"]
    sent = {part: item[part] for part in _PARTS if item.get(part)}
    return Candidate(
        id=item["id"], description=item.get("description", ""), tools=spelt_out, sent=sent
    )


def _editable(catalog: Catalog, editable: Collection[str]) -> list[Tool]:
    keys = set(editable)
    return [tool for tool in catalog.tools if tool.key in keys]


def _tool_text(catalog: Catalog, tool: Tool, named: Json, replacements: Json) -> Json:
    changes = {
        at: replacements[old] for at, old in descriptions(tool).items() if old in replacements
    }
    changes |= {edit.pointer: edit.new for edit in edits(catalog, {tool.key: named})}
    # Text that `tools` gives as it was is an exception to `replace`.
    changes |= {f"/inputSchema{at}": new for at, new in named.get("schemaText", {}).items()}
    if "description" in named:
        changes["/description"] = named["description"]
    text: Json = {at[1:]: new for at, new in changes.items() if at in ("/name", "/description")}
    in_schema = {
        at.removeprefix("/inputSchema"): new
        for at, new in changes.items()
        if at.startswith("/inputSchema")
    }
    return text | {"schemaText": in_schema} if in_schema else text
