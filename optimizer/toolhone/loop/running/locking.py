"""Holds an optimization or a run for a step, reports its progress and obeys a cancel."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
import anyio.to_thread

from toolhone.errors import InfrastructureError, RecordError, StepCancelled, root_cause
from toolhone.loop.running.workspace import Workspace
from toolhone.record import holder
from toolhone.record.store import id_of

_TICK_SECONDS = 0.2


@asynccontextmanager
async def holding(workspace: Workspace, folder: str, name: str) -> AsyncIterator[holder.Progress]:
    files = workspace.store.files
    own = holder.Holder(request=workspace.request, progress=holder.Progress(step=name))

    async def watch() -> None:
        published = None
        while not holder.is_cancelled(files, folder, own):
            if own.progress != published:
                published = own.progress.model_copy()
                workspace.on_progress(published)
                with suppress(RecordError):  # progress is not worth a run
                    holder.publish(files, folder, own)
            await anyio.sleep(_TICK_SECONDS)
        raise StepCancelled(f"The {name} step was cancelled. Complete runs are kept.")

    with holder.hold(files, folder, own):
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(watch)
                yield own.progress
                group.cancel_scope.cancel()
        except BaseExceptionGroup as errors:
            error = root_cause(errors)
            if isinstance(error, InfrastructureError) and name != "run":
                id = id_of(folder)
                again = "Repeat the step" if name in ("start", "finish") else "Use retry"
                error.args = (f"{error}\nOptimization {id} is kept. {again} once that is mended.",)
            raise error from error.__cause__
