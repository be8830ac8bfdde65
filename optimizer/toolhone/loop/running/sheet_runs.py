"""Follows a plan by sheets: writes the trials that it wants as sheets, and grades their answers."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from toolhone.candidates.edits import applied
from toolhone.errors import BudgetError, Waiting
from toolhone.inputs.cases import Case
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.expectation import Lookups
from toolhone.inputs.servers import Servers
from toolhone.inputs.spec import Spec
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.plans import Plan
from toolhone.loop.running.sheet_costs import SheetAccounts
from toolhone.record.history import Run
from toolhone.record.holder import Progress
from toolhone.record.sheets import Answer, Sheet, Tray
from toolhone.scheduling.scheduler import Policy, Scheduler
from toolhone.scheduling.work import Unit
from toolhone.sheets import layout, pages
from toolhone.sheets.answerer import Answering
from toolhone.trials.exchange import Client, Exchange
from toolhone.trials.trial import Job, Place, Trial, Usage
from toolhone.values import digest


class SheetRun:
    """One run of the `sheets` client. Between steps, all it knows is in the run and its tray."""

    def __init__(
        self,
        run: Run,
        tray: Tray,
        spec: Spec,
        catalog: Catalog,
        cases: Sequence[Case],
        meter: Meter,
        store_trial: Callable[[Trial], None],
    ) -> None:
        assert spec.sheets is not None
        self._run, self._tray, self._spec, self._options = run, tray, spec, spec.sheets
        self._cases = {case.id: case for case in cases}
        self._meter, self._store_trial = meter, store_trial
        self._lookups = Lookups.of(spec.lookups, catalog)
        self._catalog_of = cache(lambda arm: applied(catalog, run.header.arms[arm]))

    async def follow(
        self,
        plan: Plan,
        answerer: Client | None,
        policy: Policy,
        progress: Progress,
        tested: bool,
        families: Mapping[str, str],
    ) -> None:
        """Go on until the run is whole. With no answerer, raise `Waiting` at each new batch."""
        scheduler = None
        if answerer:
            options, at_once = self._options, self._spec.concurrency
            place = Answering(
                answerer,
                self._tray,
                self._catalog_of,
                options.system,
                at_once,
                self._spec.optimize.instructions,
            )
            scheduler = Scheduler(
                place, SheetAccounts(self._run, self._tray, self._meter, progress), policy
            )
        while True:
            self._grade_answers()
            progress.done = self._run.scored
            if unanswered := self._tray.unanswered():
                progress.total = progress.done + sum(len(sheet.cases) for sheet in unanswered)
                if scheduler is None:
                    raise Waiting
                await scheduler.run(Unit({}, {}, [Job(sheet.id, "") for sheet in unanswered]))
            elif (wanted := plan(self._run, self._meter.shortfall)).jobs:
                self._write_sheets(wanted.jobs, tested, families)
            else:
                self._run.header.stopped = dict(wanted.stopped)
                return

    def _write_sheets(self, jobs: Sequence[Job], tested: bool, families: Mapping[str, str]) -> None:
        if reason := self._meter.shortfall(len(jobs)):
            raise BudgetError(f"The run was stopped: {reason}. Raise the limit.")
        sheets: list[Sheet] = []
        written = len(self._tray.sheets())
        for arm, phase, ids in layout.batches([job for job in jobs if self._fits_a_sheet(job)]):
            cases = [self._cases[id] for id in ids]
            size, decides = self._options.size, tested and phase == "planned"
            for hand in layout.deal(cases, size, decides, families):
                exchanges = (self._exchange(case, arm) for case in hand)
                sheet = Sheet(
                    id=f"s{digest([self._run.header.id, written + len(sheets)])[:10]}",
                    arm=arm,
                    phase=phase,
                    cases=[case.id for case in hand],
                    requests=[pages.request_of(n, e) for n, e in enumerate(exchanges, 1)],
                    timeout=self._options.timeout,
                )
                sheets.append(sheet)
        # In no order, so that an answerer that tires or changes favours no arm.
        self._tray.add(sorted(sheets, key=lambda sheet: sheet.id))

    def _fits_a_sheet(self, job: Job) -> bool:
        if layout.request_length(self._cases[job.case]) <= pages.LONGEST_REQUEST:
            return True
        if job[:2] not in self._run.given_up:
            reason = f"It is over the {pages.LONGEST_REQUEST:,} characters that a sheet can hold."
            self._store_trial(Trial(*job, passed=None, reason=reason, gave_up=True))
        return False

    def _grade_answers(self) -> None:
        """Turn into trials whatever has been answered and is not in the journal yet."""
        graded = Counter(trial.sheet.id for trial in self._run.trials if trial.sheet)
        for sheet in self._tray.sheets():
            done = graded[sheet.id]
            if done < len(sheet.cases) and (answer := self._tray.answer_to(sheet)):
                for trial in self._trials(sheet, answer)[done:]:
                    self._store_trial(trial)
                    self._meter.trials += 1

    def _trials(self, sheet: Sheet, answer: Answer) -> list[Trial]:
        place = Place(sheet.id, digest(sorted(sheet.cases))[:10], answer.fresh)
        trials: list[Trial] = []
        for id, calls in zip(sheet.cases, answer.calls, strict=True):
            exchange = self._exchange(self._cases[id], sheet.arm)
            for call in calls:
                exchange.record(call["name"], call["arguments"])
            if not trials:  # the first one carries what is true of the whole sheet
                exchange.usage, exchange.facts = Usage.from_json(answer.usage), answer.facts
            trials.append(replace(exchange.graded(Job(id, sheet.arm, sheet.phase)), sheet=place))
        return trials

    def _exchange(self, case: Case, arm: str) -> Exchange:
        catalog = self._catalog_of(arm)
        tools = catalog.tools if case.pool is None else catalog.only(case.pool).tools
        return Exchange(case, catalog, tools, Servers(catalog, {}), lookups=self._lookups)
