"""A case: one request, and what should be called for it."""

from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from toolhone import limits
from toolhone.errors import InputError
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.expectation import (
    Assertions,
    CallCount,
    Expectation,
    ExpectedCall,
    Rubric,
    ToolsTriggered,
)
from toolhone.inputs.turns import Turn, as_turns
from toolhone.inputs.validation import OneOrMore, Strict
from toolhone.values import Json, digest, words

__all__ = [
    "AGENT_AUTHOR",
    "HELD_OUT",
    "PROTECTED",
    "Assertions",
    "CallCount",
    "Case",
    "ExpectedCall",
    "Rubric",
    "ToolsTriggered",
    "as_first_release_read",
]

HELD_OUT = "held-out"
PROTECTED = "regression"
AGENT_AUTHOR = "mcp-agent"
"""The `author` of cases that came over MCP."""


_NO_ASSERTIONS = Assertions()
_NEW_FIELDS = frozenset(["family", "tag", "accept", "allow", "history", "messages"])
_TAG_SPELLINGS = {HELD_OUT: ("heldout", "holdout"), PROTECTED: ("regression", "regressions")}


@lru_cache(maxsize=4096)
def _exactly(names: tuple[str, ...]) -> ToolsTriggered:
    return ToolsTriggered.exactly(list(names))


class Case(Strict):
    """One request, and what should be called for it. Other fields are kept as metadata."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(min_length=1, max_length=200)
    input: str = Field(min_length=1, max_length=limits.TEXT_CHARS)
    expect: OneOrMore[str] | None = None
    """Each of these must be called, and no other tool. [] means no tool."""
    accept: OneOrMore[OneOrMore[str]] = []
    """Other answers that pass too, each like `expect`."""
    allow: OneOrMore[str] = []
    """Lookups: tools that may be called on the way to the expected ones."""
    history: Annotated[list[Turn], BeforeValidator(as_turns)] = []
    """Earlier turns, which `input` comes after."""
    assertions: Assertions = Field(default_factory=lambda: _NO_ASSERTIONS)
    forbid: OneOrMore[str] = []
    judges: OneOrMore[Rubric] = []
    pool: OneOrMore[str] | None = None
    """The only tools offered for this case."""
    tags: OneOrMore[str] = []
    family: str | None = None
    """Cases that share it are one piece of evidence. Default: guessed from the wording."""
    pass_threshold: float | None = Field(default=None, alias="passThreshold", ge=0, le=1)
    """The share of its trials that must pass for it to count as passing. Default: most."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.expect is not None and self.assertions.tools_triggered:
            raise ValueError('give "expect" or "assertions.toolsTriggered", not both.')
        if self.accept and not self.triggered:
            raise ValueError('"accept" lists other answers. Give the first under "expect".')
        return self

    @cached_property
    def triggered(self) -> ToolsTriggered | None:
        """The expected calls, whichever form they were written in."""
        if self.expect is None:
            return self.assertions.tools_triggered
        return _exactly(tuple(self.expect))

    @cached_property
    def expectation(self) -> Expectation:
        """What it takes to pass, in the one form that is graded."""
        others = (_exactly(tuple(names)) for names in self.accept)
        answers = (self.triggered, *others) if self.triggered else ()
        return Expectation(answers, frozenset(self.forbid), self.assertions, frozenset(self.allow))

    @property
    def required(self) -> tuple[str, ...]:
        """The tools that its label says must be called."""
        return self.triggered.required if self.triggered else ()

    @property
    def allowed(self) -> frozenset[str]:
        """The tools that it lists, required or not."""
        return self.expectation.listed

    @property
    def needs_answer(self) -> bool:
        """Whether the client's final text is graded too."""
        return bool(self.judges or self.assertions.contains_text or self.assertions.matches_pattern)

    @property
    def asserts_something(self) -> bool:
        """Whether any trial of it could fail."""
        exclusive = self.triggered is not None and self.triggered.exclusive
        on_calls = self.required or exclusive or self.assertions.call_count
        return bool(on_calls or self.forbid or self.needs_answer)

    @property
    def request_text(self) -> str:
        """All that the user says."""
        return "\n".join([*(t.content for t in self.history if t.role == "user"), self.input])

    @cached_property
    def wording(self) -> str:
        """The request without case, spacing or punctuation: what makes two cases the same."""
        return " ".join(words(self.request_text)) or self.request_text

    def tagged(self, tag: str) -> bool:
        """Whether it has the tag, however that is typed."""
        spellings = _TAG_SPELLINGS.get(tag) or ["".join(words(tag))]
        return any("".join(words(written)) in spellings for written in self.tags)

    def meta(self, key: str) -> Any:
        """A field that toolhone does not know, or None."""
        return (self.model_extra or {}).get(key)

    def to_json(self) -> Json:
        """The case as it is stored."""
        return self.model_dump(by_alias=True, exclude_defaults=True)

    @cached_property
    def content_hash(self) -> str:
        """A hash of all that decides a trial's result or the case's part in a verdict."""
        data = self.to_json()
        return digest({key: data[key] for key in data.keys() - (self.model_extra or {}).keys()})

    @property
    def content_but_id(self) -> str:
        """A hash like `content_hash`, but the same under any id."""
        data = self.to_json()
        return digest({key: data[key] for key in data.keys() - {"id", *(self.model_extra or {})}})

    def bound(self, catalog: Catalog) -> "Case":
        """This case with each tool named by its key in the catalog."""
        data = self.to_json()
        for field in ("expect", "forbid", "pool", "allow"):
            if field in data:
                data[field] = [catalog.keys([name], field)[0] for name in data[field]]
        if "accept" in data:
            data["accept"] = [catalog.keys(names, "accept") for names in data["accept"]]
        for past in (call for turn in data.get("history", ()) for call in turn.get("calls", ())):
            with suppress(InputError):  # an earlier turn may have used another server's tool
                past["name"] = catalog.find(past["name"]).key
        for call in data.get("assertions", {}).get("toolsTriggered", {}).get("calls", []):
            reference = f"{call.pop('server')}.{call['name']}" if "server" in call else call["name"]
            call["name"] = catalog.keys([reference], "toolsTriggered")[0]
        case = self if data == self.to_json() else Case.model_validate(data)
        for key in (*case.required, *case.allow, *(key for keys in case.accept for key in keys)):
            if key in case.forbid:
                raise InputError(f'{key} is both expected and in "forbid". Remove one.')
        for key in case.required:
            if case.pool is not None and key not in case.pool:
                raise InputError(f'{key} is expected but not in "pool". Add it.')
        return case


def as_first_release_read(case: Json) -> Json:
    """A case with the fields that the first release took for metadata kept as metadata."""
    return {
        f"metadata_{key}" if key.strip().lower() in _NEW_FIELDS else key: value
        for key, value in case.items()
    }
