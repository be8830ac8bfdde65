"""The published JSON Schemas, generated from the models. `make schemas` writes them."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from toolhone import bundle, limits
from toolhone.candidates.edits import ToolText
from toolhone.inputs.cases import Case
from toolhone.inputs.spec import Spec
from toolhone.record.formats import Record, RunHeader
from toolhone.values import Json

_Text = Annotated[str, Field(max_length=limits.TEXT_CHARS)]


class SentCandidate(BaseModel):
    """New text for some tools. It is a change from the baseline, never from an earlier one."""

    model_config = ConfigDict(extra="forbid", title="Candidate", use_attribute_docstrings=True)

    id: str = Field(pattern=r"^\w[\w .+:@/-]{0,99}$")
    description: str = Field(default="", max_length=2000)
    """The hypothesis: what goes wrong, and why this text should mend it."""
    tools: dict[str, ToolText] = {}
    """By a tool's name, or server.tool."""
    replace: dict[str, _Text | None] = {}
    """New text for every editable description that is exactly the key. null removes it."""
    instructions: dict[str, _Text] = {}
    """By server, its new instructions. The eval needs `optimize.instructions: true`."""


def generated() -> dict[str, str]:
    """Each schema's text, by file name."""
    models: dict[str, Any] = {
        "eval": Spec,
        "cases": list[Case],
        "candidates": list[SentCandidate],
        "run": RunHeader,
        "optimization": Record,
    }
    return {
        f"{name}.schema.json": json.dumps(_schema(name, model), indent=2) + "\n"
        for name, model in models.items()
    }


def _schema(name: str, model: Any) -> Json:
    schema = TypeAdapter(model).json_schema()
    if name == "cases":
        schema["$defs"]["Case"]["required"].remove("id")  # made from the request where absent
        cases = {"type": schema.pop("type"), "items": schema.pop("items")}
        dataset = {"type": "object", "properties": {"cases": cases}, "required": ["cases"]}
        schema["anyOf"] = [cases, dataset, cases["items"]]  # the last is a line of JSON Lines
    if name == "candidates":
        parts = ("tools", "replace", "instructions")
        schema["$defs"]["SentCandidate"]["anyOf"] = [
            {"required": [part], "properties": {part: {"minProperties": 1}}} for part in parts
        ]
    if name == "eval":
        schema["required"].remove("name")  # the file's name stands in
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | schema | {"title": f"toolhone {name}"}


if __name__ == "__main__":
    for file, text in generated().items():
        (bundle.SCHEMAS / file).write_text(text)
