"""Starts a client once for each sheet, with no tools at all, and keeps its answer.

To the scheduler a sheet is one job, so outages and bad replies are dealt with as for any trial.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from toolhone.clients import open_client
from toolhone.errors import InfrastructureError, InputError, ModelRefusal, RequestRejected
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.servers import Servers
from toolhone.inputs.spec import AgentClient, Answerer, ModelClient
from toolhone.providers.text import json_in
from toolhone.record.sheets import Sheet, Tray
from toolhone.scheduling.work import Attempt, Environment, Seat, Unit
from toolhone.secrets import redact
from toolhone.sheets import pages
from toolhone.sheets.answers import checked_answer
from toolhone.trials.exchange import Client, Exchange
from toolhone.trials.trial import Job, Trial
from toolhone.values import clip

ANSWER_TOKENS = 16_000
"""Room for a long answer and the thought before it, where the eval sets no `max_tokens`."""
_SECONDS = 600
_NO_TOOLS = Catalog(())


class Answering(Environment):
    """A place where sheets are answered. A job's `case` is the id of its sheet."""

    def __init__(
        self,
        client: Client,
        tray: Tray,
        catalog_of: Callable[[str], Catalog],
        system: str | None,
        concurrency: int,
        with_instructions: bool = False,
    ) -> None:
        self._client, self._tray, self._catalog_of = client, tray, catalog_of
        self._system, self._concurrency = system, concurrency
        self._with_instructions = with_instructions
        self._sheets: dict[str, Sheet] = {}
        self._last_error: InfrastructureError | None = None

    @property
    def seats(self) -> Sequence[Seat]:
        """Itself, once for each sheet that may be under way."""
        return [self] * self._concurrency

    async def prepare(self, unit: Unit) -> None:
        """Read the sheets."""
        self._sheets = {sheet.id: sheet for sheet in self._tray.sheets()}

    async def ready(self, waiting: int) -> int:
        """Take one sheet at a time."""
        return 1

    async def attempt(self, unit: Unit) -> list[Attempt]:
        """Put each sheet to a fresh client, once."""
        return [await self._attempt(job) for job in unit.jobs]

    async def _attempt(self, job: Job) -> Attempt:
        if job.phase == "canary":  # a sheet is too dear to be answered again for that
            return Attempt(Trial(*job, passed=None), self._last_error)
        sheet = self._sheets[job.case]
        catalog = self._catalog_of(sheet.arm)
        system = catalog.system_text(self._system, self._with_instructions)
        case = Case.model_construct(id=sheet.id, input=pages.prompt(sheet, catalog, system))
        exchange = Exchange(case, _NO_TOOLS, (), Servers(_NO_TOOLS, {}), needs_answer=True)
        try:
            await self._client(exchange)
            answer = checked_answer(sheet, catalog, json_in(exchange.answer), fresh=True)
        except (InputError, ModelRefusal) as error:
            reason = clip(redact(str(error)), 600)
            self._last_error = RequestRejected(f"The answerer's reply is of no use. {reason}")
        except InfrastructureError as error:
            self._last_error = error
        else:
            self._tray.keep_answer(sheet, answer.model_copy(update={"facts": exchange.facts}))
            return Attempt(Trial(*job, passed=True, usage=exchange.usage))
        return Attempt(Trial(*job, passed=None, usage=exchange.usage), self._last_error)


def for_sheets(answerer: Answerer) -> Answerer:
    """The answerer's options, with defaults that suit a long answer and a client with no tools."""
    defaults: dict[str, object] = {"timeout": _SECONDS}
    if isinstance(answerer, ModelClient):
        defaults |= {"max_tokens": ANSWER_TOKENS, "max_turns": 1}
    if isinstance(answerer, AgentClient):
        defaults["tool_search"] = False
    given = answerer.model_fields_set
    return answerer.model_copy(update={k: v for k, v in defaults.items() if k not in given})


@asynccontextmanager
async def open_answerer(answerer: Answerer, folder: Path) -> AsyncIterator[Client]:
    """Open the client that answers sheets."""
    async with open_client(for_sheets(answerer), folder) as client:
        yield client
