"""Hands jobs to seats, and alone decides on admission, retries, waiting and giving up."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import anyio
import anyio.lowlevel

from toolhone.errors import (
    BudgetError,
    InfrastructureError,
    ModelRefusal,
    ToolhoneError,
    listed,
    root_cause,
)
from toolhone.inputs.spec import PATIENCE_SECONDS
from toolhone.scheduling.health import CaseOnArm, Health, is_about_the_request, is_fatal
from toolhone.scheduling.work import Accounts, Attempt, Environment, Seat, SeatLost, Unit
from toolhone.trials.trial import Job, Trial


@dataclass(frozen=True)
class Policy:
    """How one run is to be scheduled."""

    patience: float = PATIENCE_SECONDS
    most_set_aside: int = 0
    """If more cases than this cannot be run, the client is broken."""
    known_good: Job | None = None
    """A job that has been run before, if any has."""
    warm_each_arm: bool = False
    """Send each arm's first trial alone, to fill a provider's prompt cache for the rest."""
    has_room: Callable[[int], bool] = lambda trials: True
    """Whether the limits cover so many more trials."""
    on_wait: Callable[[str | None], None] = lambda why: None
    """Told why the run waits, and None when it goes on."""


class Scheduler:
    """Lasts for one run. Each trial that it admits is handed in once, if only as a failure."""

    def __init__(self, environment: Environment, accounts: Accounts, policy: Policy) -> None:
        self._environment, self._accounts, self._policy = environment, accounts, policy
        self._known_good = policy.known_good
        self._health = Health(policy.patience, has_worked=policy.known_good is not None)
        self._warm_arms: set[str] = set()
        self._has_failed: set[CaseOnArm] = set()
        self._given_up: dict[CaseOnArm, Trial] = {}
        self._queue: deque[Job] = deque()
        self._in_flight = 0
        self._going_alone = False
        self._error: ToolhoneError | None = None
        self._changed: anyio.Event | None = None

    async def run(self, unit: Unit) -> list[Trial]:
        """Run each job until it passes or fails. Returns a mark for each that it gave up on."""
        canary = [self._known_good] if self._known_good else []
        await self._environment.prepare(replace(unit, jobs=[*unit.jobs, *canary]))
        self._queue, earlier = deque(unit.jobs), set(self._given_up)
        seats, losses = self._environment.seats[: len(unit.jobs)], []

        async def sit(seat: Seat) -> None:
            try:
                await self._work(seat, unit)
            except SeatLost as loss:
                losses.append(loss)
            if self._is_over:
                group.cancel_scope.cancel()  # another seat may still be waiting for a worker

        try:
            async with anyio.create_task_group() as group:
                for seat in seats:
                    group.start_soon(sit, seat)
        except ExceptionGroup as errors:
            raise root_cause(errors) from None
        if self._error:
            raise self._error
        if self._queue:
            raise InfrastructureError(f"No worker is left. {losses[-1]}")
        return [mark for key, mark in self._given_up.items() if key not in earlier]

    @property
    def _is_over(self) -> bool:
        """After an error, the trials that are being paid for are still waited for."""
        return not self._in_flight and (self._error is not None or not self._queue)

    async def _work(self, seat: Seat, unit: Unit) -> None:
        while not self._is_over:
            jobs = await self._take(await seat.ready(len(self._queue)))
            if not jobs:
                return
            attempts = await seat.attempt(Unit(unit.arms, unit.cases, jobs))
            self._in_flight -= len(jobs)
            self._going_alone = False
            if loss := _shared_failure(attempts):
                self._hand_in_lost_chunk(attempts, loss)
            else:
                for attempt in attempts:
                    self._hand_in(attempt)
            self._wake()
            await anyio.lowlevel.checkpoint()

    async def _take(self, most: int) -> list[Job]:
        """The next jobs, admitted. None are left once the run is over."""
        while not self._is_over:
            if self._queue and not self._error and not self._going_alone:
                try:
                    if jobs := await self._next_jobs(most):
                        self._in_flight += len(jobs)
                        return jobs
                except ToolhoneError as error:
                    self._stop(error)
                    continue
            self._changed = self._changed or anyio.Event()
            await self._changed.wait()
        return []

    async def _next_jobs(self, most: int) -> list[Job]:
        """Empty if nothing can go until a trial in flight has ended."""
        now = anyio.current_time()
        cold = self._policy.warm_each_arm and self._queue[0].arm not in self._warm_arms
        in_doubt = cold or self._health.is_in_doubt(now)
        if in_doubt and self._in_flight:
            return []
        if not self._in_flight and (canary := self._canary(now)):
            self._going_alone = True
            self._accounts.admit()
            return [canary]
        if in_doubt:
            self._going_alone = True
            await self._pause(now)
            self._bring_a_new_case_forward()
            most = 1
        return self._admitted(self._chunk_size(most))

    def _canary(self, now: float) -> Job | None:
        if not self._known_good or not self._health.unexplained:
            return None
        waiting = {(job.case, job.arm) for job in self._queue}
        if self._health.wants_canary(waiting, now, self._policy.has_room(len(self._queue) + 1)):
            return self._known_good._replace(phase="canary")
        return None

    async def _pause(self, now: float) -> None:
        if seconds := self._health.next_pause(now):
            cause = self._health.last_error
            self._policy.on_wait(
                f"{cause} Trying again in {math.ceil(seconds)} s; nothing is lost."
            )
            await anyio.sleep(seconds)

    def _bring_a_new_case_forward(self) -> None:
        """Several failures of one case would say nothing about the client."""
        failing = {case for case, _ in self._health.unexplained}
        place = next((n for n, job in enumerate(self._queue) if job.case not in failing), 0)
        self._queue.rotate(-place)

    def _chunk_size(self, most: int) -> int:
        """A job that has failed goes alone, so that it takes no others down with it.

        A case's arms share a worker, so that a difference between workers favours none.
        """
        size = 0
        for job in self._queue:
            if (job.case, job.arm) in self._has_failed:
                return size or 1
            if size >= most and (most == 1 or job.case != self._queue[size - 1].case):
                break
            size += 1
        return size

    def _admitted(self, size: int) -> list[Job]:
        """Room under a cap may open up as the trials in flight turn out cheaper than feared."""
        while True:
            try:
                self._accounts.admit(size)
            except BudgetError:
                if size == 1 and not self._in_flight:
                    raise
                if not (size := size // 2):
                    return []
            else:
                return [self._queue.popleft() for _ in range(size)]

    def _hand_in(self, attempt: Attempt) -> None:
        trial, error = attempt
        key, now = (trial.case, trial.arm), anyio.current_time()
        if error is None:
            self._succeeded(trial, cleared=key)
        elif is_fatal(error):
            self._store_failure(trial, error)
            self._stop(error)
        elif trial.phase == "canary" and type(error) is ModelRefusal:
            self._succeeded(trial)  # it answered, which is all that a canary asks
        elif trial.phase == "canary":
            self._store_failure(trial, error)
            self._health.note_canary_failure(error, now)
        elif not self._health.note_failure(key, error, now):
            self._store_failure(trial, error)
            # Where each try is paid for, the case is settled at once.
            self._retry(trial.job, first=is_about_the_request(error) and self._health.has_worked)
        elif type(error) is ModelRefusal:
            self._succeeded(trial)  # it declines every time, so that is its answer
        else:
            self._store_failure(trial, error)
            self._give_up(key, error)

    def _hand_in_lost_chunk(self, attempts: Sequence[Attempt], error: ToolhoneError) -> None:
        """One failure, and no case is blamed for it. Each job is tried again on its own."""
        self._health.note_blameless_failure(error, anyio.current_time())
        for trial, _ in attempts:
            self._store_failure(trial, error)
            self._retry(trial.job)

    def _retry(self, job: Job, first: bool = False) -> None:
        if (job.case, job.arm) not in self._given_up:
            self._has_failed.add((job.case, job.arm))
            self._queue.insert(0 if first else len(self._queue), job)

    def _succeeded(self, trial: Trial, cleared: CaseOnArm | None = None) -> None:
        self._store(trial)
        self._known_good = trial.job
        self._warm_arms.add(trial.arm)
        self._policy.on_wait(None)
        if trial.phase == "canary":
            suspects = self._health.unexplained
            self._queue = deque(sorted(self._queue, key=lambda job: job[:2] not in suspects))
            self._health.note_canary_success()
            return
        for key, error in self._health.note_success(cleared).items():
            self._give_up(key, error)

    def _give_up(self, key: CaseOnArm, error: ToolhoneError) -> None:
        self._given_up[key] = Trial(*key, "planned", None, str(error), gave_up=True)
        self._queue = deque(job for job in self._queue if job[:2] != key)
        cases = list(dict.fromkeys(case for case, _ in self._given_up))
        if len(cases) > self._policy.most_set_aside:
            self._stop(
                InfrastructureError(
                    f"Too many cases cannot be run ({listed(cases, 5)}), so the fault lies with "
                    f"the client or the text that it is given: {error}"
                )
            )

    def _store_failure(self, trial: Trial, error: ToolhoneError) -> None:
        self._store(Trial(*trial.job, passed=None, reason=str(error), usage=trial.usage))

    def _store(self, trial: Trial) -> None:
        try:
            self._accounts.add(trial)
        except ToolhoneError as error:
            self._stop(error)

    def _stop(self, error: ToolhoneError) -> None:
        self._error = self._error or error
        self._wake()

    def _wake(self) -> None:
        if self._changed:
            self._changed.set()
            self._changed = None


def _shared_failure(attempts: Sequence[Attempt]) -> ToolhoneError | None:
    """The one error that took a whole chunk down, as when its worker is lost."""
    error = attempts[0].error
    if len(attempts) > 1 and error and not is_fatal(error):
        return error if all(attempt.error is error for attempt in attempts) else None
    return None
