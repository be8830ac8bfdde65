"""The shape of a list of candidates, checked against the published schema."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from toolhone import bundle
from toolhone.errors import InputError, nearest
from toolhone.inputs.documents import checked, parse_json
from toolhone.values import child, clip


def as_list(sent: Any) -> list[Any]:
    """Candidates as a list, whether sent as one, as JSON text, alone, or under "candidates"."""
    if isinstance(sent, str):
        sent = parse_json(sent, "candidates")
    if isinstance(sent, dict):
        sent = sent.get("candidates", [sent])
    if not isinstance(sent, list | tuple) or not sent:
        raise InputError('Send a list of at least one candidate: [{"id", "description", "tools"}].')
    items = [parse_json(item, "candidates") if isinstance(item, str) else item for item in sent]
    return list(checked(items, "candidates"))


def shape_problems(candidate: object) -> Iterator[tuple[list[Any], str]]:
    """Each departure from the schema: its path, and a message."""
    for error in _validator().iter_errors([candidate]):
        path = list(error.absolute_path)[1:]
        message = clip(error.message, 200) + "."
        if error.validator == "additionalProperties":
            known = error.schema["properties"]
            unknown = [key for key in error.instance if key not in known]
            message = " ".join(f'unknown key "{key}". {nearest(key, known)}' for key in unknown)
        elif error.validator == "anyOf" and not path:
            message = 'it is empty. Give new text under "tools", "replace" or "instructions".'
        elif error.validator == "pattern":
            message = "an id has 1 to 100 letters, digits, spaces, dots, hyphens or underscores."
        pointer = "".join(child("", step) for step in path)
        yield path, f"{pointer}: {message}" if pointer else message


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(
        json.loads((bundle.SCHEMAS / "candidates.schema.json").read_bytes())
    )
