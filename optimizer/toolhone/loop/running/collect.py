"""Collects one run: every trial is stored as it ends, and the run is checked after the last."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from toolhone.environments import open_environment
from toolhone.environments.local import Environment, Unit
from toolhone.errors import DriftError, InfrastructureError, RecordError, root_cause
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import Env
from toolhone.loop.running.budget import Meter
from toolhone.record.formats import now
from toolhone.record.history import Run
from toolhone.record.holder import Progress
from toolhone.record.store import Store
from toolhone.secrets import redact
from toolhone.trials.trial import Job, Trial


@dataclass
class Collector:
    """What a plan runs its trials through."""

    run: Run
    meter: Meter
    _cases: dict[str, Case]
    _environment: Environment
    _journal: Callable[[Trial], None]
    _progress: Progress

    async def put(self, jobs: Sequence[Job]) -> None:
        if jobs:
            self._progress.total += len(jobs)
            cases = {job.case: self._cases[job.case] for job in jobs}
            await self._environment.run(Unit(self.run.header.arms, cases, jobs), self)

    def expect(self, trials: int) -> None:
        """Count trials into the progress bar's total ahead of their turn, or take them out."""
        self._progress.total += trials

    def admit(self, count: int = 1) -> None:
        self.meter.admit(count)

    def add(self, trial: Trial) -> None:
        self._journal(trial)
        self.run.add(trial)
        self._progress.done += trial.passed is not None
        self.meter.count(trial)


Plan = Callable[[Collector], Awaitable[None]]


@dataclass(frozen=True)
class Collection:
    """All that one run needs."""

    store: Store
    eval: Eval
    env: Env
    catalog: Catalog
    cases: Sequence[Case]
    meter: Meter
    progress: Progress

    async def collect(self, run: Run, plan: Plan, begun: Callable[[], None]) -> None:
        """`begun` is called once the client works and the run is stored, before any trial."""
        self.progress.run, self.progress.done, self.progress.total = run.header.role, 0, 0
        async with AsyncExitStack() as stack:
            opened = open_environment(self.env, self.eval, self.catalog)
            environment = await stack.enter_async_context(opened)
            self.store.begin_run(run, self.catalog)
            begun()
            try:
                with self.store.journal(run.header) as journal:
                    cases = {case.id: case for case in self.cases}
                    await plan(
                        Collector(run, self.meter, cases, environment, journal, self.progress)
                    )
            except BaseException as error:
                cause = root_cause(error)
                run.header.status = "failed" if isinstance(cause, Exception) else "cancelled"
                run.header.error = redact(str(cause)) if isinstance(cause, Exception) else None
                with suppress(RecordError):  # a full disk must not hide the first error
                    _end(self.store, run)
                raise
            run.header.status = "collected"
            _end(self.store, run)


async def seal(store: Store, run: Run, check: Callable[[], Awaitable[list[str]]]) -> None:
    """The closing drift check. If it cannot be made now, the run waits for it and is not lost."""
    try:
        moved = await check()
    except InfrastructureError as error:
        raise InfrastructureError(
            f"{error}\nEvery trial is kept. Repeat the step to check the run and score it."
        ) from None
    except DriftError as error:
        run.header.status, run.header.error = "drifted", str(error)
        store.save_run(run.header)
        raise DriftError(f"{error}\nIt changed during the run, which is kept, unscored.") from None
    keep(store, run, moved)


def keep(store: Store, run: Run, moved: list[str]) -> None:
    run.header.status = "complete"
    run.header.moved = sorted({*run.header.moved, *moved})
    store.save_run(run.header)


def _end(store: Store, run: Run) -> None:
    header = run.header
    header.ended, header.trials, header.usage = now(), len(run.trials), run.usage._asdict()
    on = header.measure.on.model_copy(update={"facts": run.facts})
    header.measure = header.measure.model_copy(update={"on": on})
    store.save_run(header)
