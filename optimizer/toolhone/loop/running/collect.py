"""Collects one run: asks its plan for trials, stores each as it ends, and checks the run after."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from toolhone.candidates.edits import BASELINE
from toolhone.environments import open_environment
from toolhone.errors import DriftError, InfrastructureError, RecordError, root_cause
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import Env, LiveServer, ModelClient
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.plans import Plan, SilentClient
from toolhone.record.formats import now
from toolhone.record.history import Run
from toolhone.record.holder import Progress
from toolhone.record.store import Store
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Environment, Unit
from toolhone.secrets import redact
from toolhone.trials.trial import Job, Trial, Usage

_MOST_SET_ASIDE = 0.05


class Collector:
    """A run's accounts: it pays for each trial, and stores it."""

    def __init__(
        self,
        run: Run,
        meter: Meter,
        progress: Progress,
        journal: Callable[[Trial], None],
        note_sent: Callable[[int, float | None], None] | None,
    ) -> None:
        self.run, self.meter, self._progress = run, meter, progress
        self._journal, self._note_sent = journal, note_sent
        self._begun = run.attempts

    def admit(self, count: int = 1) -> None:
        """Let trials start, if the limits allow. They count from now, even if we are killed."""
        self.meter.admit(count)
        self._begun += count
        if self._note_sent:
            self._note_sent(self._begun, self.meter.usual_usd)

    def add(self, trial: Trial) -> None:
        """Store an admitted trial."""
        self.store(trial)
        if trial.passed is not None:
            self._progress.done += 1
        self.meter.count(trial)

    def store(self, trial: Trial) -> None:
        """Write a line of the run's journal."""
        self._journal(trial)
        self.run.add(trial)

    def count_unanswered(self) -> None:
        """Charge for the trials that are still in flight, at an estimate."""
        count, usd = self._begun - self.run.attempts, self.meter.usual_usd
        if self._note_sent and count:
            lost = Usage(count, usd=count * (usd or 0), unpriced=count if usd is None else 0)
            self.run.unanswered = self.run.unanswered.plus(lost)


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
    known_good: Case | None = None
    """A case that this client has run before, on the baseline's text."""

    async def collect(self, run: Run, plan: Plan, begun: Callable[[], None]) -> None:
        """Run what the plan wants, in a new run or one that was cut short.

        `begun` is called once the client works and the run is stored, before any trial.
        """
        progress = self.progress
        progress.run, progress.done, progress.total = run.header.role, run.scored, run.scored
        async with AsyncExitStack() as stack:
            opened = open_environment(self.env, self.eval, self.catalog)
            environment = await stack.enter_async_context(opened)
            self.store.open_run(run, self.catalog)
            begun()
            try:
                await self._follow(plan, run, environment)
            except BaseException as error:
                cause = root_cause(error)
                run.header.status = "failed" if isinstance(cause, Exception) else "cancelled"
                run.header.error = redact(str(cause)) if isinstance(cause, Exception) else None
                run.header.void = isinstance(cause, SilentClient)
                with suppress(RecordError):  # a full disk must not hide the first error
                    _end(self.store, run)
                raise
            run.header.status = "collected"
            _end(self.store, run)

    async def _follow(self, plan: Plan, run: Run, environment: Environment) -> None:
        cases = {case.id: case for case in self.cases}
        async with AsyncExitStack() as stack:
            journal = stack.enter_context(self.store.journal(run.header))
            note_sent = None
            if self.meter.usd_per_trial != 0:
                note_sent = stack.enter_context(self.store.sent_journal(run.header))
            accounts = Collector(run, self.meter, self.progress, journal, note_sent)
            stack.callback(accounts.count_unanswered)
            scheduler = Scheduler(environment, accounts, self._policy(run))
            while (wanted := plan(run, self.meter.shortfall)).jobs:
                self.progress.total = self.progress.done + len(wanted.jobs) + wanted.later
                for mark in await scheduler.run(Unit(run.header.arms, cases, wanted.jobs)):
                    accounts.store(mark)
            run.header.stopped = dict(wanted.stopped)

    def _policy(self, run: Run) -> Policy:
        def show_wait(why: str | None) -> None:
            self.progress.waiting = why

        known_good = next((trial.job for trial in run.trials if trial.passed is not None), None)
        if self.known_good and not known_good:
            known_good = Job(self.known_good.id, BASELINE)
        allowed = max(1, int(_MOST_SET_ASIDE * len(self.cases)))
        return Policy(
            patience=self.eval.spec.patience,
            most_set_aside=allowed - len({case for case, _ in run.given_up}),
            known_good=known_good,
            warm_each_arm=isinstance(self.eval.spec.client, ModelClient),
            has_room=lambda trials: not self.meter.shortfall(trials),
            on_wait=show_wait,
        )


def can_go_on(run: Run, eval: Eval) -> bool:
    """Whether more trials can be added to an unfinished run.

    That is sound because every trial is served the stored catalog. It is not where calls have
    reached a server, whose state may since have changed.
    """
    live = any(isinstance(server, LiveServer) for server in eval.spec.servers.values())
    if run.header.void or (live and eval.spec.execute != "none"):
        return False
    return run.header.status in ("running", "failed", "cancelled")


async def seal(store: Store, run: Run, check: Callable[[], Awaitable[list[str]]]) -> None:
    """Make the closing drift check. If it cannot be made now, the run waits and is not lost."""
    try:
        moved = await check()
    except InfrastructureError as error:
        raise InfrastructureError(
            f"{error}\nEvery trial is kept, and only the closing check is still to make."
        ) from None
    except DriftError as error:
        run.header.status, run.header.error = "drifted", str(error)
        store.save_run(run.header)
        raise DriftError(f"{error}\nIt changed during the run, which is kept, unscored.") from None
    keep(store, run, moved)


def keep(store: Store, run: Run, moved: list[str]) -> None:
    """Mark a run complete. `moved` are the tools whose live text was not the baseline's."""
    run.header.status = "complete"
    run.header.moved = sorted({*run.header.moved, *moved})
    store.save_run(run.header)


def _end(store: Store, run: Run) -> None:
    header = run.header
    header.ended, header.trials, header.usage = now(), len(run.trials), run.usage._asdict()
    on = header.measure.on.model_copy(update={"facts": run.facts})
    header.measure = header.measure.model_copy(update={"on": on})
    store.save_run(header)
