"""The `local` environment: puts a case to the client in this process, and grades the result."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from toolhone.candidates.edits import applied
from toolhone.clients import open_client
from toolhone.errors import InfrastructureError, ModelRefusal
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog, Tool
from toolhone.inputs.evals import Eval
from toolhone.inputs.expectation import Lookups
from toolhone.inputs.servers import Servers
from toolhone.inputs.spec import Retrieve, SearchClient, Spec
from toolhone.scheduling.work import Attempt, Environment, Seat, Unit
from toolhone.trials.exchange import Client, Exchange, storable
from toolhone.trials.trial import Job, Trial
from toolhone.values import clip

if TYPE_CHECKING:
    from toolhone.judges import Judges
    from toolhone.retrieval.index import Index

_ERROR_CHARS = 3000


class Runner(Environment):
    """Runs trials in this process, whether that is toolhone's or a remote worker's."""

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
        self._lookups = Lookups.of(spec.lookups, catalog)
        self._catalogs: dict[str, Catalog] = {}
        self._indexes: dict[str, Index] = {}
        if spec.ranking:
            from toolhone.retrieval.index import Search

            self._search = Search(spec.ranking)

    @property
    def seats(self) -> Sequence[Seat]:
        """Itself, once for each trial that may be under way."""
        return [self] * self._spec.concurrency

    async def prepare(self, unit: Unit) -> None:
        """Make each arm's catalog and search index."""
        for arm in dict.fromkeys(job.arm for job in unit.jobs):
            if arm not in self._catalogs:
                self._catalogs[arm] = applied(self._baseline, unit.arms[arm])
                if self._spec.ranking:
                    self._indexes[arm] = await self._search.index(self._catalogs[arm], ())
        if self._spec.ranking and self._spec.ranking.dense_weight:
            await self._search.embedder.load(unit.cases[job.case].request_text for job in unit.jobs)

    async def ready(self, waiting: int) -> int:
        """Take one job at a time."""
        return 1

    async def attempt(self, unit: Unit) -> list[Attempt]:
        """Try each job once."""
        return [await self._attempt(job, unit.cases[job.case]) for job in unit.jobs]

    async def _attempt(self, job: Job, case: Case) -> Attempt:
        catalog, tools = self._catalogs[job.arm], self._offered(job.arm, case)
        exchange = Exchange(
            case, catalog, tools, self._servers, self._spec.execute, self._judged, self._lookups
        )
        exchange.with_instructions = self._spec.optimize.instructions
        objection, failure = "", None
        try:
            await self._client(exchange)
            if self._judges and not exchange.grade().reason:
                objection = await self._judges.objection(case, exchange)
        except InfrastructureError as error:
            error.args, failure = (clip(storable(str(error)), _ERROR_CHARS),), error
            if not isinstance(error, ModelRefusal):
                return Attempt(Trial(*job, passed=None, usage=exchange.usage), error)
            if self._judges and (self._judged or case.judges):
                objection = "the model declined to answer"
        searched = isinstance(self._spec.ranking, Retrieve)
        return Attempt(exchange.graded(job, objection, keep_offer=searched), failure)

    def _offered(self, arm: str, case: Case) -> Sequence[Tool]:
        if ranking := self._spec.ranking:
            count = ranking.top_k if isinstance(ranking, Retrieve | SearchClient) else 1
            return self._indexes[arm].top(case.request_text, count, case.pool)
        catalog = self._catalogs[arm]
        return catalog.tools if case.pool is None else catalog.only(case.pool).tools


@asynccontextmanager
async def open_runner(eval: Eval, catalog: Catalog, servers: Servers) -> AsyncIterator[Runner]:
    """Open the client and the judges. `catalog` is the baseline's; `servers` only run calls."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(open_client(eval.spec.client, eval.folder))
        judges = None
        if eval.spec.judges:
            from toolhone.judges import open_judges

            judges = await stack.enter_async_context(open_judges(eval.spec.judges))
        yield Runner(eval.spec, catalog, servers, client, judges)
