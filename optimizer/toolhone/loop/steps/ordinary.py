"""run: an ordinary run of an eval, compared with the last one."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from toolhone.candidates.edits import BASELINE
from toolhone.candidates.live_catalog import read_catalog
from toolhone.errors import InputError, RecordError
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Source
from toolhone.inputs.spec import Metric
from toolhone.loop.results.result import Answer, Next, State
from toolhone.loop.results.summary import FAILURES_SHOWN, failure, spent
from toolhone.loop.running import plans
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.collect import Collection, seal
from toolhone.loop.running.drift import verify
from toolhone.loop.running.locking import holding
from toolhone.loop.running.reading import reading
from toolhone.loop.running.stored_env import env_to_store, stored_env
from toolhone.loop.running.workspace import Workspace
from toolhone.record import mirror
from toolhone.record.formats import RunHeader
from toolhone.record.history import Run
from toolhone.record.holder import holder, unread
from toolhone.record.ledger import held_out_wordings
from toolhone.record.store import HEADER, Store, id_of, run_folder
from toolhone.values import Json
from toolhone.verdict import split
from toolhone.verdict.change import Change, compare_runs
from toolhone.verdict.pairs import mean, passes, score
from toolhone.verdict.statistics import Gain


class Compared(BaseModel):
    run: str
    shared_cases: int
    gain: Gain
    regression: bool
    """Whether it is significantly worse, by the paired test at 0.025."""
    p_worse: float
    fixed: list[str]
    broken: list[str]
    tools_added: list[str]
    tools_removed: list[str]


class RunResult(Answer):
    score: float | None = None
    cases: int | None = None
    failed: int | None = None
    failures: list[Json] = []
    """The first few."""
    compared: Compared | None = None


async def run_eval(
    workspace: Workspace,
    source: Source,
    baseline: Path | None = None,
    env: str | None = None,
    dry_run: bool = False,
    sealed: bool = False,
) -> RunResult:
    """`sealed` leaves out the cases that any open optimization holds out, and does not list
    those that a new one would."""
    store, eval = workspace.store, workspace.load(source)
    spec, pinned = eval.spec, _pinned(baseline) if baseline else None
    for folder in store.runs(spec.name) if workspace.request else ():
        other = holder(store.files, folder)
        if workspace.request in (other and other.request, unread(store.files, folder)):
            return run_status(store, folder)
    read = reading(store, eval, await read_catalog(eval))
    hidden = held_out_wordings(store)
    cases = [case for case in read.cases if not sealed or case.wording not in hidden]
    if not cases:
        raise InputError("Open optimizations hold out every case. Finish them first.")
    warnings = list(read.warnings)
    if held := sum(case.wording in hidden for case in read.cases):
        fate = "were not run" if sealed else "are shown here: keep this from its proposer"
        warnings.append(f"{held} cases that an open optimization holds out {fate}.")
    meter, trials = Meter.fresh(spec, read.catalog, cases), len(cases) * spec.trials
    if dry_run:
        next = Next(tool="eval_run", why="Nothing was spent. Repeat the call without dry_run.")
        on, price = read.measure.on, meter.price(trials)
        return RunResult(
            id=None, state="ready", next=next, measured_on=on, warnings=warnings, price=price
        )
    meter.require(trials)
    mirror.check_store(eval)
    earlier = pinned or _latest(store, spec.name)
    if pinned and not {c.content_hash for c in pinned[0].cases} & {c.content_hash for c in cases}:
        raise InputError(f"--baseline: {baseline} shares no case with this eval. Pin another run.")
    header = RunHeader(
        id=store.new_run_id(spec.name),
        eval=spec.name,
        optimization=None,
        role="run",
        measure=read.measure.model_copy(update={"case_count": len(cases)}),
        env=env_to_store(eval, env),
        arms={BASELINE: {}},
        metric=spec.optimize.metric,
        unlisted=split.held_out(read.cases, spec.optimize.held_out, spec.optimize.seed)
        if sealed
        else [],
    )
    run, folder = Run(header, cases), run_folder(spec.name, header.id)

    async def check() -> list[str]:
        return (await verify(workspace, source, read.catalog, read.measure, "Run it again."))[1]

    async with holding(workspace, folder, "run") as progress:
        own_env = stored_env(header.env, eval)
        collection = Collection(store, eval, own_env, read.catalog, cases, meter, progress)
        # With a run to compare with, silence is a regression rather than a mistake in set-up.
        silent = spec.optimize.allow_no_calls or earlier is not None
        plan = plans.baseline_only(cases, spec.trials, silent)
        await collection.collect(run, plan, lambda: workspace.on_accepted(header.id))
        await seal(store, run, check)
        change = earlier and compare_runs(*earlier, run, read.catalog, spec.optimize.metric)
        result = _result(run, change, spec.optimize.metric, warnings)
        if path := store.files.path(f"{folder}/report.html"):
            from toolhone.report.html import run_page

            page = run_page(run, read.catalog, spec.optimize.metric, change)
            store.files.write(f"{folder}/report.html", page.encode())
            result.reports = {"report.html": str(path)}
        if spec.results.store:
            runs = [f for f in store.runs(spec.name) if _is_ordinary(store, f)]
            result.warnings += await mirror.upload(store.files, eval, runs, None)
    return result


def run_status(store: Store, folder: str) -> RunResult:
    """An ordinary run's result, compared with the one before it."""
    id = id_of(folder)
    if other := holder(store.files, folder):
        return RunResult(id=id, state="running", next=Next.wait(id), progress=other.progress)
    run = store.run(folder)
    header = run.header
    if header.status != "complete":
        state: State = "failed" if header.error else "interrupted"
        next = Next(tool="eval_run", why="A run is never resumed. Run the eval again.")
        return RunResult(id=id, state=state, next=next, error=header.error)
    hidden = held_out_wordings(store)
    run.cases = [case for case in run.cases if case.wording not in hidden]
    earlier = _latest(store, header.eval, before=header.started)
    change = earlier and compare_runs(*earlier, run, store.catalog(folder), header.metric)
    return _result(run, change, header.metric, [])


