"""Turns pydantic's errors into messages with a place and a fix."""

from collections.abc import Collection
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetPydanticSchema,
    ValidationError,
    model_validator,
)

from toolhone.errors import InputError, nearest

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")

OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    GetPydanticSchema(
        get_pydantic_json_schema=lambda core, of: {"anyOf": [of(core), of(core)["items"]]}
    ),
]
"""A list, for which a single item may stand."""


class Strict(BaseModel):
    """A part of a user's file. An unknown key is an error, and an empty one takes its default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            unknown = [str(key) for key in data if key not in known]
            if unknown:
                raise ValueError(
                    " ".join(f'unknown key "{key}". {nearest(key, known)}' for key in unknown)
                )
        return {key: value for key, value in data.items() if value is not None}


def validated(model: type[M], data: object, place: str) -> M:
    """Build the model from `data`, or raise an InputError that lists every problem."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # Values are left out, since any of them may be a secret.
        problems = error.errors(include_input=False)
        InputError.raise_if([_message(place, data, problem) for problem in problems])
        raise


def _message(place: str, data: Any, problem: Any) -> str:
    path = []
    for step in problem["loc"]:
        # Pydantic's path also has the names of union members, which are not in the user's file.
        if step in _keys(data):
            data = data[step]
        elif problem["type"] != "missing" or step != problem["loc"][-1]:
            continue
        path.append(str(step))
    text = problem["msg"].removeprefix("Value error, ")
    context = problem.get("ctx", {})
    match problem["type"]:
        case "missing":
            text = "this key is missing. Add it."
        case "union_tag_invalid":
            known = context["expected_tags"].replace("'", "").split(", ")
            text = f"unknown type. {nearest(context['tag'], known)}"
        case "union_tag_not_found":
            text = 'the key "type" is missing. Add it.'
        case "model_type" | "dict_type" | "model_attributes_type":
            text = "this should be an object of keys and values."
    if path:
        return f"{place}, {'.'.join(path)}: {text}"
    return f"{place}: {text}"


def _keys(data: object) -> Collection[object]:
    if isinstance(data, list):
        return range(len(data))
    return data if isinstance(data, dict) else ()
