"""rule: take the user's word that a case's label is wrong."""

from toolhone.errors import InputError
from toolhone.inputs.cases import Case
from toolhone.loop.results.result import Result
from toolhone.loop.results.state import require_baseline
from toolhone.loop.results.summary import summarize
from toolhone.loop.running.step import Step, stepping
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.finish import write_reports
from toolhone.record.formats import Ruling
from toolhone.record.history import History
from toolhone.record.store import optimization_folder
from toolhone.report import FILES
from toolhone.trials.exchange import storable
from toolhone.values import shown
from toolhone.verdict.standings import leader, standings

_REASON_CHARS = 500


async def rule(
    workspace: Workspace, id: str, case: str, reason: str = "", withdraw: bool = False
) -> Result:
    """Have the guard ignore a case, or count it again. No test or gain changes."""
    reason = " ".join(storable(reason).split())
    if not withdraw and not 0 < len(reason) <= _REASON_CHARS:
        raise InputError(
            f"reason: say in 1 to {_REASON_CHARS} characters why the label is wrong. "
            "The report prints it."
        )
    async with stepping(workspace, id, "rule") as step:
        history, record = step.history, step.history.record
        require_baseline(history)
        wording = _shown_case(history, case).wording
        kept = [r for r in record.rulings if (r.case, r.wording) != (case, wording)]
        if withdraw and len(kept) == len(record.rulings):
            raise InputError(f"There is no ruling on case {shown(case)} to withdraw.")
        if not withdraw:
            kept.append(Ruling(case=case, wording=wording, reason=reason))
        record.rulings = kept
        _pick_the_winner_again(step)
        step.save()
        verdict = write_reports(step) if history.has_verdict else None
    return summarize(workspace.store, history, step.warnings, verdict)


def _shown_case(history: History, id: str) -> Case:
    """A case that is still held out gets the same refusal as one that does not exist."""
    record = history.record
    cases = list(history.cases if record.finish and record.finish.runs else history.seen)
    for confirmation in record.confirmations:
        cases += history.runs[confirmation.runs[-1]].cases
    if found := [case for case in cases if case.id == id]:
        return found[-1]
    raise InputError(
        f"No case that this optimization has shown has the id {shown(id)}. "
        "Take an id from a result's `harm`, or from the evidence."
    )


def _pick_the_winner_again(step: Step) -> None:
    """Until a look is taken, a ruling can give a finish its winner, and a withdrawal undo that."""
    history, record = step.history, step.history.record
    if not record.finish or record.finish.runs or record.confirmations:
        return
    field = standings(history)
    if record.finish.winner in [entry.candidate.id for entry in field if not entry.does_harm]:
        return
    leading = leader(history, field)
    record.finish.winner = leading.candidate.id if leading else None
    for name in FILES:
        step.workspace.store.files.remove(f"{optimization_folder(record.eval, record.id)}/{name}")
