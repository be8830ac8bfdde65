"""Spreads a unit over workers, wherever they are, and replaces those that are lost."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Protocol

import anyio

from toolhone.environments.backlog import Backlog, Pace
from toolhone.environments.child import Lost
from toolhone.environments.local import Environment, Ledger, Unit
from toolhone.environments.messages import Setup, error_in, unit_to_json
from toolhone.errors import InfrastructureError, ToolhoneError, root_cause
from toolhone.inputs.spec import Spec
from toolhone.secrets import redact
from toolhone.trials.trial import Trial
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


class _Pool:
    def __init__(self, hire: Hire, size: int, setup: Setup, spec: Spec) -> None:
        self._hire, self._size = hire, size
        self._setup = setup.model_dump()
        self._concurrency = spec.concurrency
        self._pace = Pace(capped=spec.limits.max_usd is not None)
        self._workers: dict[int, Worker] = {}
        self._loss = ""

    async def open(self) -> None:
        await self._in_each_seat(self._fill)
        if not self._workers:
            raise InfrastructureError(self._loss)

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._in_each_seat(self._vacate)

    async def run(self, unit: Unit, ledger: Ledger) -> None:
        backlog = Backlog(unit.jobs, ledger, self._pace)

        async def sit(seat: int) -> None:
            try:
                while not backlog.over and (seat in self._workers or await self._fill(seat)):
                    await self._work(seat, unit, backlog)
            except ToolhoneError as error:
                backlog.fail(error)
            if backlog.over:
                done.cancel()  # another seat may still be waiting for a replacement

        with anyio.CancelScope() as done:
            await self._in_each_seat(sit)
        if backlog.error:
            raise backlog.error
        if not backlog.over:
            raise InfrastructureError(f"No worker is left. {self._loss}")

    async def _work(self, seat: int, unit: Unit, backlog: Backlog) -> None:
        """Until the backlog is over or the worker is lost."""
        worker, size = self._workers[seat], self._concurrency
        while jobs := await backlog.take(size):
            began = anyio.current_time()
            try:
                reply = await worker.ask(unit_to_json(unit, jobs))
            except BaseException as error:
                lost = isinstance(error, Lost)
                self._loss = redact(f"Lost {worker.name}: {error}") if lost else "The run stopped."
                backlog.unanswered(jobs, self._loss)
                await self._vacate(seat)
                if lost:
                    return
                raise
            trials = [Trial.from_json(data) for data in redact(reply.get("trials", []))]
            backlog.answered(jobs, trials, error_in(reply, worker.name))
            if not self._pace.capped:
                rate = len(jobs) / max(anyio.current_time() - began, 1e-3)
                # A share of what is left, so that the workers end together.
                most = min(rate * _CHUNK_SECONDS, backlog.waiting / (2 * self._size))
                size = self._concurrency * max(1, int(most / self._concurrency))

    async def _fill(self, seat: int) -> bool:
        name, ready = "a worker", False
        try:
            worker = self._workers[seat] = await self._hire()
            name = worker.name
            if error := error_in(await worker.ask(self._setup), name):
                raise error
            ready = True
        except Lost as lost:
            self._loss = redact(f"Could not start {name}: {lost}")
        finally:
            if not ready:
                await self._vacate(seat)
        return ready

    async def _vacate(self, seat: int) -> None:
        if worker := self._workers.pop(seat, None):
            with anyio.CancelScope(shield=True):
                await worker.close()

    async def _in_each_seat(self, task: Callable[[int], Awaitable[object]]) -> None:
        async def own(seat: int) -> None:
            await task(seat)

        try:
            async with anyio.create_task_group() as group:
                for seat in range(self._size):
                    group.start_soon(own, seat)
        except ExceptionGroup as errors:
            raise root_cause(errors) from None


@asynccontextmanager
async def open_pool(hire: Hire, size: int, setup: Setup, spec: Spec) -> AsyncIterator[Environment]:
    """Each worker has checked its catalog and opened its client before any trial is run."""
    pool = _Pool(hire, size, setup, spec)
    try:
        await pool.open()
        yield pool
    finally:
        await pool.close()
