"""A model that writes text in several requests at once, within a cap on money."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio

from toolhone.errors import (
    BudgetError,
    InfrastructureError,
    PermanentError,
    StepCancelled,
    ToolhoneError,
    root_cause,
)
from toolhone.inputs.spec import Model
from toolhone.providers.completion import Completer, open_completer
from toolhone.providers.prices import estimate_usd
from toolhone.providers.wire import Prompt
from toolhone.trials.trial import Usage
from toolhone.values import tokens

T = TypeVar("T")
Afford = Callable[[float | None], None]
Spend = Callable[[Usage], None]

_AT_ONCE = 4
_FAILURES_IN_A_ROW = 3


class Writer:
    def __init__(self, model: Model, completer: Completer, afford: Afford, spend: Spend) -> None:
        self._model = model
        self._completer = completer
        self._afford = afford
        self._spend = spend
        self._reserved: list[float] = []
        self._settled = anyio.Event()
        self.who = completer.who

    async def write(self, prompt: Prompt) -> str:
        """The reply's text. The SDK does not repeat a reply that was refused or cut off."""
        try:
            return await self._once(prompt)
        except PermanentError:
            raise
        except InfrastructureError:
            return await self._once(prompt)

    async def _once(self, prompt: Prompt) -> str:
        model = self._model
        size = tokens([prompt.system, prompt.messages])
        usd = await self._reserve(estimate_usd(model.provider, model, size, model.max_tokens))
        try:
            return (await self._completer.complete(prompt, self._spend)).text
        finally:
            self._reserved.remove(usd)
            self._settled.set()
            self._settled = anyio.Event()

    async def _reserve(self, usd: float | None) -> float:
        """Requests under way count at their dearest, so a refusal may lift when they settle."""
        while True:
            try:
                self._afford(None if usd is None else usd + sum(self._reserved))
            except BudgetError:
                if not self._reserved:
                    raise
                await self._settled.wait()
            else:
                self._reserved.append(usd or 0.0)
                return usd or 0.0


@asynccontextmanager
async def open_writer(model: Model, afford: Afford, spend: Spend) -> AsyncIterator[Writer]:
    async with open_completer(model.provider, model) as completer:
        yield Writer(model, completer, afford, spend)


async def work_through(
    jobs: Sequence[T], do: Callable[[T], Awaitable[None]]
) -> tuple[list[T], ToolhoneError | None]:
    """The jobs left undone, and why. Raises only if none was done: what is paid for is kept."""
    done: set[int] = set()
    errors: list[ToolhoneError] = []
    in_a_row = 0

    async def work(queue: Iterator[int]) -> None:
        nonlocal in_a_row
        for number in queue:
            hopeless = any(isinstance(error, PermanentError | BudgetError) for error in errors)
            if hopeless or in_a_row >= _FAILURES_IN_A_ROW:
                return
            try:
                await do(jobs[number])
            except StepCancelled:
                raise
            except ToolhoneError as error:
                errors.append(error)
                in_a_row += 1
            else:
                done.add(number)
                in_a_row = 0

    # One goes first and alone, so that a broken set-up costs one request.
    await work(iter(range(len(jobs))[:1]))
    rest = iter(range(1, len(jobs)))
    try:
        async with anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(work, rest)
    except ExceptionGroup as group_error:
        raise root_cause(group_error) from None
    if errors and not done:
        raise errors[-1]
    undone = [job for number, job in enumerate(jobs) if number not in done]
    return undone, errors[-1] if errors else None
