"""A unit's jobs on their way through workers: what is admitted, what is owed, and what is next."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import anyio

from toolhone.environments.local import Ledger
from toolhone.errors import InfrastructureError, ToolhoneError
from toolhone.trials.trial import Job, Trial, Usage

_MOST_LOSSES = 3


@dataclass
class Pace:
    """What a run has learnt so far, from all of its units."""

    capped: bool
    """Whether dollars are limited. Then no more is admitted at once than a worker can start."""
    proven: bool = False
    """Whether any trial has been scored."""
    dearest: float = 0.0


class Backlog:
    """Each trial that is admitted is handed in exactly once, if only as a failure."""

    def __init__(self, jobs: Sequence[Job], ledger: Ledger, pace: Pace) -> None:
        self._ledger, self._pace = ledger, pace
        self._cases = deque(_by_case(jobs))
        self._put_off: list[Job] = []
        self._last_pass = False
        self._reason = ""
        self._losses: Counter[str] = Counter()
        self._changed = anyio.Event()
        self.waiting = len(jobs)
        self.out = 0
        self.error: ToolhoneError | None = None

    @property
    def over(self) -> bool:
        """After an error, trials that are being paid for are still waited for."""
        return not self.out and (self.error is not None or not self.waiting)

    async def take(self, size: int) -> list[Job]:
        """The next jobs, admitted. None are left once it is over."""
        while not self.over:
            # One case goes first and alone, so that a broken set-up costs little.
            if self._cases and not self.error and (self._pace.proven or not self.out):
                jobs = self._next(size if self._pace.proven else 1)
                try:
                    self._ledger.admit(len(jobs))
                except ToolhoneError as error:
                    self.fail(error)
                    continue
                self.waiting -= len(jobs)
                self.out += len(jobs)
                return jobs
            await self._changed.wait()
        return []

    def answered(
        self, jobs: Sequence[Job], trials: Sequence[Trial], error: ToolhoneError | None
    ) -> None:
        owed = Counter(jobs) - Counter(Job(t.case, t.arm, t.phase) for t in trials)
        stopped = [Trial(*job, passed=None, reason="The run stopped.") for job in owed.elements()]
        self.error = self.error or error
        for trial in [*trials, *stopped]:
            self._hand_in(trial)
            if trial.passed is None:
                self._put_off.append(Job(trial.case, trial.arm, trial.phase))
                self._reason = trial.reason
        self._advance()

    def unanswered(self, jobs: Sequence[Job], reason: str) -> None:
        """These may all have been paid for, so each is charged as the dearest trial so far."""
        for job in jobs:
            self._hand_in(Trial(*job, None, reason, usage=Usage(usd=self._pace.dearest)))
        cases = {job.case for job in jobs}
        self._losses.update(cases)
        if any(self._losses[case] >= _MOST_LOSSES for case in cases):
            self.fail(InfrastructureError(f"A case lost {_MOST_LOSSES} workers in turn. {reason}"))
        self._cases.extendleft(reversed(_by_case(jobs)))
        self.waiting += len(jobs)
        self._advance()

    def fail(self, error: ToolhoneError) -> None:
        self.error = self.error or error
        self._wake()

    def _next(self, size: int) -> list[Job]:
        jobs = self._cases.popleft()
        while self._cases and len(jobs) + len(self._cases[0]) <= size:
            jobs += self._cases.popleft()
        if self._pace.capped and len(jobs) > size:
            self._cases.appendleft(jobs[size:])
            return jobs[:size]
        return jobs

    def _hand_in(self, trial: Trial) -> None:
        self.out -= 1
        self._pace.proven |= trial.passed is not None
        self._pace.dearest = max(self._pace.dearest, trial.usage.usd)
        try:
            self._ledger.add(trial)
        except ToolhoneError as error:
            self.fail(error)

    def _advance(self) -> None:
        # What failed is put off until the end, by when an outage may have passed.
        if self._put_off and not (self.out or self.waiting):
            if self._last_pass:
                count = len(self._put_off)
                self.fail(InfrastructureError(f"{count} trials could not be run: {self._reason}"))
            self._cases.extend(_by_case(self._put_off))
            self.waiting, self._put_off, self._last_pass = len(self._put_off), [], True
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()


def _by_case(jobs: Sequence[Job]) -> list[list[Job]]:
    """A case's arms share a worker, so that a difference between workers favours none."""
    first = {case: n for n, case in enumerate(dict.fromkeys(job.case for job in jobs))}
    ordered = sorted(jobs, key=lambda job: first[job.case])
    return [list(own) for _, own in groupby(ordered, key=lambda job: job.case)]
