"""Turns an optimization's history into a step's result."""

from collections.abc import Sequence

from toolhone.candidates.edits import BASELINE
from toolhone.inputs.cases import Case
from toolhone.loop.results.result import (
    CandidateResult,
    Cases,
    ConfirmationResult,
    Next,
    Result,
    Spent,
    Winner,
)
from toolhone.loop.results.state import Position, has_verdict, position
from toolhone.record.formats import Confirmation, Finish, Record, Round
from toolhone.record.history import History
from toolhone.record.holder import Holder
from toolhone.record.store import Store, optimization_folder
from toolhone.report import FILES
from toolhone.trials.trial import Usage
from toolhone.values import Json, clip
from toolhone.verdict.cautions import cautions
from toolhone.verdict.diagnosis import diagnose
from toolhone.verdict.pairs import Trials, mean, score
from toolhone.verdict.power import power
from toolhone.verdict.recommendation import Verdict, decide
from toolhone.verdict.standings import Standing, added_tokens, leader, standings
from toolhone.verdict.statistics import ALPHA

FAILURES_SHOWN = 20


def running(record: Record, holder: Holder) -> Result:
    return Result(
        id=record.id,
        eval=record.eval,
        state="running",
        next=Next.wait(record.id),
        measured_on=record.setup.measure.on,
        progress=holder.progress,
    )


def summarize(
    store: Store, history: History, warnings: Sequence[str] = (), verdict: Verdict | None = None
) -> Result:
    record, setup = history.record, history.record.setup
    at = position(record, lambda id: history.runs[id].header)
    baseline = history.complete(record.baseline)
    verdict = verdict or (decide(history) if has_verdict(history) else None)
    field = verdict.standings if verdict else standings(history)
    leading = None if record.finish else leader(history, field)
    result = Result(
        id=record.id,
        eval=record.eval,
        state=at.state,
        error=at.error,
        next=_next(history, at, leading, len(field)),
        measured_on=baseline.header.measure.on if baseline else setup.measure.on,
        warnings=[*warnings, *cautions(history, verdict)],
        metric=setup.metric,
        cases=Cases(seen=len(history.seen), held_out=len(history.held_out)),
        variants_left=None if record.finish else history.room,
        spent=spent(history.trials_spent, history.usage),
        candidates=[_candidate(history, own) for own in field],
        leader=leading.candidate.id if leading else None,
    )
    if baseline:
        results = baseline.results(BASELINE)
        result.baseline = float(mean([score(results[c.id], setup.metric) for c in history.seen]))
    if baseline and not field and not record.finish:
        result.power = power(history)
        if not result.power.apply_in_reach:
            result.warnings.insert(0, result.power.summary)
    if verdict:
        _add_verdict(result, history, verdict)
        folder = optimization_folder(record.eval, record.id)
        paths = {name: store.files.path(f"{folder}/{name}") for name in FILES}
        result.reports = {name: str(path) for name, path in paths.items() if path and path.exists()}
    return result


def spent(trials: int, usage: Usage) -> Spent:
    counts = {
        key: value for key, value in usage._asdict().items() if key not in ("usd", "unpriced")
    }
    return Spent(trials=trials, usd=None if usage.unpriced else round(usage.usd, 6), **counts)


def failure(case: Case, trials: Trials) -> Json:
    reason = next((trial.reason for trial in trials if trial.reason), "")
    return {"id": case.id, "input": clip(case.input, 200), "reason": clip(reason, 300)}


def _candidate(history: History, own: Standing) -> CandidateResult:
    return CandidateResult(
        id=own.candidate.id,
        description=own.candidate.description,
        status=own.status,
        why=own.why,
        partial=own.seen is None,
        gain=own.seen.gain if own.seen else None,
        fixed=len(own.fixed),
        broken=[pair.case.id for pair in own.seen.broken] if own.seen else None,
        added_tokens=added_tokens(history.catalog, own.candidate),
    )


def _add_verdict(result: Result, history: History, verdict: Verdict) -> None:
    result.recommendation, result.basis = verdict.recommendation, verdict.basis
    result.why, result.settle = verdict.why, verdict.settle or None
    if verdict.recommendation in ("provisional", "inconclusive"):
        result.power = power(history)
    result.diagnosis = diagnose(history, verdict)
    if verdict.winner and verdict.measured and verdict.overall:
        winner, overall = verdict.winner.candidate, verdict.overall
        harmed = {pair.case.id: pair for pair in (*overall.strayed, *overall.broken)}
        result.winner = Winner(
            id=winner.id,
            tools=winner.tools,
            broken=[pair.case.id for pair in overall.broken],
            harm=[failure(p.case, p.after) for p in list(harmed.values())[:FAILURES_SHOWN]],
        )
        result.gain = verdict.measured.gain
        result.before, result.after = verdict.measured.before, verdict.measured.after
    result.confirmations = [
        ConfirmationResult(
            measured_on=own.confirmation.measure.on,
            passed=not own.failure,
            why=own.failure,
            gain=own.comparison.gain,
            new_cases=own.confirmation.new_cases,
            broken=[pair.case.id for pair in own.comparison.broken],
        )
        for own in verdict.confirmations
    ]


def _next(history: History, at: Position, leading: Standing | None, tried: int) -> Next:
    id = {"id": history.record.id}
    if isinstance(at.unfinished, Confirmation):
        why = (
            "The confirmation is incomplete. This runs it in full; without confirm, it is dropped."
        )
        return Next(tool="optimize_finish", arguments=id | {"confirm": True}, why=why)
    if isinstance(at.unfinished, Finish):
        why = "The held-out run is incomplete. This runs it in full."
        return Next(tool="optimize_finish", arguments=id, why=why)
    if isinstance(at.unfinished, Round) and at.error and len(at.unfinished.runs) > 1:
        why = "The round has failed again; see `error`. Retry only once that is mended, or finish."
        return Next(tool="optimize_finish", arguments=id, why=why)
    if at.unfinished:
        what = "round" if isinstance(at.unfinished, Round) else "start"
        why = f"The {what} is incomplete. This completes it, and repeats no complete run."
        return Next(tool="optimize_try", arguments=id | {"retry": True}, why=why)
    if at.state == "failed":
        return Next(tool="optimize_propose", arguments=id, why="The proposer failed. Ask it again.")
    if at.state == "finished":
        why = "Done. Tell the user the recommendation and why; only apply means that it is proved."
        return Next(tool=None, why=why)
    if not history.room:
        return Next(tool="optimize_finish", arguments=id, why="max_variants is used up.")
    if leading and leading.seen and leading.seen.p <= ALPHA / tried:
        why = (
            f'"{leading.candidate.id}" leads clearly on the seen cases. Finish tests and '
            "guards it once on the held-out ones. If it is near a limit, mend that first."
        )
        return Next(tool="optimize_finish", arguments=id, why=why)
    why = "See what failed, and then write candidates."
    if tried:
        lead = "The lead is small" if leading else "No candidate is both allowed and better"
        why = f"{lead}; see each one's `why`. Read what it harmed, then try again or finish."
    return Next(tool="optimize_evidence", arguments=id, why=why)
