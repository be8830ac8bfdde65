"""What a client gets for one trial, and the interface that every client fits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from toolhone import limits
from toolhone.errors import InputError
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.inputs.documents import checked
from toolhone.inputs.expectation import NO_LOOKUPS, Lookups
from toolhone.inputs.servers import Servers
from toolhone.inputs.spec import Execute
from toolhone.inputs.turns import PastCall, Turn
from toolhone.secrets import redact
from toolhone.trials.grading import Grade, awaits_calls, ends_in_a_lookup, grade, overstepped
from toolhone.trials.stand_in import NEUTRAL_REPLY, stand_in
from toolhone.trials.trial import NO_USAGE, Call, Job, Trial, Usage
from toolhone.values import Json, clip

__all__ = ["NEUTRAL_REPLY", "Client", "Exchange", "storable"]

_ANSWER_CHARS = 2000


class Exchange:
    """One attempt at a trial. It keeps the case's expectation from the client."""

    def __init__(
        self,
        case: Case,
        catalog: Catalog,
        tools: Sequence[Tool],
        servers: Servers,
        execute: Execute = "none",
        needs_answer: bool = False,
        lookups: Lookups = NO_LOOKUPS,
    ) -> None:
        self._lookups = lookups
        self._case = case
        self._servers = servers
        self._execute = execute
        self._needs_answer = needs_answer or case.needs_answer
        self.input = case.input
        self.history = [_as_served(turn, catalog) for turn in case.history]
        """The turns before `input`, with each tool under the name that this arm gives it."""
        self.catalog = catalog
        """Every tool, with the arm's text. One object for an arm's trials: a fit cache key."""
        self.tools = tools
        """The tools on offer. Show the client each one's `served`."""
        self.with_instructions = False
        """Whether the client must be sent the catalog's instructions, as a real agent is anyway."""
        self.calls: list[Call] = []
        self.results: list[Json] = []
        """What the calls returned. Judges see them; they are never stored."""
        self.answer = ""
        self.usage: Usage = NO_USAGE
        self.facts: dict[str, str] = {}

    def record(self, name: str, arguments: object) -> Tool | None:
        """Note a call by its served name, without running it."""
        tool = self.catalog.by_served_name.get(name)
        if tool is not None and len(self.tools) < len(self.catalog.tools):
            tool = tool if any(offered is tool for offered in self.tools) else None
        # A name that this arm does not offer, such as a renamed tool's old one, must not pass.
        key = tool.key if tool else f"{clip(storable(name), 200)} (not on offer)"
        if len(self.calls) < limits.CALLS_PER_TRIAL:
            self.calls.append(Call(key, _as_object(arguments)))
        return tool

    async def call(self, name: str, arguments: object) -> Json:
        """Note a call, run it if `execute` allows, and return an MCP tool result."""
        self.results.append(
            result := await self._reply(self.record(name, arguments), name, arguments)
        )
        return result

    async def _reply(self, tool: Tool | None, name: str, arguments: object) -> Json:
        if tool is None:
            return _result(f"There is no tool called {name}.", is_error=True)
        if not isinstance(arguments, dict):
            return _result("The arguments are not a valid JSON object.", is_error=True)
        safe = self._execute == "read-only" and tool.marked("readOnlyHint")
        if (safe or self._execute == "all") and (ran := await self._servers.call(tool, arguments)):
            return ran
        return stand_in(tool, arguments, ends_in_a_lookup(self._case, self.calls, self._lookups))

    def right_tools_on_offer(self) -> list[Tool]:
        """The tools of an answer that is wholly on offer. Only a search's hits are graded so."""
        offered = {tool.key: tool for tool in self.tools}
        for answer in self._case.expectation.answers:
            if answer.required and offered.keys() >= set(answer.required):
                return [offered[key] for key in dict.fromkeys(answer.required)]
        return []

    @property
    def decided(self) -> bool:
        """Whether to stop. Ask after each whole turn of calls."""
        if not self.calls:
            return False
        if overstepped(self._case, self.calls, self._lookups):
            return True
        if len(self.calls) >= limits.CALLS_PER_TRIAL:
            return True
        count = self._case.assertions.call_count
        could_overstep = self._case.forbid or (count and count.most is not None)
        if self._needs_answer or (could_overstep and self._execute != "none"):
            return False
        return not awaits_calls(self._case, self.calls, self._lookups)

    def grade(self) -> Grade:
        """How the calls and the answer so far would do."""
        return grade(self._case, self.calls, self.answer, self._lookups)

    def graded(self, job: Job, objection: str = "", keep_offer: bool = False) -> Trial:
        """The trial that this exchange amounts to.

        `objection` is a judge's. `keep_offer` stores the tools on offer with a failed trial.
        """
        result = self.grade()
        calls = [Call(call.name, redact(call.arguments)) for call in self.calls]
        reason = result.reason or objection
        return Trial(
            *job,
            passed=not reason,
            reason=storable(reason),
            calls=tuple(call for place, call in enumerate(calls) if place not in result.lookups),
            lookups=tuple(calls[place] for place in sorted(result.lookups)),
            recall=result.recall,
            precision=result.precision,
            retrieved=tuple(tool.key for tool in self.tools) if reason and keep_offer else None,
            answer=clip(storable(self.answer), _ANSWER_CHARS),
            usage=self.usage,
            facts=redact(self.facts),
        )


class Client(Protocol):
    """Whatever picks tools."""

    async def __call__(self, exchange: Exchange, /) -> None:
        """Pick tools for `exchange.input`. Raise InfrastructureError for what is not a miss."""


def storable(text: str) -> str:
    """A client's text with no secret, and no half of a surrogate pair, which JSON cannot carry."""
    return redact(text).encode(errors="replace").decode()


def _as_served(turn: Turn, catalog: Catalog) -> Turn:
    def renamed(call: PastCall) -> PastCall:
        tool = catalog.by_key.get(call.name)
        return call.model_copy(update={"name": tool.served["name"]}) if tool else call

    return turn.model_copy(update={"calls": [renamed(call) for call in turn.calls]})


def _as_object(arguments: object) -> Json | None:
    with suppress(InputError):
        return checked(arguments, "arguments") if isinstance(arguments, dict) else None
    return None


def _result(text: str, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}
