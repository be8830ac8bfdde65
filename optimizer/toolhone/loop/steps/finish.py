"""finish: pick the winner, test it on the held-out cases, confirm it, and report."""

from fractions import Fraction

from toolhone.candidates.edits import Candidate
from toolhone.candidates.live_catalog import check_catalog, read_catalog
from toolhone.errors import InputError
from toolhone.inputs.evals import Source
from toolhone.loop.results.result import Result
from toolhone.loop.results.state import require_baseline
from toolhone.loop.results.summary import summarize
from toolhone.loop.running import plans
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.drift import check_settings
from toolhone.loop.running.reading import Reading, reading
from toolhone.loop.running.step import Step, stepping
from toolhone.loop.running.workspace import Workspace
from toolhone.record.formats import Confirmation, Finish
from toolhone.record.history import History
from toolhone.record.ledger import opened_by
from toolhone.record.store import optimization_folder
from toolhone.report import FILES, render
from toolhone.verdict import split
from toolhone.verdict.recommendation import Verdict, decide
from toolhone.verdict.standings import leader, standings
from toolhone.verdict.statistics import ALPHA


async def finish(
    workspace: Workspace,
    id: str,
    confirm: bool = False,
    confirm_eval: Source | None = None,
    dry_run: bool = False,
) -> Result:
    async with stepping(workspace, id, "finish", dry_run) as step:
        history = step.history
        require_baseline(history)
        winner = _winner(history)
        wanted = confirm or confirm_eval is not None
        # The confirmation's eval is read first, so that a mistake in it closes nothing.
        read = await _confirming(step, confirm_eval) if wanted and winner else None
        if dry_run:
            return _priced(step, winner, read)
        if read:
            meter, trials = _confirming_meter(step, read)
            same = read.measure.same_client(history.record.setup.measure)
            if not _is_repeat(step, read):
                meter.require(trials + same * _held_out_trials(history, winner))
        await _close(step, winner)
        if winner and read:
            _write_reports(step)  # the verdict so far stands, whatever becomes of the confirmation
            await _confirm(step, winner, read)
        elif pending := _pending(history):
            pending.abandoned = True
            step.save()
        if wanted and not winner:
            step.warnings.append("There is no winner, so there was nothing to confirm.")
        verdict = _write_reports(step)
    return summarize(workspace.store, history, step.warnings, verdict)


def _write_reports(step: Step) -> Verdict:
    history, store = step.history, step.workspace.store
    verdict, folder = decide(history), optimization_folder(history.record.eval, history.record.id)
    for name in FILES if store.root else ():
        store.files.write(f"{folder}/{name}", render(name, history, verdict).encode())
    return verdict


def _winner(history: History) -> Candidate | None:
    if finish := history.record.finish:
        return next((c for c in history.tried if c.id == finish.winner), None)
    leading = leader(history, standings(history))
    return leading.candidate if leading else None


def _held_out_trials(history: History, winner: Candidate | None) -> int:
    due = winner is not None and not history.complete(history.record.finish)
    return due * 2 * len(history.held_out) * history.record.setup.measure.trials


def _confirming_meter(step: Step, read: Reading) -> tuple[Meter, int]:
    """On another client, that eval's limits cover the confirmation alone."""
    history, trials = step.history, 2 * len(read.cases) * read.measure.trials
    if read.measure.same_client(history.record.setup.measure):
        return Meter.of(history, step.load().spec, finishing=True), trials
    return Meter.fresh(read.eval.spec, history.catalog, read.cases), trials


def _is_repeat(step: Step, read: Reading) -> bool:
    """Whether this call only repeats one whose confirmation is complete."""
    done = [own for own in step.history.record.confirmations if step.history.complete(own)]
    return bool(
        (step.workspace.request or step.settled) and done and done[-1].measure == read.measure
    )


def _priced(step: Step, winner: Candidate | None, read: Reading | None) -> Result:
    history = step.history
    meter = Meter.of(history, step.load().spec, finishing=True)
    result = summarize(step.workspace.store, history)
    result.price = price = meter.price(_held_out_trials(history, winner))
    if read:
        own, trials = _confirming_meter(step, read)
        more = own.price(trials)
        result.warnings += [f"{reason}." for reason in [own.shortfall(trials)] if reason]
        price.trials = price.most_trials = price.trials + more.trials
        known = price.usd is not None and more.usd is not None
        price.usd = price.most_usd = (price.usd or 0) + (more.usd or 0) if known else None
    return result


async def _close(step: Step, winner: Candidate | None) -> None:
    history, record = step.history, step.history.record
    stage = record.finish or Finish(winner=winner.id if winner else None)
    trials = _held_out_trials(history, winner)

    def attach() -> None:
        record.finish = stage

    if winner and trials:
        meter = Meter.of(history, (await step.verified()).spec, finishing=True)
        meter.require(trials)
        if not stage.runs:
            stage.opened_by = opened_by(step.workspace.store, history)
        plan = plans.head_to_head(history, history.held_out, winner.id)
        await step.run(stage, "finish", plan, meter, [winner], attach)
    elif record.finish is None:
        attach()
        step.save()


def _pending(history: History) -> Confirmation | None:
    latest = history.record.confirmations[-1:]
    return next((c for c in latest if not c.abandoned and not history.complete(c)), None)


async def _confirming(step: Step, source: Source | None) -> Reading:
    """The catalog must be the baseline's. Under the same eval, so must all but the cases."""
    history, workspace = step.history, step.workspace
    pending = _pending(history)
    source = source or (pending.source if pending else None)
    own = source is None or workspace.storable(source) == history.record.setup.source
    eval = step.load() if source is None or own else workspace.load(source)
    advice = "A confirmation needs the servers and tool text that the baseline had."
    check_catalog(history.catalog, await read_catalog(eval), eval, advice)
    read = reading(workspace.store, eval, history.catalog)
    if own:
        advice = "Undo the change, or confirm under another eval file."
        check_settings(history.record.setup.measure, read.measure, advice)
    if Fraction(1, 2 ** len(read.cases)) > ALPHA:
        raise InputError(f"{len(read.cases)} cases are too few to confirm any gain. Add more.")
    step.warnings += [] if own else read.warnings
    return read


async def _confirm(step: Step, winner: Candidate, read: Reading) -> None:
    history, record = step.history, step.history.record
    done = [own for own in record.confirmations if history.complete(own)]
    if _is_repeat(step, read):
        step.warnings.append("That confirmation has already been made. Nothing more was spent.")
        return
    pending = _pending(history)
    held = split.unseen(read.cases, history.seen)
    runs = filter(None, map(history.complete, done))
    known = {case.wording for cases in (history.cases, *(r.cases for r in runs)) for case in cases}
    stage = Confirmation(
        source=step.workspace.storable(read.eval.source),
        measure=read.measure,
        held_out=[case.id for case in held],
        new_cases=sum(case.wording not in known for case in held),
    )

    def attach() -> None:
        if pending:
            pending.abandoned = True
        record.confirmations.append(stage)

    meter, trials = _confirming_meter(step, read)
    meter.require(trials)
    plan = plans.head_to_head(history, read.cases, winner.id)
    await step.run(stage, "confirmation", plan, meter, [winner], attach, (read.eval, read.cases))
