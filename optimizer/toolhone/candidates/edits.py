"""A candidate, and what it does to a catalog."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from toolhone import limits
from toolhone.candidates.schema_text import text_slots, with_text
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.values import Json

BASELINE = "baseline"
"""The arm with no candidate applied."""


class ToolText(BaseModel):
    """New text for one tool. Give only what changes."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    description: str = Field(default="", max_length=limits.TEXT_CHARS)
    """The whole new description."""
    name: str = ""
    schemaText: dict[str, str | None] = {}
    """JSON Pointer to new text, as in /properties/query/description. null removes the text."""
    inputSchema: Json = {}
    """The whole input schema, changed only in description and title keywords."""


class Candidate(BaseModel):
    """A change from the baseline, never from an earlier candidate."""

    model_config = ConfigDict(extra="allow", frozen=True, use_attribute_docstrings=True)

    id: str
    description: str = ""
    """The hypothesis: what goes wrong, and why this text should mend it."""
    tools: dict[str, Json]
    """By tool key, in the form of `ToolText`."""


class Edit(NamedTuple):
    """One piece of text that changes. `pointer` starts at the tool, as in /description."""

    tool: str
    pointer: str
    old: str | None
    new: str | None


def edits(catalog: Catalog, text: Mapping[str, Json]) -> list[Edit]:
    """What checked text changes, in one form however it was written."""
    found = (e for name, new in text.items() for e in _tool_edits(catalog.find(name), new))
    return sorted(edit for edit in found if (edit.old or "") != (edit.new or ""))


def _tool_edits(tool: Tool, text: Json) -> Iterator[Edit]:
    for field, old in (("name", tool.raw["name"]), ("description", tool.description or None)):
        if field in text:
            yield Edit(tool.key, f"/{field}", old, text[field])
    if "inputSchema" in text or "schemaText" in text:
        slots = text_slots(tool.schema)
        wanted = text_slots(text["inputSchema"]) if "inputSchema" in text else {}
        for pointer, new in (wanted | text.get("schemaText", {})).items():
            yield Edit(tool.key, f"/inputSchema{pointer}", slots[pointer], new)


def applied(catalog: Catalog, text: Mapping[str, Json]) -> Catalog:
    """The catalog as a client sees it under checked text."""
    changes: dict[str, dict[str, str | None]] = {}
    for edit in edits(catalog, text):
        changes.setdefault(edit.tool, {})[edit.pointer] = edit.new
    tools = (
        _edited(tool, changes[tool.key]) if tool.key in changes else tool for tool in catalog.tools
    )
    return Catalog(tuple(tools), catalog.instructions)


def _edited(tool: Tool, changes: Mapping[str, str | None]) -> Tool:
    in_schema = any(pointer.startswith("/inputSchema") for pointer in changes)
    raw = tool.raw | {"inputSchema": tool.schema} if in_schema else tool.raw
    return replace(tool, raw=with_text(raw, changes))
