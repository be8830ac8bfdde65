"""Where a JSON Schema keeps text. `$ref` is never followed."""

import json
from collections.abc import Iterator, Mapping

from jsonpointer import JsonPointer

from toolhone.values import Json, child

KEYWORDS = ("description", "title")

_BY_NAME = frozenset(
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"]
)
_ONE_OR_LIST = frozenset(
    [
        *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
        *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
    ]
)


def subschemas(schema: object, pointer: str = "") -> Iterator[tuple[str, Json]]:
    """Each object that is itself a schema. What sits in `default` or `enum` is data instead."""
    if not isinstance(schema, dict):
        return
    yield pointer, schema
    for keyword, value in schema.items():
        here = child(pointer, keyword)
        if keyword in _BY_NAME and isinstance(value, dict):
            for name, item in value.items():
                yield from subschemas(item, child(here, name))
        elif keyword in _ONE_OR_LIST and isinstance(value, list):
            for index, item in enumerate(value):
                yield from subschemas(item, child(here, index))
        elif keyword in _ONE_OR_LIST:
            yield from subschemas(value, here)


def text_slots(schema: Json) -> dict[str, str | None]:
    """Each pointer at which text may be set, with the text that is there now."""
    return {
        f"{pointer}/{keyword}": node.get(keyword)
        for pointer, node in subschemas(schema)
        for keyword in KEYWORDS
        if isinstance(node.get(keyword), str | None)
    }


def texts(schema: Json) -> dict[str, str]:
    """Each description and title that the schema has, by pointer."""
    return {pointer: text for pointer, text in text_slots(schema).items() if text is not None}


def with_text(schema: Json, edits: Mapping[str, str | None]) -> Json:
    """A copy with text set, or removed for None. Everything else keeps its place."""
    # Not deepcopy: it would keep one object shared between two places, as a YAML alias makes.
    edited: Json = json.loads(json.dumps(schema))
    for pointer, text in edits.items():
        node, keyword = JsonPointer(pointer).to_last(edited)
        if text is None:
            node.pop(keyword, None)
        else:
            node[keyword] = text
    return edited
