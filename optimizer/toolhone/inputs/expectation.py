"""What a case expects: the forms in which users write it, and the one form that is graded."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field, field_validator

from toolhone import limits
from toolhone.inputs.catalog import Catalog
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


class Lookups(NamedTuple):
    """The tools that an eval takes for lookups."""

    always: frozenset[str] = frozenset()
    readers: frozenset[str] = frozenset()
    """Lookups only before an expected tool that is not one of them. Between two readers, the wrong
    one is a stolen call."""

    @classmethod
    def of(cls, setting: str | list[str], catalog: Catalog) -> "Lookups":
        """From the eval's `lookups`."""
        if setting == "read-only":
            return cls(readers=frozenset(t.key for t in catalog.tools if t.marked("readOnlyHint")))
        names = [setting] if isinstance(setting, str) else setting
        return cls(always=frozenset(() if setting == "none" else catalog.keys(names, "lookups")))


NO_LOOKUPS = Lookups()


@dataclass(frozen=True)
class Expectation:
    """All that a case says about whether a trial passes, judges aside."""

    answers: tuple[ToolsTriggered, ...]
    """The sets of calls that pass, the case's label first. With none, any calls pass."""
    forbid: frozenset[str]
    assertions: Assertions
    allow: frozenset[str] = frozenset()
    """The lookups of this case alone."""

    @cached_property
    def listed(self) -> frozenset[str]:
        """The tools that some answer lists."""
        return frozenset().union(*(answer.listed for answer in self.answers))

    def unexpected(self, called: Collection[str]) -> set[str]:
        """The called tools that have no place in any answer."""
        # A case that lists no calls has no view on them, beyond what it forbids.
        return set(called) - self.listed if self.answers else set(called) & self.forbid

    def lookups_among(
        self, called: Sequence[str], answer: ToolsTriggered | None, lookups: Lookups
    ) -> set[int]:
        """The places of the calls that are only steps on the way to one answer."""
        if answer is None or not (self.allow or any(lookups)):
            return set()
        writes_to_come = Counter(name for name in answer.required if name not in lookups.readers)
        places = set()
        for place, name in enumerate(called):
            before_a_write = name in lookups.readers and +writes_to_come
            if name in answer.listed or name in self.forbid:
                writes_to_come[name] -= 1
            elif name in self.allow or name in lookups.always or before_a_write:
                places.add(place)
        return places