def _result(run: Run, change: Change | None, metric: Metric, warnings: list[str]) -> RunResult:
    results = run.results(BASELINE)
    failed = [case for case in run.cases if not passes(case, results[case.id])]
    unlisted = set(run.header.unlisted)
    listed = [case for case in failed if case.id not in unlisted][:FAILURES_SHOWN]
    result = RunResult(
        id=run.header.id,
        state="finished",
        next=Next(tool=None, why="Done. To improve the score, start an optimization."),
        measured_on=run.header.measure.on,
        warnings=warnings,
        metric=metric,
        score=float(mean([score(results[case.id], metric) for case in run.cases])),
        cases=len(run.cases),
        failed=len(failed),
        failures=[failure(case, results[case.id]) for case in listed],
        spent=spent(run.scored, run.usage),
    )
    if change:
        result.warnings += change.warnings
        result.compared = Compared(
            run=change.earlier,
            shared_cases=len(change.comparison.pairs),
            gain=change.comparison.gain,
            regression=change.regression,
            p_worse=float(change.comparison.p_worse),
            fixed=[p.case.id for p in change.comparison.fixed if p.case.id not in unlisted],
            broken=[p.case.id for p in change.comparison.broken if p.case.id not in unlisted],
            tools_added=change.tools_added,
            tools_removed=change.tools_removed,
        )
    return result


def _is_ordinary(store: Store, folder: str) -> bool:
    with suppress(RecordError):
        header = store.header(folder)
        return header.role == "run" and header.status == "complete"
    return False


def _latest(store: Store, eval: str, before: str = "9") -> tuple[Run, Catalog] | None:
    folders = [folder for folder in store.runs(eval) if _is_ordinary(store, folder)]
    started = {store.header(folder).started: folder for folder in folders}
    folder = started.get(max((time for time in started if time < before), default=""))
    return (store.run(folder), store.catalog(folder)) if folder else None


def _pinned(path: Path) -> tuple[Run, Catalog]:
    folder = path.parent if path.name == HEADER else path
    if not (folder / HEADER).is_file():
        raise InputError(f"--baseline: there is no run at {path}. Give a folder with a {HEADER}.")
    store = Store.of_folder(folder.resolve().parent)
    try:
        run, catalog = store.run(folder.resolve().name), store.catalog(folder.resolve().name)
    except RecordError as error:
        raise InputError(f"--baseline: {error}") from None
    if run.header.role != "run" or run.header.status != "complete":
        raise InputError(f"--baseline: {path} is not a complete run of `toolhone run`.")
    return run, catalog
