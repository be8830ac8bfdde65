"""propose: the built-in proposer writes candidates from the evidence."""

from toolhone import proposers
from toolhone.errors import InputError, ToolhoneError
from toolhone.evidence.gather import gather
from toolhone.inputs.evals import Eval
from toolhone.inputs.spec import LlmProposer
from toolhone.loop.results.result import Next, Result
from toolhone.loop.results.state import require_baseline
from toolhone.loop.results.summary import summarize
from toolhone.loop.running.budget import Meter
from toolhone.loop.running.step import Step, stepping
from toolhone.loop.running.workspace import Workspace
from toolhone.loop.steps.rounds import (
    affordable,
    checked_round,
    priced,
    require_open,
    rules_of,
    run_round,
)
from toolhone.proposers.brief import Brief
from toolhone.record.formats import Proposal
from toolhone.secrets import redact
from toolhone.trials.trial import Usage
from toolhone.values import Json, digest


async def propose(
    workspace: Workspace, id: str, draft_only: bool = False, dry_run: bool = False
) -> Result:
    async with stepping(workspace, id, "propose", dry_run) as step:
        history = step.history
        require_open(history)
        require_baseline(history)
        if not history.room and not history.pending_round:
            raise InputError("max_variants is used up. Finish the optimization.")
        if dry_run:
            return priced(step, 1, _proposal_usd(step))
        if history.pending_round and not draft_only:
            step.warnings.append("An incomplete round was run in full; nothing new was proposed.")
            await run_round(step, history.pending_round)
            draft = [candidate.model_dump() for candidate in history.record.rounds[-1].candidates]
        else:
            draft = await _draft(step, step.load() if draft_only else await affordable(step, 1))
            if draft and not draft_only:
                round = checked_round(history, draft)
                round.proposed = True
                await run_round(step, round)
    result = summarize(workspace.store, history, step.warnings)
    result.draft = draft if draft_only else None
    if not draft:
        why = "The proposer has nothing more to offer. Finish, or try candidates of your own."
        result.next = Next(tool="optimize_finish", arguments={"id": id}, why=why)
        result.warnings.insert(0, why)
    elif draft_only:
        why = "Nothing was run. Edit the draft if you like, and send it."
        result.next = Next(tool="optimize_try", arguments={"id": id, "candidates": draft}, why=why)
    return result


def _proposal_usd(step: Step) -> float | None:
    spec, history = step.load().spec, step.history
    if not isinstance(spec.proposer, LlmProposer):
        return 0
    from toolhone.proposers.llm import estimate_rewrite_usd

    brief = Brief(gather(history), rules_of(history), spec.ranking)
    return estimate_rewrite_usd(spec.proposer, brief)


async def _draft(step: Step, eval: Eval) -> list[Json]:
    """The proposer's candidates. What was paid for is stored first, and is not bought twice."""
    history, spec = step.history, eval.spec
    record = history.record
    options = digest(redact(spec.proposer.model_dump()))
    own = Proposal(after_rounds=len(record.rounds), proposer=options)
    for earlier in record.proposals:
        if earlier.candidates and (earlier.after_rounds, earlier.proposer) == (
            own.after_rounds,
            options,
        ):
            step.warnings += earlier.warnings
            return earlier.candidates

    def afford(usd: float | None) -> None:
        Meter.of(history, spec).require(0, usd)
        if not any(own is stored for stored in record.proposals):
            record.proposals.append(own)
        step.workspace.on_accepted(record.id)

    def spend(usage: Usage) -> None:
        own.usage = Usage.from_json(own.usage).plus(usage)._asdict()
        step.save()

    brief = Brief(
        gather(history), rules_of(history), spec.ranking, afford, spend, own.warnings.append
    )
    if not isinstance(spec.proposer, LlmProposer):
        step.workspace.on_accepted(record.id)
    try:
        own.candidates = redact(await proposers.propose(spec.proposer, brief))
    except ToolhoneError as error:
        own.error = redact(str(error))
        raise
    finally:
        if any(own is stored for stored in record.proposals):
            step.save()
    step.warnings += own.warnings
    step.eval = None if own.usage else step.eval  # a model may have taken minutes
    return own.candidates
