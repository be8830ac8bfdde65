"""A step in progress on one optimization."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from toolhone.candidates.edits import BASELINE, Candidate
from toolhone.errors import InputError
from toolhone.inputs.cases import Case
from toolhone.inputs.evals import Eval, Source
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.collect import Collection, Plan, keep, seal
from toolhone.loop.running.drift import verify
from toolhone.loop.running.locking import holding
from toolhone.loop.running.stored_env import stored_env
from toolhone.loop.running.workspace import Workspace
from toolhone.record import holder, mirror
from toolhone.record.formats import Confirmation, Measure, Role, RunHeader, Stage
from toolhone.record.history import History, Run
from toolhone.record.store import optimization_folder, run_folder
from toolhone.values import Json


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
                if run.header.status != "collected" or getattr(stage, "abandoned", False):
                    continue
                # A confirmation that cannot be checked stays pending, so that finish can drop it.
                with suppress(InputError) if isinstance(stage, Confirmation) else nullcontext():
                    # Drift found this late may have come after the run, and can yet be undone.
                    await self._check(stage)
                    keep(self.workspace.store, run, self._moved)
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
            id=self.workspace.store.new_run_id(record.eval),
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
        await seal(store, run, lambda: self._check(stage))

    async def upload(self) -> None:
        """Failed attempts go too: the record names them, so its copy would not open without."""
        record = self.history.record
        runs = [run_folder(record.eval, id) for id in self.history.runs]
        own = optimization_folder(record.eval, record.id)
        with suppress(InputError):  # an eval that no longer loads names no store
            self.warnings += await mirror.upload(self.workspace.store.files, self.load(), runs, own)

    async def _check(self, stage: Stage) -> list[str]:
        eval, self._moved = await self._verify(stage)
        self.eval = None if isinstance(stage, Confirmation) else eval
        return self._moved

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


@asynccontextmanager
async def stepping(
    workspace: Workspace, id: str, name: str, dry_run: bool = False
) -> AsyncIterator[Step]:
    folder = workspace.store.find(id)
    async with holding(workspace, folder, name) as progress:
        step = Step(workspace, workspace.store.history(folder, to_change=True), progress)
        if not dry_run:
            await step.settle()
        yield step
        if not dry_run:
            await step.upload()
