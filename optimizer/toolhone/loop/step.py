"""A step in progress: it holds the optimization, reports progress and can be cancelled."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import anyio
import anyio.to_thread
from pydantic import BaseModel

from toolhone.candidates.edits import BASELINE, Candidate
from toolhone.errors import InfrastructureError, InputError, RecordError, StepCancelled, root_cause
from toolhone.inputs.cases import Case
from toolhone.inputs.evals import Eval, Source
from toolhone.inputs.spec import Env
from toolhone.inputs.validation import validated
from toolhone.loop.budget import Meter
from toolhone.loop.collect import Collection, Plan, seal
from toolhone.loop.drift import verify
from toolhone.loop.reading import as_written
from toolhone.loop.workspace import Workspace
from toolhone.record import holder, mirror
from toolhone.record.formats import Confirmation, Measure, Role, RunHeader, Stage
from toolhone.record.history import History, Run
from toolhone.record.store import new_id, optimization_folder, run_folder
from toolhone.secrets import expand
from toolhone.values import Json

_TICK_SECONDS = 0.2


@dataclass
class Step:
    workspace: Workspace
    history: History
    progress: holder.Progress
    warnings: list[str] = field(default_factory=list)
    eval: Eval | None = None
    """The eval, if the last thing that this step did was to find it unchanged."""
    settled: bool = False
    """Whether it completed a run that an earlier, interrupted step had collected."""
    _moved: list[str] = field(default_factory=list)

    def save(self) -> None:
        self.workspace.store.save(self.history.record)

    def load(self) -> Eval:
        return self.eval or self.workspace.load(self._source(None))

    async def verified(self) -> Eval:
        """The eval, once it is known to measure what the baseline did."""
        if self.eval is None:
            self.eval, self._moved = await self._verify(None)
        return self.eval

    async def settle(self) -> None:
        """Close any run that has all of its trials but missed its closing check."""
        for stage in self.history.record.stages:
            for run in (self.history.runs[id] for id in stage.runs):
                if run.header.status == "collected":
                    await self._seal(stage, run)
                    self.settled = True

    async def run(
        self,
        stage: Stage,
        role: Role,
        plan: Plan,
        meter: Meter,
        candidates: Sequence[Candidate] = (),
        attach: Callable[[], None] = lambda: None,
        other: tuple[Eval, Sequence[Case]] | None = None,
    ) -> None:
        """Collect a run for a stage. `attach` adds a new stage to the record, just before it runs.

        `other` is a confirmation's own eval and cases.
        """
        record = self.history.record
        eval, cases = other or (await self.verified(), self.history.cases)
        arms: Mapping[str, dict[str, Json]] = {BASELINE: {}} | {c.id: c.tools for c in candidates}
        header = RunHeader(
            id=new_id(),
            eval=record.eval,
            optimization=record.id,
            role=role,
            measure=self._measure(stage),
            env=record.setup.env,
            arms=dict(arms),
            moved=self._moved,
            metric=record.setup.metric,
        )
        run = Run(header, cases if other else ())

        def begun() -> None:
            attach()
            stage.runs.append(header.id)
            self.history.runs[header.id] = run
            self.save()
            self.workspace.on_accepted(record.id)

        env = stored_env(record.setup.env, eval)
        store, catalog = self.workspace.store, self.history.catalog
        self.eval = None
        collection = Collection(store, eval, env, catalog, cases, meter, self.progress)
        await collection.collect(run, plan, begun)
        await self._seal(stage, run)

    async def upload(self) -> None:
        """Failed attempts go too: the record names them, so its copy would not open without."""
        record = self.history.record
        runs = [run_folder(record.eval, id) for id in self.history.runs]
        own = optimization_folder(record.eval, record.id)
        with suppress(InputError):  # an eval that no longer loads names no store
            self.warnings += await mirror.upload(self.workspace.store.files, self.load(), runs, own)

    async def _seal(self, stage: Stage, run: Run) -> None:
        async def check() -> list[str]:
            eval, self._moved = await self._verify(stage)
            self.eval = None if isinstance(stage, Confirmation) else eval
            return self._moved

        await seal(self.workspace.store, run, check)

    async def _verify(self, stage: Stage | None) -> tuple[Eval, list[str]]:
        advice = f"Undo the change, or start anew from {self.history.record.id}."
        source, measure = self._source(stage), self._measure(stage)
        return await verify(self.workspace, source, self.history.catalog, measure, advice)

    def _source(self, stage: Stage | None) -> Source:
        record = self.history.record
        stored = stage.source if isinstance(stage, Confirmation) else record.setup.source
        kept = self.workspace.unstored.get(record.id)
        return kept if kept and stored.kind == "dict" and stored.document is None else stored

    def _measure(self, stage: Stage | None) -> Measure:
        return (
            stage.measure if isinstance(stage, Confirmation) else self.history.record.setup.measure
        )


class _HasEnv(BaseModel):
    env: Env


def env_to_store(eval: Eval, name: str | None) -> Json:
    """The eval's environment with its options, or another type of environment with none."""
    if name is None or name == eval.spec.env.type:
        return dict(as_written(eval.spec.env.model_dump(), eval.written.get("env")))
    return validated(_HasEnv, {"env": {"type": name}}, "start").env.model_dump()


def stored_env(stored: Json, eval: Eval) -> Env:
    # A secret typed into the options is masked in the record, but is still in the eval.
    if stored == env_to_store(eval, None):
        return eval.spec.env
    return validated(_HasEnv, {"env": expand(stored)}, "the stored environment").env


@asynccontextmanager
async def stepping(workspace: Workspace, id: str, name: str) -> AsyncIterator[Step]:
    folder = workspace.store.find(id)
    async with holding(workspace, folder, name) as progress:
        step = Step(workspace, workspace.store.history(folder, to_change=True), progress)
        await step.settle()
        yield step
        await step.upload()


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
                id = folder.rpartition("/")[2]
                again = "Repeat the step" if name in ("start", "finish") else "Use retry"
                error.args = (f"{error}\nOptimization {id} is kept. {again} once that is mended.",)
            raise error from error.__cause__
