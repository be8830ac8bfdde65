"""run: an ordinary run of an eval, compared with the last one."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from toolhone.candidates.edits import BASELINE
from toolhone.candidates.live_catalog import read_catalog
from toolhone.errors import InputError, RecordError
from toolhone.inputs.cases import HELD_OUT
from toolhone.inputs.catalog import Catalog
from toolhone.inputs.evals import Eval, Source
from toolhone.inputs.spec import AgentClient, Metric, ModelClient
from toolhone.loop.results.result import Answer, Next, State
from toolhone.loop.results.summary import FAILURES_SHOWN, add_sheets, failure, spent
from toolhone.loop.running import plans
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.collect import Collection, can_go_on, seal
from toolhone.loop.running.drift import verify
from toolhone.loop.running.holdout import choose_holdout
from toolhone.loop.running.locking import locked
from toolhone.loop.running.reading import Reading, reading
from toolhone.loop.running.step import pointing_to_resume
from toolhone.loop.running.stored_env import env_to_store, stored_env
from toolhone.loop.running.workspace import Workspace
from toolhone.record import ledger, mirror
from toolhone.record.formats import RULES, RunHeader
from toolhone.record.history import Run
from toolhone.record.holder import holder, unread
from toolhone.record.store import HEADER, Store, id_of, run_folder
from toolhone.values import Json, digest
from toolhone.verdict.cautions import unrunnable_cases
from toolhone.verdict.change import Change, compare_runs
from toolhone.verdict.pairs import mean, passes, score
from toolhone.verdict.statistics import Gain

_AGAIN = "Run it again."
_SETUP = {"rules", "source", "env", "metric", "unlisted", "compare_with"}


class Compared(BaseModel):
    """A run, against an earlier one."""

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
    """The result of an ordinary run."""

    score: float | None = None
    cases: int | None = None
    failed: int | None = None
    lookups: int | None = None
    """The cases with a lookup on the way, which is no miss."""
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
    """Score an eval once. `baseline` is a run to compare with, in place of the latest.

    `sealed` leaves out the cases that any open optimization holds out, and does not list those
    that a new one would.
    """
    store, eval = workspace.store, workspace.load(source)
    spec, pinned = eval.spec, _pinned(baseline) if baseline else None
    for folder in store.runs(spec.name) if workspace.request else ():
        other = holder(store.files, folder)
        if workspace.request in (other and other.request, unread(store.files, folder)):
            return run_status(store, folder)
    read = reading(store, eval, await read_catalog(eval))
    hidden = ledger.held_out_wordings(store)
    cases = [case for case in read.cases if not sealed or case.wording not in hidden]
    if not cases:
        raise InputError("Open optimizations hold out every case. Finish them first.")
    warnings = list(read.warnings)
    if held := sum(case.wording in hidden for case in read.cases):
        fate = "were not run" if sealed else "are shown here, so they no longer prove your own text"
        warnings.append(f"{held} cases that an open optimization holds out {fate}.")
    if pinned and not {c.content_hash for c in pinned[0].cases} & {c.content_hash for c in cases}:
        raise InputError(f"baseline: {baseline} shares no case with this eval. Pin another run.")
    header = RunHeader(
        id=store.new_run_id(spec.name),
        eval=spec.name,
        optimization=None,
        role="run",
        rules=RULES,
        source=workspace.storable(source),
        measure=read.measure.model_copy(update={"case_count": len(cases)}),
        env=env_to_store(eval, env),
        arms={BASELINE: {}},
        metric=spec.optimize.metric,
        unlisted=_to_keep_unseen(store, read) if sealed else [],
        compare_with=str(baseline.absolute()) if baseline else None,
    )
    run = Run(header, cases)
    if cut_short := _same_run_cut_short(store, run, eval, read.catalog):
        run = cut_short
        warnings.append(f"This goes on with {run.header.id}, which was cut short.")
    if dry_run:
        return _priced(run, eval, read.catalog, warnings)
    return await _collected(workspace, run, eval, read.catalog, warnings, to_agent=sealed)


async def resume_run(workspace: Workspace, folder: str, dry_run: bool = False) -> RunResult:
    """Go on with an ordinary run that was cut short."""
    store = workspace.store
    run, catalog = store.run(folder), store.catalog(folder)
    header = run.header
    if header.status == "complete" or holder(store.files, folder):
        return run_status(store, folder)
    if header.source:
        eval = (await verify(workspace, header.source, catalog, header.measure, _AGAIN))[0]
    if not header.source or not (header.status == "collected" or can_go_on(run, eval)):
        raise InputError(f"Run {header.id} cannot be resumed. {_AGAIN}").suggesting("run")
    if dry_run:
        return _priced(run, eval, catalog, [])
    return await _collected(workspace, run, eval, catalog, [], bool(workspace.request))


def run_status(store: Store, folder: str) -> RunResult:
    """An ordinary run's result, compared with the one before it."""
    id = id_of(folder)
    if other := holder(store.files, folder):
        return RunResult(id=id, state="running", next=Next.wait(id), progress=other.progress)
    run = store.run(folder)
    header = run.header
    if header.status == "waiting":
        result = RunResult(
            id=id, state="waiting", next=Next.wait(id), measured_on=header.measure.on
        )
        add_sheets(result, store, header)
        return result
    if header.status != "complete":
        state: State = "failed" if header.error else "interrupted"
        next = Next(step="resume", arguments={"id": id}, why="This runs only the missing trials.")
        if header.void or header.status == "drifted" or not header.source:
            next = Next(step="run", why="This run cannot be resumed. Run the eval again.")
        return RunResult(id=id, state=state, next=next, error=header.error)
    hidden = ledger.held_out_wordings(store)
    run.cases = [case for case in run.cases if case.wording not in hidden]
    earlier = _latest(store, header.eval, before=header.started)
    change = earlier and compare_runs(*earlier, run, store.catalog(folder), header.metric)
    return _result(run, change, header.metric, [])


