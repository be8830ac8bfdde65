"""try: check candidates and run one round."""

from collections.abc import Sequence
from typing import Any

from toolhone.candidates.check import Rules, candidate_warnings, check_candidates
from toolhone.candidates.edits import Candidate
from toolhone.candidates.shape import as_list
from toolhone.errors import InputError
from toolhone.inputs.evals import Eval
from toolhone.loop import plans
from toolhone.loop.budget import Meter
from toolhone.loop.result import Result
from toolhone.loop.status import require_baseline
from toolhone.loop.step import Step, stepping
from toolhone.loop.summary import summarize
from toolhone.loop.workspace import Workspace
from toolhone.record.formats import Round
from toolhone.record.history import History
from toolhone.values import digest


async def try_candidates(
    workspace: Workspace, id: str, sent: Any = None, retry: bool = False, dry_run: bool = False
) -> Result:
    if retry == (sent is not None):
        raise InputError("Give either candidates, or retry to run an incomplete round in full.")
    async with stepping(workspace, id, "try") as step:
        history = step.history
        require_open(history)
        round = history.pending_round if retry else _same_round(history, sent)
        if round and history.complete(round) and (workspace.request or step.settled):
            step.warnings.append("These candidates have already run. Nothing more was spent.")
        elif retry and not round and not opening_trials(history):
            step.warnings.append("No round is incomplete, so there was nothing to retry.")
        else:
            if not retry and (not round or history.complete(round)):
                round = checked_round(history, sent)
            if dry_run:
                return priced(step, len(round.candidates) if round else 0)
            await (run_round(step, round) if round else catch_up(step))
    return summarize(workspace.store, history, step.warnings)


def opening_trials(history: History) -> int:
    """What the baseline, the grouping run and any carried candidates still need."""
    record, setup = history.record, history.record.setup
    per_case = 0 if history.complete(record.baseline) else setup.measure.trials
    if record.grouping and not history.complete(record.grouping):
        per_case += _grouping_trials(history)
    if setup.carried and not record.rounds:
        per_case += setup.measure.trials * (1 if setup.race else len(setup.carried))
    return per_case * len(history.seen)


async def catch_up(step: Step) -> None:
    """Run whatever start has left undone."""
    history = step.history
    record, setup = history.record, history.record.setup
    stages = [(record.baseline, setup.measure.trials), (record.grouping, _grouping_trials(history))]
    for stage, trials in stages:
        if stage and not history.complete(stage):
            meter = Meter.of(history, (await step.verified()).spec)
            meter.require(trials * len(history.seen))
            first = stage is record.baseline
            plan = plans.baseline_only(history.seen, trials, setup.allow_no_calls or not first)
            await step.run(stage, "baseline" if first else "grouping", plan, meter)
    if setup.carried and not record.rounds:
        await _race(step, Round(candidates=setup.carried))
    elif setup.carried and history.pending_round is record.rounds[0] and len(record.rounds) == 1:
        await _race(step, record.rounds[0])


def rules_of(history: History) -> Rules:
    setup = history.record.setup
    waiting = [] if history.record.rounds else setup.carried
    earlier, room = [*history.tried, *waiting], history.room - len(waiting)
    return Rules(history.catalog, setup.editable, earlier, room, setup.measure.on.client)


def _grouping_trials(history: History) -> int:
    setup = history.record.setup
    return 1 if setup.race else setup.measure.trials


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
        await _race(step, round)


async def _race(step: Step, round: Round) -> None:
    history, rounds = step.history, step.history.record.rounds
    meter = Meter.of(history, (await step.verified()).spec)
    meter.require(plans.round_size(history, len(round.candidates))[0])

    def attach() -> None:
        if not round.runs:
            rounds.append(round)

    plan = plans.race(history, round.candidates)
    await step.run(round, "round", plan, meter, round.candidates, attach)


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
