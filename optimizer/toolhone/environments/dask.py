"""The `dask` environment: one worker program beside each Dask worker."""

import os
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio

from toolhone.environments import dask_tasks
from toolhone.environments.child import WIND_DOWN_SECONDS, Child, Lost, in_thread, module_command
from toolhone.environments.messages import Setup
from toolhone.environments.pool import open_pool
from toolhone.errors import InfrastructureError, InputError
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import DaskEnv
from toolhone.scheduling.work import Environment
from toolhone.secrets import redact
from toolhone.values import Json

_POLL_SECONDS = 0.25
_WORKER_SECONDS = 60
"""How long a Dask worker is waited for."""


class _Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.taken: set[str] = set()

    async def addresses(self) -> set[str]:
        return set(await _reached(self.client.nthreads))

    async def free(self) -> set[str]:
        with anyio.move_on_after(_WORKER_SECONDS):
            while not (free := await self.addresses() - self.taken):
                await anyio.sleep(_POLL_SECONDS)
            return free
        raise Lost(f"no Dask worker was free for {_WORKER_SECONDS} s. Add one to the cluster.")

    async def hire(self) -> "_Worker":
        return _Worker(self, min(await self.free()))


class _Worker:
    """Its tasks are pinned. Dask would rerun a lost one elsewhere, unknown to the scheduler."""

    def __init__(self, cluster: _Cluster, address: str) -> None:
        self.name = f"Dask worker {address}"
        self._cluster, self._address, self._id = cluster, address, os.urandom(8).hex()
        self._lease: Any = None
        cluster.taken.add(address)

    async def ask(self, message: Json) -> Json:
        reply: Json = await _reached(self._ask, message)
        return reply

    async def close(self) -> None:
        with suppress(Lost), anyio.move_on_after(2 * WIND_DOWN_SECONDS):
            if self._address in await self._cluster.addresses():
                stop = partial(self._cluster.client.run, workers=[self._address])
                await _reached(stop, dask_tasks.stop, self._id)
        self._lease = None
        self._cluster.taken.discard(self._address)

    async def _ask(self, message: Json) -> Any:
        if self._lease is None:
            # Outside a task, a worker that lacks toolhone gives an error that says so.
            await self._cluster.client.run(dask_tasks.stop, self._id, workers=[self._address])
            self._lease = self._submit(dask_tasks.start)
            await self._done(self._lease)
        future = self._submit(dask_tasks.ask, dask_tasks.Sealed(message))
        await self._done(future)
        return await future.result()

    def _submit(self, task: object, *arguments: object) -> Any:
        client = self._cluster.client
        return client.submit(task, self._id, *arguments, workers=[self._address], pure=False)

    async def _done(self, future: Any) -> None:
        """A pinned task whose worker has left does not fail: it waits for ever."""
        while True:
            with suppress(TimeoutError):
                if error := await future.exception(timeout=_POLL_SECONDS):
                    raise error
                return
            if self._address not in await self._cluster.addresses():
                raise Lost("it left the cluster.")


async def _reached(call: Any, *arguments: object) -> Any:
    """Whatever Dask raises, the worker is of no more use."""
    try:
        pending: Awaitable[Any] = call(*arguments)
        return await pending
    except Lost:
        raise
    except ImportError as error:
        raise Lost(f'{error}. Install toolhone with its "dask" extra on every worker.') from None
    except Exception as error:
        raise Lost(f"{type(error).__name__}: {error}") from None


@asynccontextmanager
async def open_dask(env: DaskEnv, eval: Eval, catalog: Catalog) -> AsyncIterator[Environment]:
    """Connect to a cluster, or start one here, and put a worker beside each of its own."""
    try:
        import distributed
    except ImportError:
        raise InputError('env: Dask is not installed. It needs toolhone\'s "dask" extra.') from None
    setup = Setup.of(eval, catalog, str(eval.folder.absolute()), here=env.address is None)
    async with AsyncExitStack() as stack:
        address = env.address or await stack.enter_async_context(_local_cluster(env.workers))
        cluster = _Cluster(await stack.enter_async_context(_connected(distributed, address)))
        size = env.workers if env.address is None else len(await cluster.free())
        yield await stack.enter_async_context(open_pool(cluster.hire, size, setup, eval.spec))


@asynccontextmanager
async def _connected(distributed: Any, address: str) -> AsyncIterator[Any]:
    client = None
    try:
        try:
            client = distributed.Client(address, asynchronous=True, set_as_default=False)
            await client
        except (OSError, ValueError) as error:
            raise InfrastructureError(
                redact(f"env.address: no Dask scheduler answers at {address} ({error}).")
            ) from None
        yield client
    finally:
        with anyio.CancelScope(shield=True):
            if client is not None:
                await client.close()


@asynccontextmanager
async def _local_cluster(workers: int) -> AsyncIterator[str]:
    child = Child(module_command("local_cluster"))
    try:
        try:
            reply = await in_thread(partial(child.ask, {"workers": workers}))
        except Lost as lost:
            raise InfrastructureError(f"Could not start a Dask cluster: {lost}") from None
        yield reply["address"]
    finally:
        with anyio.CancelScope(shield=True):
            await in_thread(child.close)