def _same_run_cut_short(store: Store, new: Run, eval: Eval, catalog: Catalog) -> Run | None:
    """The eval's last ordinary run, if it is unfinished and the new one would only repeat it.

    A user's own program may have been edited since, so its runs go on only when resumed by id.
    """
    if not isinstance(eval.spec.client, ModelClient | AgentClient):
        return None
    started = {}
    for folder in store.runs(eval.spec.name):
        with suppress(RecordError):
            if (header := store.header(folder)).role == "run":
                started[header.started] = folder
    if not started or holder(store.files, folder := started[max(started)]):
        return None
    with suppress(RecordError):
        last = store.run(folder)
        same = _identity(last, store.catalog(folder)) == _identity(new, catalog)
        if same and (last.header.status == "collected" or can_go_on(last, eval)):
            return last
    return None


def _identity(run: Run, catalog: Catalog) -> str:
    """A hash of what a run measures and shows."""
    header = run.header
    setup = header.model_dump(mode="json", include=_SETUP)
    tools = {tool.key: tool.raw for tool in catalog.tools}
    cases = sorted(case.content_hash for case in run.cases)
    return digest([setup, header.measure.settings, header.measure.variables, tools, cases])


def _to_keep_unseen(store: Store, read: Reading) -> list[str]:
    """The cases that a new optimization would hold out."""
    if all(case.tagged(HELD_OUT) for case in read.cases):
        return [case.id for case in read.cases]
    return choose_holdout(store, read.cases, read.eval.spec.optimize).ids


def _meter(run: Run, eval: Eval, catalog: Catalog) -> tuple[Meter, int]:
    """The run's meter, and the trials that it still needs."""
    trials = max(0, len(run.cases) * eval.spec.trials - run.scored)
    return Meter.fresh(eval.spec, catalog, run.cases).after([run]), trials


