"""Runs trials in this process: concurrently, with infrastructure failures kept apart."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import anyio
import anyio.lowlevel
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from toolhone.candidates.edits import applied
from toolhone.clients import open_client
from toolhone.errors import (
    InfrastructureError,
    ModelRefusal,
    PermanentError,
    root_cause,
)
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.inputs.evals import Eval
from toolhone.inputs.servers import Servers
from toolhone.inputs.spec import ModelClient, Retrieve, Spec
from toolhone.secrets import redact
from toolhone.trials.exchange import Client, Exchange, storable
from toolhone.trials.grading import grade
from toolhone.trials.trial import NO_USAGE, Call, Job, Trial, Usage
from toolhone.values import Json, clip

if TYPE_CHECKING:
    from toolhone.judges import Judges
    from toolhone.retrieval.index import Index

_FAILURES_IN_A_ROW = 3
_ATTEMPTS_AT_FIRST = 2
_ATTEMPTS = 4
"""Once a trial has succeeded the set-up is known to work, and there is a paid-for run to save."""
_ANSWER_CHARS = 2000


@dataclass(frozen=True)
class Unit:
    """The unit of work of every environment: whole cases in, trials out."""

    arms: Mapping[str, Mapping[str, Json]]
    """Each arm's tool text. The baseline has none."""
    cases: Mapping[str, Case]
    jobs: Sequence[Job]


class Ledger(Protocol):
    """Where trials go. Either method may raise, to stop the run."""

    def admit(self, count: int = 1) -> None:
        """Ask leave to start trials."""

    def add(self, trial: Trial) -> None:
        """Hand in an admitted trial, or its infrastructure failure."""


class Environment(Protocol):
    async def run(self, unit: Unit, ledger: Ledger) -> None:
        """Add one passed or failed trial for each job, or raise."""


