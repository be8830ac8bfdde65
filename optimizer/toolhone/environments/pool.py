"""Workers in other processes, wherever they are. One that is lost is replaced."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import anyio

from toolhone.environments.child import Lost
from toolhone.environments.messages import Setup, attempts_in, error_in, unit_to_json
from toolhone.errors import InfrastructureError, root_cause
from toolhone.inputs.spec import Spec
from toolhone.scheduling.work import Attempt, Environment, SeatLost, Unit
from toolhone.secrets import redact
from toolhone.trials.trial import Trial, Usage
from toolhone.values import Json

_CHUNK_SECONDS = 0.5
"""Quick trials go in chunks that take about this long, which hides the round trip."""


class Worker(Protocol):
    """A running worker program."""

    name: str

    async def ask(self, message: Json) -> Json:
        """Its answer. Raises `Lost` if there will be none."""

    async def close(self) -> None:
        """Stop it, and whatever it has started."""


Hire = Callable[[], Awaitable[Worker]]


class _Seat:
    """The place of one worker."""

    def __init__(self, hire: Hire, setup: Json, concurrency: int, seat_count: int) -> None:
        self._hire, self._setup = hire, setup
        self._concurrency, self._seat_count = concurrency, seat_count
        self._trials_a_second = 0.0
        self._dearest = Usage()
        self.worker: Worker | None = None
        self.loss = ""

    async def ready(self, waiting: int) -> int:
        if self.worker is None:
            await self._fill()
        # No more than a share of what is left, so that the workers end together.
        most = min(self._trials_a_second * _CHUNK_SECONDS, waiting / (2 * self._seat_count))
        return self._concurrency * max(1, int(most / self._concurrency))

    async def attempt(self, unit: Unit) -> list[Attempt]:
        worker, began = self.worker, anyio.current_time()
        assert worker is not None
        try:
            reply = await worker.ask(unit_to_json(unit, unit.jobs))
        except Lost as lost:
            await self.vacate()
            # They may all have been paid for, so each is charged as the dearest trial so far.
            error = InfrastructureError(redact(f"Lost {worker.name}: {lost}"))
            return [Attempt(Trial(*job, None, usage=self._dearest), error) for job in unit.jobs]
        self._trials_a_second = len(unit.jobs) / max(anyio.current_time() - began, 1e-3)
        attempts = attempts_in(reply, unit.jobs, worker.name)
        usages = [self._dearest, *(attempt.trial.usage for attempt in attempts)]
        self._dearest = max(usages, key=lambda usage: usage.usd)
        return attempts

    async def vacate(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            with anyio.CancelScope(shield=True):
                await worker.close()

    async def _fill(self) -> None:
        name = "a worker"
        try:
            self.worker = await self._hire()
            name = self.worker.name
            if error := error_in(await self.worker.ask(self._setup), name):
                raise error
        except BaseException as error:
            await self.vacate()
            if isinstance(error, Lost):
                self.loss = redact(f"Could not start {name}: {error}")
                raise SeatLost(self.loss) from None
            raise


class _Pool(Environment):
    def __init__(self, seats: Sequence[_Seat]) -> None:
        self._seats = seats

    @property
    def seats(self) -> Sequence[_Seat]:
        return self._seats

    async def prepare(self, unit: Unit) -> None:
        """Nothing: each worker prepares for the jobs that it is sent."""


@asynccontextmanager
async def open_pool(hire: Hire, size: int, setup: Setup, spec: Spec) -> AsyncIterator[Environment]:
    """Start the workers. Each checks its catalog and opens its client before any trial is run."""
    message = setup.model_dump()
    seats = [_Seat(hire, message, spec.concurrency, size) for _ in range(size)]

    async def fill(seat: _Seat) -> None:
        with suppress(SeatLost):
            await seat.ready(0)

    try:
        await _in_each(seats, fill)
        if not any(seat.worker for seat in seats):
            raise InfrastructureError(seats[-1].loss)
        yield _Pool(seats)
    finally:
        with anyio.CancelScope(shield=True):
            await _in_each(seats, _Seat.vacate)


async def _in_each(seats: Sequence[_Seat], task: Callable[[_Seat], Awaitable[None]]) -> None:
    async def run(seat: _Seat) -> None:
        await task(seat)

    try:
        async with anyio.create_task_group() as group:
            for seat in seats:
                group.start_soon(run, seat)
    except ExceptionGroup as errors:
        raise root_cause(errors) from None
