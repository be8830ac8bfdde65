"""What a case expects: the forms in which users write it, and the one form that is graded."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field, field_validator

from toolhone import limits
from toolhone.inputs.patterns import check_patterns, compiled
from toolhone.inputs.validation import OneOrMore, Strict
from toolhone.values import Json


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

    @classmethod
    def exactly(cls, names: list[str]) -> "ToolsTriggered":
        """These tools and no other, which is what the short form means."""
        calls = [ExpectedCall.model_construct(name=name) for name in names]
        return cls.model_construct(calls=calls, exclusive=True)

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The tools that must be called."""
        return tuple(call.name for call in self.calls if call.required)

    @cached_property
    def listed(self) -> frozenset[str]:
        """The tools that may be called, required or not."""
        return frozenset(call.name for call in self.calls)


class CallCount(Strict):
    min: int = Field(default=0, ge=0)
    max: int | None = Field(default=None, ge=0)
    exact: int | None = Field(default=None, ge=0)

    @property
    def least(self) -> int:
        """The fewest calls that pass."""
        return self.min if self.exact is None else self.exact

    @property
    def most(self) -> int | None:
        """The most calls that pass, if there is a limit."""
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


@dataclass(frozen=True)
class Expectation:
    """All that decides whether a trial of a case passes, judges aside."""

    answers: tuple[ToolsTriggered, ...]
    """The sets of calls that pass, the case's label first. With none, any calls pass."""
    forbid: frozenset[str]
    assertions: Assertions

    @cached_property
    def listed(self) -> frozenset[str]:
        """The tools that some answer lists."""
        return frozenset().union(*(answer.listed for answer in self.answers))

    def unexpected(self, called: Collection[str]) -> set[str]:
        """The called tools that have no place in any answer."""
        # A case that lists no calls has no view on them, beyond what it forbids.
        return set(called) - self.listed if self.answers else set(called) & self.forbid