def _priced(run: Run, eval: Eval, catalog: Catalog, warnings: list[str]) -> RunResult:
    meter, trials = _meter(run, eval, catalog)
    return RunResult(
        id=None,
        state="ready",
        next=Next(step="run", why="Nothing was spent. Tell the user the price, then run it."),
        measured_on=run.header.measure.on,
        warnings=warnings,
        price=meter.price(trials),
    )


async def _collected(
    workspace: Workspace,
    run: Run,
    eval: Eval,
    catalog: Catalog,
    warnings: list[str],
    to_agent: bool,
) -> RunResult:
    store, spec, header = workspace.store, eval.spec, run.header
    folder, (meter, trials) = run_folder(spec.name, header.id), _meter(run, eval, catalog)
    meter.require(trials)
    mirror.check_store(eval)
    pinned = header.compare_with
    earlier = _pinned(Path(pinned)) if pinned else _latest(store, spec.name)

    def begun() -> None:
        ledger.note_run(store, header.id, run.listed_cases, to_agent)
        workspace.on_accepted(header.id)

    async def check() -> list[str]:
        return (await verify(workspace, eval.source, catalog, header.measure, _AGAIN))[1]

    async with locked(workspace, folder, "run") as progress:
        env = stored_env(header.env, eval)
        collection = Collection(store, eval, env, catalog, run.cases, meter, progress, tested=True)
        # With a run to compare with, silence is a regression rather than a mistake in set-up.
        silent = spec.optimize.allow_no_calls or earlier is not None
        with pointing_to_resume("Run", header.id, lambda: bool(run.trials)):
            await collection.collect(
                run, plans.baseline_only(run.cases, spec.trials, silent, bool(spec.sheets)), begun
            )
            await seal(store, run, check)
        change = earlier and compare_runs(*earlier, run, catalog, header.metric)
        result = _result(run, change, header.metric, warnings)
        if path := store.files.path(f"{folder}/report.html"):
            from toolhone.report.html import run_page

            page = run_page(run, catalog, header.metric, change)
            store.files.write(f"{folder}/report.html", page.encode())
            result.reports = {"report.html": str(path)}
        if spec.results.store:
            runs = [f for f in store.runs(spec.name) if _is_ordinary(store, f)]
            result.warnings += await mirror.upload(store.files, eval, runs, None)
        return result
    return run_status(store, folder)  # it waits for sheets


def _result(run: Run, change: Change | None, metric: Metric, warnings: list[str]) -> RunResult:
    results, unlisted = run.results(BASELINE), set(run.header.unlisted)
    scored = [case for case in run.cases if case.id in results]
    failed = [case for case in scored if not passes(case, results[case.id])]
    listed = [case for case in failed if case.id not in unlisted][:FAILURES_SHOWN]
    result = RunResult(
        id=run.header.id,
        state="finished",
        next=Next(step=None, why="Done. To improve the score, start an optimization."),
        measured_on=run.header.measure.on,
        warnings=[*warnings, *unrunnable_cases(run)],
        metric=metric,
        score=float(mean([score(results[case.id], metric) for case in scored])),
        cases=len(scored),
        failed=len(failed),
        lookups=sum(any(trial.lookups for trial in results[case.id]) for case in scored) or None,
        failures=[failure(case, results[case.id]) for case in listed],
        spent=spent(run.scored, run.usage, run.sheets),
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
        raise InputError(f"baseline: there is no run at {path}. Give a folder with a {HEADER}.")
    store = Store.of_folder(folder.resolve().parent)
    try:
        run, catalog = store.run(folder.resolve().name), store.catalog(folder.resolve().name)
    except RecordError as error:
        raise InputError(f"baseline: {error}") from None
    if run.header.role != "run" or run.header.status != "complete":
        raise InputError(f"baseline: {path} is not a complete ordinary run.")
    return run, catalog
