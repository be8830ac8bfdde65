"""Where a catalog's tokens are: by tool, in text or in structure, and in what is repeated."""

import json
from collections import Counter

from pydantic import BaseModel

from toolhone.candidates.edits import descriptions
from toolhone.candidates.token_counts import TokenCounter, as_sent, catalog_tokens, json_tokens
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.values import Json, child

_DEFINITIONS = ("$defs", "definitions")


class ToolCost(BaseModel):
    name: str
    tokens: int
    description: int
    parameter_text: int
    unused_definitions: int
    """In `$defs` that the tool never refers to. Only the server's maintainer can remove those."""


class Repeated(BaseModel):
    text: str
    uses: int
    tokens: int
    """Of all of its uses together."""


class Costs(BaseModel):
    tokens: int
    counted_by: str
    descriptions: int
    parameter_text: int
    structure: int
    """Names, types and all else that a candidate may not cut."""
    unused_definitions: int
    """The part of the whole that is in `$defs` to which their tool never refers."""
    repeated_tokens: int
    """What saying each repeated text only once would save."""
    tools: list[ToolCost]
    """The dearest first."""
    repeated: list[Repeated]
    """The dearest first."""


def costs(catalog: Catalog, counter: TokenCounter) -> Costs:
    """Count a catalog's tokens, and say where they are."""
    tools = sorted((_tool_cost(tool, counter) for tool in catalog.tools), key=lambda t: -t.tokens)
    uses = Counter(text for tool in catalog.tools for text in descriptions(tool).values())
    repeated = [
        Repeated(text=text, uses=count, tokens=count * json_tokens(text, counter))
        for text, count in uses.items()
        if count > 1
    ]
    total = catalog_tokens(catalog, counter)
    described = sum(tool.description for tool in tools)
    parameter_text = sum(tool.parameter_text for tool in tools)
    return Costs(
        tokens=total,
        counted_by=counter.name,
        descriptions=described,
        parameter_text=parameter_text,
        structure=total - described - parameter_text,
        unused_definitions=sum(tool.unused_definitions for tool in tools),
        repeated_tokens=sum(entry.tokens - entry.tokens // entry.uses for entry in repeated),
        tools=tools,
        repeated=sorted(repeated, key=lambda entry: -entry.tokens),
    )


def _tool_cost(tool: Tool, counter: TokenCounter) -> ToolCost:
    sizes = {pointer: json_tokens(text, counter) for pointer, text in descriptions(tool).items()}
    unused = _unused_definitions(tool.schema)
    return ToolCost(
        name=tool.key,
        tokens=json_tokens(as_sent(tool), counter),
        description=sizes.pop("/description", 0),
        parameter_text=sum(sizes.values()),
        unused_definitions=json_tokens(unused, counter) if unused else 0,
    )


def _unused_definitions(schema: Json) -> Json:
    """By pointer, the definitions that nothing reaches from the schema's body."""
    unused = {
        child(f"#/{keyword}", name): definition
        for keyword in _DEFINITIONS
        if isinstance(schema.get(keyword), dict)
        for name, definition in schema[keyword].items()
    }
    reached = [{key: value for key, value in schema.items() if key not in _DEFINITIONS}]
    for part in reached:
        text = json.dumps(part, ensure_ascii=False)
        referred_to = [at for at in unused if f'"{at}"' in text or f'"{at}/' in text]
        reached += [unused.pop(pointer) for pointer in referred_to]
    return unused
