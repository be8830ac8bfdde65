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
    """Dask searches a plain dict or list, at any depth, for tasks and keys."""

    def __init__(self, message: Json) -> None:
        self.message = message


@dataclass
class Lease:
    """Dask drops this result when its client disconnects, even one that was killed."""

    id: str


def start(id: str) -> Lease:
    _children[id] = Child(module_command("worker"))
    lease = Lease(id)
    weakref.finalize(lease, threading.Thread(target=_close, args=[id]).start).atexit = False
    return lease


def ask(id: str, sealed: Sealed) -> Json:
    if (child := _children.get(id)) is None:
        raise Lost("it was restarted.")
    return child.ask(sealed.message)


async def stop(id: str) -> None:
    await asyncio.to_thread(_close, id)


def _close(id: str) -> None:
    if child := _children.pop(id, None):
        child.close()
