"""try: check candidates and run one round."""

from collections.abc import Sequence
from typing import Any

from toolhone.candidates.check import Rules, candidate_warnings, check_candidates
from toolhone.candidates.edits import Candidate
from toolhone.candidates.shape import as_list
from toolhone.errors import InputError
from toolhone.inputs.evals import Eval
from toolhone.loop.results.result import Result
from toolhone.loop.results.state import require_baseline
from toolhone.loop.results.summary import summarize
from toolhone.loop.running import plans
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.stages import catch_up, opening_trials, race
from toolhone.loop.running.step import Step, stepping
from toolhone.loop.running.workspace import Workspace
from toolhone.record.formats import Round
from toolhone.record.history import History
from toolhone.values import digest


async def try_candidates(
    workspace: Workspace, id: str, sent: Any = None, retry: bool = False, dry_run: bool = False
) -> Result:
    if retry == (sent is not None):
        raise InputError("Give either candidates, or retry to run an incomplete round in full.")
    async with stepping(workspace, id, "try", dry_run) as step:
        history = step.history
        require_open(history)
        round = history.pending_round if retry else _same_round(history, sent)
        if round and history.complete(round) and (workspace.request or step.settled):
            step.warnings.append("These candidates have already run. Nothing more was spent.")
        elif retry and not round and not opening_trials(history):
            kept = "It had every trial, and is now scored. Nothing more was spent."
            step.warnings.append(kept if step.settled else "There was nothing to retry.")
        else:
            if not retry and (not round or history.complete(round)):
                round = checked_round(history, sent)
            if dry_run:
                return priced(step, len(round.candidates) if round else 0)
            await (run_round(step, round) if round else catch_up(step))
    return summarize(workspace.store, history, step.warnings)


def rules_of(history: History) -> Rules:
    setup = history.record.setup
    earlier, room = [*history.tried, *history.waiting], history.room - len(history.waiting)
    return Rules(history.catalog, setup.editable, earlier, room, setup.measure.on.client)


def require_open(history: History) -> None:
    if history.record.finish:
        raise InputError(
            f"Optimization {history.record.id} is finished, and takes no more rounds. "
            "To go on, start anew from it."
        )


def _same_round(history: History, sent: Any) -> Round | None:
    """The earlier round that had exactly these candidates."""
    wanted = [(c.get("id"), c.get("tools")) if isinstance(c, dict) else c for c in as_list(sent)]
    for round in filter(None, [history.pending_round, *history.tried_rounds]):
        if digest([(c.id, c.tools) for c in round.candidates]) == digest(wanted):
            return round
    return None


def checked_round(history: History, sent: Any) -> Round:
    require_baseline(history)
    candidates: Sequence[Candidate] = check_candidates(sent, rules_of(history))
    warnings = [w for c in candidates for w in candidate_warnings(c, history.catalog, history.seen)]
    return Round(candidates=list(candidates), warnings=warnings)


async def affordable(step: Step, candidates: int) -> Eval:
    """The eval, if it is unchanged and its limits cover a round."""
    eval, history = await step.verified(), step.history
    trials = opening_trials(history) + plans.round_size(history, candidates)[0]
    Meter.of(history, eval.spec).require(trials)
    return eval


async def run_round(step: Step, round: Round) -> None:
    await affordable(step, len(round.candidates))
    await catch_up(step)
    if not step.history.complete(round):
        await race(step, round)


def priced(step: Step, candidates: int, proposal_usd: float | None = 0) -> Result:
    history, opening = step.history, opening_trials(step.history)
    least, most = plans.round_size(history, candidates) if candidates else (0, 0)
    meter = Meter.of(history, step.load().spec)
    result = summarize(step.workspace.store, history)
    result.price = meter.price(opening + least, opening + most, proposal_usd or 0)
    if proposal_usd is None:
        result.warnings.append("The proposer's price is not known, and is left out.")
    if shortfall := meter.shortfall(opening + least):
        result.warnings.append(f"{shortfall}.")
    return result
