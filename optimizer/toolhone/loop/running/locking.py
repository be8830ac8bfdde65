"""Locks an optimization or a run for a step, reports its progress and obeys a cancel."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import anyio.to_thread

from toolhone.errors import RecordError, StepCancelled, Waiting, root_cause
from toolhone.loop.running.workspace import Workspace
from toolhone.record import holder

_TICK_SECONDS = 0.2


@asynccontextmanager
async def locked(workspace: Workspace, folder: str, name: str) -> AsyncIterator[holder.Progress]:
    """Lock a folder for the step called `name`. Others can read the progress that it yields.

    A step that has to wait for sheets ends quietly at that point.
    """
    files = workspace.store.files
    this_process = holder.Holder(request=workspace.request, progress=holder.Progress(step=name))

    async def watch() -> None:
        published = None
        while not holder.is_cancelled(files, folder, this_process):
            if this_process.progress != published:
                published = this_process.progress.model_copy()
                workspace.on_progress(published)
                with suppress(RecordError):  # progress is not worth a run
                    holder.publish(files, folder, this_process)
            await anyio.sleep(_TICK_SECONDS)
        raise StepCancelled(f"The {name} step was cancelled. Every stored trial is kept.")

    with holder.hold(files, folder, this_process):
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                with suppress(Waiting):
                    yield this_process.progress
                group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            error = root_cause(errors)
            raise error from error.__cause__
