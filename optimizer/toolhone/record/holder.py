"""One process steps an optimization at a time. This says which, and carries a cancel to it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel, Field, ValidationError

from toolhone.errors import BusyError, RecordError
from toolhone.record.files import Files
from toolhone.record.formats import now

_LOCK = "step.lock"
_HOLDER = "step.json"
_CANCEL = "step.cancel"
_UNREAD = "step.unread"
_WAIT_SECONDS = 0.5
"""Longer than `holder` keeps the lock when it tests for a dead holder."""


class Progress(BaseModel):
    """How far a step has come."""

    step: str
    run: str | None = None
    """The role of the run that is being collected."""
    done: int = 0
    total: int = 0
    """The trials planned so far. Racing and rechecks add to it."""
    waiting: str | None = None
    """Why it is waiting, during an outage."""

    def __str__(self) -> str:
        text = f"{self.run}: {self.done} of {self.total} trials" if self.run else self.step
        return f"{text}. Waiting: {self.waiting}" if self.waiting else text


class Holder(BaseModel):
    """The process that has a folder's lock."""

    pid: int = Field(default_factory=os.getpid)
    host: str = Field(default_factory=socket.gethostname)
    since: str = Field(default_factory=now)
    request: str | None = None
    """Identifies the call that it is answering, so that a repeat can wait for the same answer."""
    progress: Progress

    def refusal(self, id: str) -> BusyError:
        """The error for a second process."""
        return BusyError(
            f"Optimization {id} is held by process {self.pid} on {self.host}, which has been "
            f"running {self.progress.step} since {self.since[:19]} UTC. Wait for it, or cancel it."
        )


@contextmanager
def hold(files: Files, folder: str, own: Holder) -> Iterator[None]:
    """Lock a folder for the process that `own` describes, or raise `BusyError`."""
    with files.lock(f"{folder}/{_LOCK}", _WAIT_SECONDS) as had:
        if not had:
            id, other = folder.rpartition("/")[2], _named(files, folder)
            raise other.refusal(id) if other else BusyError(f"Optimization {id} is busy.")
        try:
            publish(files, folder, own)
            yield
        finally:
            with suppress(RecordError):
                files.remove(f"{folder}/{_HOLDER}")
                files.remove(f"{folder}/{_CANCEL}")


def publish(files: Files, folder: str, own: Holder) -> None:
    """Let other processes see who has the lock, and how far it has come."""
    files.write(f"{folder}/{_HOLDER}", own.model_dump_json().encode(), durable=False)


def holder(files: Files, folder: str) -> Holder | None:
    """The live process that is stepping the optimization, if any."""
    if _named(files, folder) is None:
        return None
    # In a folder that cannot be written, the lock cannot be tested, and nothing can be stepping.
    with suppress(RecordError), files.lock(f"{folder}/{_LOCK}", wait=0.03) as had:
        if had:
            files.remove(f"{folder}/{_HOLDER}")
        return _named(files, folder)
    return None


def ask_to_cancel(files: Files, folder: str, other: Holder) -> None:
    """Ask by a file, since a signal could reach a process that took over the pid."""
    files.write(f"{folder}/{_CANCEL}", other.since.encode(), durable=False)


def is_cancelled(files: Files, folder: str, own: Holder) -> bool:
    """Whether someone has asked this holder to stop."""
    return files.read(f"{folder}/{_CANCEL}") == own.since.encode()


def mark_unread(files: Files, folder: str, request: str | None) -> None:
    """Note a call that was carried out but may not have been answered, or clear the note."""
    with suppress(RecordError):
        if request:
            files.write(f"{folder}/{_UNREAD}", request.encode(), durable=False)
        else:
            files.remove(f"{folder}/{_UNREAD}")


def unread(files: Files, folder: str) -> str:
    """The call that `mark_unread` noted, or ""."""
    return (files.read(f"{folder}/{_UNREAD}") or b"").decode()


def _named(files: Files, folder: str) -> Holder | None:
    try:
        return Holder.model_validate_json(files.read(f"{folder}/{_HOLDER}") or b"")
    except ValidationError:
        return None
