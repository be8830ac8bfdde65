"""Collects one run: asks its plan for trials, stores each as it ends, and checks the run after."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from toolhone.candidates.edits import BASELINE
from toolhone.environments import open_environment
from toolhone.errors import DriftError, InfrastructureError, RecordError, Waiting, root_cause
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import Env, LiveServer, ModelClient
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.plans import Plan, SilentClient
from toolhone.loop.running.sheet_runs import SheetRun
from toolhone.record.formats import now
from toolhone.record.history import Run
from toolhone.record.holder import Progress
from toolhone.record.sheets import Tray
from toolhone.record.store import Store, optimization_folder
from toolhone.report import FILES
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Environment, Unit
from toolhone.secrets import redact
from toolhone.sheets.answerer import open_answerer
from toolhone.trials.exchange import Client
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
    tested: bool = False
    """Whether a verdict will rest on this run alone, so that it needs enough pairs of sheets."""
    families: Mapping[str, str] = field(default_factory=dict)

    async def collect(self, run: Run, plan: Plan, begun: Callable[[], None]) -> None:
        """Run what the plan wants, in a new run or one that was cut short.

        `begun` is called once the client works and the run is stored, before any trial.
        """
        progress, sheets = self.progress, self.eval.spec.sheets
        progress.run, progress.done, progress.total = run.header.role, run.scored, run.scored
        async with AsyncExitStack() as stack:
            environment = answerer = None
            if sheets is None:
                opened = open_environment(self.env, self.eval, self.catalog)
                environment = await stack.enter_async_context(opened)
            elif sheets.answerer:
                opening = open_answerer(sheets.answerer, self.eval.folder)
                answerer = await stack.enter_async_context(opening)
            self.store.open_run(run, self.catalog)
            begun()
            with ending(self.store, run), self._accounts(run) as accounts:
                if environment:
                    await self._by_trials(plan, accounts, environment)
                else:
                    await self._by_sheets(plan, accounts, answerer)

    @contextmanager
    def _accounts(self, run: Run) -> Iterator[Collector]:
        with ExitStack() as stack:
            journal = stack.enter_context(self.store.journal(run.header))
            note_sent = None
            if self.meter.usd_per_trial != 0 and not self.eval.spec.sheets:
                note_sent = stack.enter_context(self.store.sent_journal(run.header))
            accounts = Collector(run, self.meter, self.progress, journal, note_sent)
            stack.callback(accounts.count_unanswered)
            yield accounts

    async def _by_trials(self, plan: Plan, accounts: Collector, environment: Environment) -> None:
        run, cases = accounts.run, {case.id: case for case in self.cases}
        scheduler = Scheduler(environment, accounts, self._policy(run))
        while (wanted := plan(run, self.meter.shortfall)).jobs:
            self.progress.total = self.progress.done + len(wanted.jobs) + wanted.later
            for mark in await scheduler.run(Unit(run.header.arms, cases, wanted.jobs)):
                accounts.store(mark)
        run.header.stopped = dict(wanted.stopped)

    async def _by_sheets(self, plan: Plan, accounts: Collector, answerer: Client | None) -> None:
        run, spec = accounts.run, self.eval.spec
        tray = Tray(self.store, run.header)
        sheets = SheetRun(run, tray, spec, self.catalog, self.cases, self.meter, accounts.store)
        policy = replace(self._policy(run), most_set_aside=0)
        await sheets.follow(plan, answerer, policy, self.progress, self.tested, self.families)

    def _policy(self, run: Run) -> Policy:
        def show_wait(why: str | None) -> None:
            self.progress.waiting = why

        def has_room(trials: int) -> bool:
            still_planned = self.progress.total - self.progress.done
            return not self.meter.shortfall(max(trials, still_planned + 1))

        known_good = next((trial.job for trial in run.trials if trial.passed is not None), None)
        if self.known_good and not known_good:
            known_good = Job(self.known_good.id, BASELINE)
        allowed = max(1, int(_MOST_SET_ASIDE * len(self.cases)))
        return Policy(
            patience=self.eval.spec.patience,
            most_set_aside=allowed - len({case for case, _ in run.given_up}),
            known_good=known_good,
            warm_each_arm=isinstance(self.eval.spec.client, ModelClient),
            has_room=has_room,
            on_wait=show_wait,
        )


async def try_the_client(env: Env, eval: Eval, catalog: Catalog) -> None:
    """Open the client and close it again, to find a mistake before anything is stored."""
    if (sheets := eval.spec.sheets) is None:
        async with open_environment(env, eval, catalog):
            pass
    elif sheets.answerer:
        async with open_answerer(sheets.answerer, eval.folder):
            pass


def can_go_on(run: Run, eval: Eval) -> bool:
    """Whether more trials can be added to an unfinished run.

    That is sound because every trial is served the stored catalog. It is not where calls have
    reached a server, whose state may since have changed.
    """
    live = any(isinstance(server, LiveServer) for server in eval.spec.servers.values())
    if run.header.void or (live and eval.spec.execute != "none"):
        return False
    return run.header.status in ("running", "waiting", "failed", "cancelled")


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
    if run.header.role == "confirmation" and run.header.optimization:
        # It may change the verdict, and a kill just now must not leave a report of the old one.
        folder = optimization_folder(run.header.eval, run.header.optimization)
        for name in FILES:
            store.files.remove(f"{folder}/{name}")
    run.header.status = "complete"
    run.header.moved = sorted({*run.header.moved, *moved})
    store.save_run(run.header)


@contextmanager
def ending(store: Store, run: Run) -> Iterator[None]:
    """Store how the collecting ended, however it does."""
    try:
        yield
    except Waiting:
        run.header.status = "waiting"
        _end(store, run)
        raise
    except BaseException as error:
        cause = root_cause(error)
        run.header.status = "failed" if isinstance(cause, Exception) else "cancelled"
        run.header.error = redact(str(cause)) if isinstance(cause, Exception) else None
        run.header.void = isinstance(cause, SilentClient)
        with suppress(RecordError):  # a full disk must not hide the first error
            _end(store, run)
        raise
    run.header.status = "collected"
    _end(store, run)


def _end(store: Store, run: Run) -> None:
    header = run.header
    header.ended, header.trials, header.usage = now(), len(run.trials), run.usage._asdict()
    on = header.measure.on.model_copy(update={"facts": run.facts})
    header.measure = header.measure.model_copy(update={"on": on})
    store.save_run(header)
