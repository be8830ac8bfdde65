"""A case: one request, and what should be called for it."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from toolhone import limits
from toolhone.errors import InputError
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.patterns import check_patterns, compiled
from toolhone.inputs.validation import OneOrMore, Strict
from toolhone.values import Json, digest, words

HELD_OUT = "held-out"
PROTECTED = "regression"
AGENT_AUTHOR = "mcp-agent"
"""The `author` of cases that came over MCP."""


class ExpectedCall(Strict):
    name: str
    arguments: Json | None = None
    """Matched partially and recursively. {"$pattern", "$flags"} matches a string."""
    required: bool = True
    server: str | None = None

    @field_validator("arguments")
    @classmethod
    def _patterns_compile(cls, arguments: Json | None) -> Json | None:
        check_patterns(arguments)
        return arguments


class ToolsTriggered(Strict):
    calls: list[ExpectedCall] = Field(max_length=limits.CALLS_PER_TRIAL)
    order: Literal["any", "strict"] = "any"
    exclusive: bool = False


class CallCount(Strict):
    min: int = Field(default=0, ge=0)
    max: int | None = Field(default=None, ge=0)
    exact: int | None = Field(default=None, ge=0)

    @property
    def least(self) -> int:
        return self.min if self.exact is None else self.exact

    @property
    def most(self) -> int | None:
        return self.max if self.exact is None else self.exact


class Rubric(Strict):
    rubric: str
    threshold: float = Field(default=0.7, ge=0, le=1)
    reference: str | None = None


class Assertions(Strict):
    tools_triggered: ToolsTriggered | None = Field(default=None, alias="toolsTriggered")
    call_count: CallCount | None = Field(default=None, alias="toolCallCount")
    contains_text: OneOrMore[str] = Field(default=[], alias="containsText")
    matches_pattern: OneOrMore[str] = Field(default=[], alias="matchesPattern")

    @field_validator("matches_pattern")
    @classmethod
    def _patterns_compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            compiled(pattern, "")
        return patterns


_NO_ASSERTIONS = Assertions()


class Case(Strict):
    """One request, and what should be called for it. Other fields are kept as metadata."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(min_length=1, max_length=200)
    input: str = Field(min_length=1, max_length=limits.TEXT_CHARS)
    expect: OneOrMore[str] | None = None
    """Each of these must be called, and no other tool. [] means no tool."""
    assertions: Assertions = Field(default_factory=lambda: _NO_ASSERTIONS)
    forbid: OneOrMore[str] = []
    judges: OneOrMore[Rubric] = []
    pool: OneOrMore[str] | None = None
    """The only tools offered for this case."""
    tags: OneOrMore[str] = []
    pass_threshold: float | None = Field(default=None, alias="passThreshold", ge=0, le=1)
    """The share of its trials that must pass for it to count as passing. Default: most."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.expect is not None and self.assertions.tools_triggered:
            raise ValueError('give "expect" or "assertions.toolsTriggered", not both.')
        return self

    @cached_property
    def triggered(self) -> ToolsTriggered | None:
        """The expected calls, whichever form they were written in."""
        if self.expect is None:
            return self.assertions.tools_triggered
        calls = [ExpectedCall.model_construct(name=name) for name in self.expect]
        return ToolsTriggered.model_construct(calls=calls, exclusive=True)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The tools that must be called."""
        if self.expect is not None:
            return tuple(self.expect)
        calls = self.triggered.calls if self.triggered else []
        return tuple(call.name for call in calls if call.required)

    @cached_property
    def allowed(self) -> frozenset[str]:
        """The tools that it lists, required or not."""
        if self.expect is None and self.triggered:
            return frozenset(call.name for call in self.triggered.calls)
        return frozenset(self.required)

    @property
    def needs_answer(self) -> bool:
        return bool(self.judges or self.assertions.contains_text or self.assertions.matches_pattern)

    @property
    def asserts_something(self) -> bool:
        exclusive = self.triggered is not None and self.triggered.exclusive
        on_calls = self.required or exclusive or self.assertions.call_count
        return bool(on_calls or self.forbid or self.needs_answer)

    @cached_property
    def wording(self) -> str:
        """The request without case, spacing or punctuation: what makes two cases the same."""
        return " ".join(words(self.input)) or self.input

    def tagged(self, tag: str) -> bool:
        return any(words(own) in (words(tag), ["".join(words(tag))]) for own in self.tags)

    def meta(self, key: str) -> Any:
        return (self.model_extra or {}).get(key)

    def to_json(self) -> Json:
        return self.model_dump(by_alias=True, exclude_defaults=True)

    @cached_property
    def content_hash(self) -> str:
        """A hash of all that decides a trial's result or the case's part in a verdict."""
        data = self.to_json()
        return digest({key: data[key] for key in data.keys() - (self.model_extra or {}).keys()})

    def bound(self, catalog: Catalog) -> "Case":
        """This case with each tool named by its key in the catalog."""
        data = self.to_json()
        for field in ("expect", "forbid", "pool"):
            if field in data:
                data[field] = [catalog.keys([name], field)[0] for name in data[field]]
        for call in data.get("assertions", {}).get("toolsTriggered", {}).get("calls", []):
            reference = f"{call.pop('server')}.{call['name']}" if "server" in call else call["name"]
            call["name"] = catalog.keys([reference], "toolsTriggered")[0]
        case = self if data == self.to_json() else Case.model_validate(data)
        for key in case.required:
            if key in case.forbid:
                raise InputError(f'{key} is both expected and in "forbid". Remove one.')
            if case.pool is not None and key not in case.pool:
                raise InputError(f'{key} is expected but not in "pool". Add it.')
        return case