class Runner:
    """The `local` environment, and what a remote worker runs."""

    def __init__(
        self,
        spec: Spec,
        catalog: Catalog,
        servers: Servers,
        client: Client,
        judges: "Judges | None",
    ) -> None:
        self._spec = spec
        self._baseline = catalog
        self._servers = servers
        self._client = client
        self._judges = judges
        self._judged = any(judge.rubric for judge in spec.judges)
        self._catalogs: dict[str, Catalog] = {}
        self._indexes: dict[str, Index] = {}
        self._warm: set[str] = set()
        self._failures = 0
        if spec.ranking:
            from toolhone.retrieval.index import Search

            self._search = Search(spec.ranking)

    async def run(self, unit: Unit, ledger: Ledger) -> None:
        for arm in dict.fromkeys(job.arm for job in unit.jobs):
            if arm not in self._catalogs:
                self._catalogs[arm] = applied(self._baseline, unit.arms[arm])
                if self._spec.ranking:
                    self._indexes[arm] = await self._search.index(self._catalogs[arm], ())
        if self._spec.ranking and self._spec.ranking.dense_weight:
            await self._search.embedder.load(case.input for case in unit.cases.values())
        # What fails is put off until the end, by when an outage may have passed.
        failed = await self._pass(unit, unit.jobs, ledger)
        if failed := await self._pass(unit, [job for job, _ in failed], ledger):
            raise InfrastructureError(f"{len(failed)} trials could not be run: {failed[0][1]}")

    async def _pass(self, unit: Unit, jobs: Sequence[Job], ledger: Ledger) -> list[tuple[Job, str]]:
        failed: list[tuple[Job, str]] = []

        async def work(queue: Iterator[Job]) -> None:
            for job in queue:
                ledger.admit()
                trial, error = await self._trial(job, unit.cases[job.case])
                ledger.add(trial)
                self._failures = self._failures + 1 if error else 0
                if isinstance(error, PermanentError):
                    raise PermanentError(trial.reason)
                if self._failures >= _FAILURES_IN_A_ROW:
                    raise InfrastructureError(
                        f"{self._failures} trials in a row could not be run: {trial.reason}"
                    )
                if error:
                    failed.append((job, trial.reason))
                else:
                    self._warm.add(job.arm)
                await anyio.lowlevel.checkpoint()

        # One trial goes first and alone, so that a broken set-up costs one trial. For a model, so
        # does each arm's first, which fills the provider's prompt cache for the rest.
        per_arm = isinstance(self._spec.client, ModelClient)
        rest = []
        for job in jobs:
            if not self._warm or (per_arm and job.arm not in self._warm):
                await work(iter([job]))
            else:
                rest.append(job)
        queue = iter(rest)
        try:
            async with anyio.create_task_group() as group:
                for _ in range(min(self._spec.concurrency, len(rest))):
                    group.start_soon(work, queue)
        except ExceptionGroup as errors:
            raise root_cause(errors) from None
        return failed

    async def _trial(self, job: Job, case: Case) -> tuple[Trial, InfrastructureError | None]:
        catalog, tools = self._catalogs[job.arm], self._offered(job.arm, case)
        attempts: list[Exchange] = []

        async def attempt() -> str:
            exchange = Exchange(
                case, catalog, tools, self._servers, self._spec.execute, self._judged
            )
            attempts.append(exchange)
            try:
                await self._client(exchange)
            except ModelRefusal:
                if len(attempts) < most:
                    raise
            if self._judges and not grade(case, exchange.calls, exchange.answer).reason:
                return await self._judges.objection(case, exchange)
            return ""

        most = _ATTEMPTS if self._warm else _ATTEMPTS_AT_FIRST
        try:
            objection = await _retried(attempt, most)
            last = attempts[-1]
            result = grade(case, last.calls, last.answer)
        except InfrastructureError as error:
            reason = clip(storable(str(error)), 3000)
            return Trial(*job, passed=None, reason=reason, usage=_usage(attempts)), error
        reason = result.reason or objection
        retrieved = reason and isinstance(self._spec.ranking, Retrieve)
        return Trial(
            *job,
            passed=not reason,
            reason=storable(reason),
            calls=tuple(Call(call.name, redact(call.arguments)) for call in last.calls),
            recall=result.recall,
            precision=result.precision,
            retrieved=tuple(tool.key for tool in tools) if retrieved else None,
            answer=clip(storable(last.answer), _ANSWER_CHARS),
            usage=_usage(attempts),
            facts=redact(last.facts),
        ), None

    def _offered(self, arm: str, case: Case) -> Sequence[Tool]:
        if ranking := self._spec.ranking:
            count = ranking.top_k if isinstance(ranking, Retrieve) else 1
            return self._indexes[arm].top(case.input, count, case.pool)
        catalog = self._catalogs[arm]
        return catalog.tools if case.pool is None else catalog.only(case.pool).tools


@asynccontextmanager
async def open_runner(eval: Eval, catalog: Catalog, servers: Servers) -> AsyncIterator[Runner]:
    """`catalog` is the baseline's, which every arm is made from. `servers` only run calls."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(open_client(eval.spec.client, eval.folder))
        judges = None
        if eval.spec.judges:
            from toolhone.judges import open_judges

            judges = await stack.enter_async_context(open_judges(eval.spec.judges))
        yield Runner(eval.spec, catalog, servers, client, judges)


async def _retried(attempt: Callable[[], Awaitable[str]], most: int) -> str:
    # The first attempt is made directly: tenacity costs more than a search trial does.
    try:
        return await attempt()
    except InfrastructureError as error:
        if not _is_passing_fault(error):
            raise
    retrying = AsyncRetrying(
        retry=retry_if_exception(_is_passing_fault),
        stop=stop_after_attempt(most - 1),
        wait=wait_exponential(multiplier=0.1, exp_base=4),
        sleep=anyio.sleep,
        reraise=True,
    )
    return await retrying(attempt)


def _is_passing_fault(error: BaseException) -> bool:
    return isinstance(error, InfrastructureError) and not isinstance(error, PermanentError)


def _usage(attempts: list[Exchange]) -> Usage:
    """Failed attempts were paid for too."""
    total = NO_USAGE
    for exchange in attempts:
        total = total.plus(exchange.usage) if exchange.usage != NO_USAGE else total
    return total
