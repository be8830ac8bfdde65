"""What runs inside a Dask worker: it only passes messages to a worker program of its own.

A cluster outlives many runs. In a fresh process, a user's module is never stale, no secret
lingers, and a trial can be stopped.
"""

import asyncio
import threading
import weakref
from dataclasses import dataclass

from toolhone.environments.child import Child, Lost, module_command
from toolhone.values import Json

_children: dict[str, Child] = {}


class Sealed:
    """Hides a message from Dask.

    Dask searches a plain dict or list, at any depth, for tasks and keys.
    """

    def __init__(self, message: Json) -> None:
        self.message = message


@dataclass
class Lease:
    """Keeps a worker program alive for as long as Dask holds it.

    Dask drops this result when its client disconnects, even one that was killed.
    """

    id: str


def start(id: str) -> Lease:
    """Start a worker program, which ends when the lease is dropped."""
    _children[id] = Child(module_command("worker"))
    lease = Lease(id)
    weakref.finalize(lease, threading.Thread(target=_close, args=[id]).start).atexit = False
    return lease


def ask(id: str, sealed: Sealed) -> Json:
    """Pass a message to the worker program, and return its answer."""
    child = _children.get(id)
    if child is None:
        raise Lost("it was restarted.")
    return child.ask(sealed.message)


async def stop(id: str) -> None:
    """End the worker program, if it still runs."""
    await asyncio.to_thread(_close, id)


def _close(id: str) -> None:
    if child := _children.pop(id, None):
        child.close()
